// Checks 3 to 5, 7, 8 and 16: whether the write was allowed.
import { equal } from "../encodings/bytes.js";
import { canonical } from "../encodings/canonical.js";
import { idOf } from "../encodings/id.js";
import { duration, formatTime, span, within } from "../encodings/time.js";
import { maxWindow } from "../limits.js";
import { demand } from "../reasons.js";
import { unmatched } from "../statements/match.js";
import { type Chain, listsOf, sameList } from "./chain.js";
import { listed } from "./files.js";
import type { Certificate } from "./open.js";

export function checkCertificates(chain: Chain): void {
  const certificates: Certificate[] = [];
  for (const { links, time } of listsOf({ ...chain, attesters: [] })) {
    for (const link of links) {
      if (link.kind !== "certificate") continue;
      const message = `the certificate of ${link.principal} ran ${span(link)}, but was used at ${formatTime(time)}`;
      demand(within(time, link), "certificate_expired", message);
      certificates.push(link);
    }
  }
  for (const { key, role, principal } of certificates) {
    const reused = certificates.some((other) => other.role !== role && equal(other.key.public, key.public));
    demand(!reused, "key_reused", `the key of ${principal} is used in two roles`);
  }
}

export function checkAction(chain: Chain): void {
  const { action, binding, tool } = chain;
  const actor = action.by;
  demand(binding.enforcement !== "off", "binding_off", `binding ${binding.name} is switched off`);
  demand(binding.tools.has(action.tool), "tool_not_bound", `binding ${binding.name} does not cover ${action.tool}`);
  demand(
    tool.profiles.includes(actor.profile),
    "profile_not_allowed",
    `the profile of ${actor.principal} may not use ${action.tool}`,
  );
  for (const needed of binding.qualified) {
    demand(actor.qualifications.includes(needed), "not_qualified", `${actor.principal} is not qualified for ${needed}`);
  }
  const field = unmatched(action.fields, binding.match);
  demand(!field, "outside_match", `the action's ${field ?? ""} is outside what binding ${binding.name} allows`);
  demand(!tool.files || listed(chain).length > 0, "statement_malformed", "the action's list of files breaks a rule");
}

/** Returns whether any evidence was required. */
export async function checkEvidence({ action, binding, grant, tool }: Chain): Promise<boolean> {
  if (binding.enforcement === "shadow") return false;
  for (const { field, name, predicateType, signer } of binding.evidence) {
    const ofSet = tool.files && field === "artifact";
    const subject = ofSet ? await idOf(action.fields.get("artifacts") ?? "") : action.fields.get(field);
    const cited = grant.evidence.some(
      (item) => item.subject === subject && item.predicateType === predicateType && item.signer === signer,
    );
    demand(cited, "evidence_missing", `the required evidence ${name} is missing`);
    demand(
      signer !== `principal:${action.by.principal}`,
      "evidence_missing",
      `the evidence ${name} is the actor's own`,
    );
  }
  return binding.evidence.length > 0;
}

export function checkGrant({ grant, claim, tool }: Chain): void {
  demand(grant.gateway && grant.gateway === tool.gateway, "grant_audience", "the grant is not for the tool's gateway");
  demand(duration(grant) <= maxWindow, "grant_window", `the grant lasts more than ${maxWindow} seconds`);
  const message = `the grant ran ${span(grant)}, but was claimed at ${formatTime(claim.time)}`;
  demand(within(claim.time, grant), "grant_window", message);
}

export async function checkClaim(chain: Chain): Promise<void> {
  const { claimant, tool } = chain;
  demand(
    claimant.role === "gateway_runtime" && claimant.principal === tool.gateway,
    "grant_audience",
    `the grant was claimed by ${claimant.principal}, who is not the tool's gateway`,
  );
  checkBudgets(chain);
  demand(
    chain.claim.effectKey === (await effectKeyOf(chain)),
    "effect_key_mismatch",
    "the claim has the wrong effect key",
  );
}

function checkBudgets({ binding, decisions, claim }: Chain): void {
  const limits = new Map([[binding.id, binding.maxEffects]]);
  for (const { id, standing } of decisions) if (standing) limits.set(id, standing.maxEffects);
  const charged = claim.budgets.map(({ id }) => id);
  demand(sameList(charged, [...limits.keys()]), "budget_exceeded", "the claim was not charged to the right budgets");
  for (const { id, count } of claim.budgets) {
    const limit = limits.get(id) || Infinity;
    demand(count >= 1, "budget_exceeded", "the claim was not counted against its budget");
    demand(count <= limit, "budget_exceeded", `this is effect ${count}, where at most ${limit} are allowed`);
  }
}

async function effectKeyOf({ action, tool }: Chain): Promise<string> {
  if (tool.effectKey.length === 0) return "";
  const values = tool.effectKey.map((name) => {
    const value = action.fields.get(name);
    demand(value !== undefined, "effect_key_mismatch", `the action lacks ${name}, which its effect key needs`);
    return value;
  });
  return idOf(canonical([action.tool, ...values]));
}

export function checkEnforcement({ binding, grant }: Chain): void {
  demand(binding.enforcement !== "shadow", "not_enforced", `binding ${binding.name} was only on trial, in shadow`);
  demand(!grant.waived, "not_enforced", `the grant waived a refusal: ${grant.waived}`);
}
