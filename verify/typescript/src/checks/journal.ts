// Steps 4 to 9 of check 12.
import { equal } from "../encodings/bytes.js";
import type { Contents } from "../files/contents.js";
import { attempt, demand, Fault } from "../reasons.js";
import { ExcerptedJournal } from "../unsigned/excerpted.js";
import type { Journal } from "../unsigned/journal.js";
import { WholeJournal } from "../unsigned/whole.js";
import type { Chain } from "./chain.js";
import type { Head, Heads } from "./heads.js";
import type { Opener, Root } from "./open.js";
import { stands } from "./revocation.js";

/** The journal that the newest head vouches for, and the heads that agree with it. */
export interface History extends Heads {
  readonly journal: Journal;
  readonly trusted: ReadonlySet<Head>;
}

export async function readHistory({ contents, roots }: Opener, heads: Heads): Promise<History> {
  const journal = await readJournal(contents, heads.newest);
  checkRotations(journal, roots);
  checkAgreement(journal, heads);

  const trusted = new Set<Head>();
  for (const head of heads.all) {
    if (head.by.rootVersion === roots.length && (await stands(journal, head.by))) trusted.add(head);
  }
  demand(
    trusted.has(heads.newest),
    "head_revoked",
    "the key that signed the journal is no longer trusted: get a fresh journal",
  );
  return { ...heads, journal, trusted };
}

async function readJournal(contents: Contents, newest: Head): Promise<Journal> {
  const whole = await attempt(() => WholeJournal.read(contents, newest.journal));
  if (!(whole instanceof Fault)) return whole;
  if (whole.reason !== "journal_incomplete" || !newest.state) throw whole;
  return ExcerptedJournal.read(contents, newest);
}

function checkRotations(journal: Journal, roots: readonly Root[]): void {
  for (const { id, version, journal: continued } of roots) {
    const what = `version ${version} of the root`;
    const entry = journal.roots[version - 1];
    demand(entry, "head_revoked", `the journal is from before ${what}: get a fresh journal`);
    demand(entry.id === id, "journal_forked", `the journal has another ${what}`);
    demand(
      !continued || journal.mayEndBefore(continued, entry.index),
      "journal_forked",
      `${what} continues another journal`,
    );
  }
  demand(
    journal.roots.length <= roots.length,
    "journal_incomplete",
    "the journal names a version of the root that is missing",
  );
}

function checkAgreement(journal: Journal, { all, newest }: Heads): void {
  const hashes = new Map<number, Uint8Array>();
  for (const { by, checkpoint, journal: tip } of all) {
    if (by.rootVersion !== newest.by.rootVersion) continue;
    const { size, hash } = checkpoint;
    demand(journal.mayBeTipBefore(tip, size), "journal_forked", "a signed head disagrees with the journal");
    demand(equal(hashes.get(size) ?? hash, hash), "journal_forked", `two different logs of size ${size} were signed`);
    hashes.set(size, hash);
  }
}

export function checkClaimsJournal({ claim }: Chain, { journal }: History): void {
  demand(
    claim.journal.length <= journal.length,
    "journal_rolled_back",
    "the journal is older than the claim: get a fresh journal",
  );
  demand(
    journal.mayBeTipBefore(claim.journal, claim.index),
    "journal_forked",
    "the claim was made against another journal",
  );
}
