// Check 15.
import { idOf, short } from "../encodings/id.js";
import { formatTime } from "../encodings/time.js";
import { attempt, demand, Fault } from "../reasons.js";
import type { Journal } from "../unsigned/journal.js";
import * as tree from "../unsigned/tree.js";
import { type Chain, type Link, listsOf } from "./chain.js";
import type { Binding, Certificate } from "./open.js";

export async function checkRevocation(chain: Chain, journal: Journal): Promise<void> {
  for (const { links, index } of listsOf(chain)) {
    for (const link of new Set(links)) await checkStands(journal, link, index);
  }
}

/** Says whether a certificate stands at an index after every other. */
export async function stands(journal: Journal, certificate: Certificate): Promise<boolean> {
  return !((await attempt(() => checkStands(journal, certificate, Infinity))) instanceof Fault);
}

/** Checks that a statement stands at an index of the log. */
async function checkStands(journal: Journal, link: Link, index: number): Promise<void> {
  const ids = await revocableIds(link);
  for (const id of ids) {
    const entry = journal
      .about(id)
      .find(({ op, target, cutoff }) => op === "revoke" && target === id && cutoff <= index);
    if (!entry) continue;
    const why = entry.reason && ` as ${entry.reason}`;
    throw new Fault("revoked", `${nameOf(link)} was revoked${why} on ${formatTime(entry.time)}`);
  }
  const isPublished = link.kind === "certificate" || link.kind === "binding";
  const positions = [...ids.map(tree.revoked), ...(isPublished ? [tree.published(link.id)] : [])];
  demand(
    positions.every((position) => journal.covers(position)),
    "proof_missing",
    `no excerpt shows what the journal says of ${nameOf(link)}`,
  );
  const published = isPublished ? checkPublished(journal, link, index) : index;
  if (link.kind === "certificate" && link.carried) {
    await checkStands(journal, link.carried.rule, published);
    await checkStands(journal, link.carried.attestor, published);
  }
  if (link.kind === "action" || link.kind === "decision") {
    const epoch = journal.restores.findLast((entry) => entry.index < index)?.id ?? "";
    demand(link.epoch === epoch, "voided_by_restore", `${nameOf(link)} was voided when the ledger was restored`);
  }
}

async function revocableIds(link: Link): Promise<string[]> {
  if (link.kind !== "certificate") return [link.id];
  const holder = await Promise.all([idOf(link.key.public), idOf(`countersign principal\n${link.principal}`)]);
  return [link.id, ...holder, ...(link.carried ? [link.carried.rule.id] : [])];
}

/** Returns the index at which it was published. */
function checkPublished(journal: Journal, link: Certificate | Binding, index: number): number {
  const earlier = journal.about(link.id).filter((entry) => entry.index < index);
  const published = earlier.find(({ id, op }) => id === link.id && (op === "certificate" || op === "binding"));
  demand(published, "not_published", `${nameOf(link)} was not in the journal when it was used`);
  const root = journal.roots.findLast((entry) => entry.index < published.index);
  demand(root?.id === link.root, "not_published", `${nameOf(link)} is from a root that was not then the newest`);
  const retired = earlier.some(({ target, op }) => target === link.id && (op === "retire" || op === "binding"));
  demand(!retired, "binding_retired", `${nameOf(link)} had been retired or replaced`);
  return published.index;
}

function nameOf(link: Link): string {
  if (link.kind === "certificate") return `the key of ${link.principal}`;
  return link.kind === "binding" ? `binding ${link.name}` : `${link.kind} ${short(link.id)}`;
}
