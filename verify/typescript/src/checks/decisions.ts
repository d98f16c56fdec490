// Check 6.
import { duration, formatTime, span, within } from "../encodings/time.js";
import { demand } from "../reasons.js";
import { meets } from "../signatures/presence.js";
import { unmatched } from "../statements/match.js";
import { type Chain, sameList } from "./chain.js";
import type { Certificate, Signed } from "./open.js";
import { checkQuorum } from "./quorum.js";

type Decision = Signed<"decision">;

/** Returns whether the decisions were held against the gate. */
export function checkDecisions(chain: Chain): boolean {
  const { binding, claim } = chain;
  for (const decision of chain.decisions) {
    const what = `the decision of ${decision.by.principal}`;
    demand(decision.binding === binding.id, "decision_old_binding", `${what} was made under another binding`);
    checkApprover(decision.by, chain);
    if (decision.verdict === "admit") checkAdmission(decision, chain, what);
    demand(covers(decision, chain), "decision_mismatch", `${what} does not cover this action`);
    demand(decision.verdict === "admit", "action_refused", `${what} was to ${decision.verdict}`);
    const message = `${what} ran ${span(decision)}, but was used at ${formatTime(claim.time)}`;
    demand(within(claim.time, decision), "decision_expired", message);
  }
  if (binding.enforcement === "shadow") return false;
  checkQuorum(chain);
  return true;
}

function checkApprover({ principal, owners, groups, human }: Certificate, { action, binding }: Chain): void {
  const { gate, owner } = binding;
  const actor = action.by;
  demand(
    owners.includes(owner) || owners.includes("*"),
    "approver_not_eligible",
    `${principal} does not decide for ${owner}`,
  );
  demand(
    principal !== actor.principal && !actor.actsFor.includes(principal),
    "self_approval",
    `${principal} approved an action of their own`,
  );
  demand(
    human || gate.mode !== "accountable-human",
    "human_required",
    `a person must decide, and ${principal} is not one`,
  );

  const resolves = gate.escalation !== "" && groups.includes(gate.escalation);
  if (!human || resolves) return;
  demand(gate.mode !== "doctrine", "approver_not_eligible", `doctrine decides here, not ${principal}`);
  demand(
    gate.groups.length === 0 || gate.groups.some((group) => groups.includes(group)),
    "approver_not_eligible",
    `${principal} is in none of the groups that decide`,
  );
}

function checkAdmission(decision: Decision, { binding }: Chain, what: string): void {
  const { standing, presence } = binding.gate;
  demand(
    !decision.standing || standing,
    "decision_mismatch",
    `${what} is a standing one, which the binding does not allow`,
  );
  demand(
    duration(decision) <= (binding.maxDuration || Infinity),
    "decision_too_long",
    `${what} lasts longer than the binding allows`,
  );
  if (!decision.by.human) return;
  demand(
    sameList(decision.combination, binding.combination),
    "combination_unnamed",
    `${what} does not name the binding's risky combination`,
  );
  demand(
    !presence || decision.shown.some((shown) => meets(shown, presence)),
    "presence_required",
    `${what} needed a security key or passkey, ${presence === "touch" ? "touched" : "unlocked"} by its holder`,
  );
}

function covers({ work, standing, action: exact }: Decision, { action }: Chain): boolean {
  if (work !== action.work) return false;
  if (!standing) return exact === action.id;
  return (
    standing.actor === action.by.principal &&
    standing.profile === action.by.profile &&
    (!standing.tool || standing.tool === action.tool) &&
    !unmatched(action.fields, standing.match)
  );
}
