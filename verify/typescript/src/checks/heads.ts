// Steps 1 to 3 of check 12.
import type { Tip } from "../encodings/schema.js";
import { skew, within } from "../encodings/time.js";
import type { Contents } from "../files/contents.js";
import { attempt, demand, Fault } from "../reasons.js";
import type { Checkpoint } from "../unsigned/checkpoint.js";
import type { Opener, Signed } from "./open.js";

export type Head = Signed<"head">;

export interface Heads {
  readonly all: readonly Head[];
  readonly newest: Head;
}

/** How far a head had come. A state remembers these. */
export interface Mark {
  readonly checkpoint: Checkpoint;
  readonly journal: Tip;
  readonly rootVersion: number;
}

export function markOf({ checkpoint, journal, by }: Head): Mark {
  return { checkpoint, journal, rootVersion: by.rootVersion };
}

export function compareMarks(a: Mark, b: Mark): number {
  return a.rootVersion - b.rootVersion || a.journal.length - b.journal.length || a.checkpoint.size - b.checkpoint.size;
}

/** The time of a check, and whether a head that has expired will do. */
export interface Clock {
  readonly now: number;
  readonly allowStale: boolean;
}

export function isCurrent(head: Head, now: number, allowStale: boolean): boolean {
  return head.time <= now + skew && (allowStale || now < head.notAfter + skew);
}

/** A journal file that adds nothing must not pass for one that shows no revocation. */
export async function checkJournalFile(open: Opener, file: Contents): Promise<void> {
  for (const { id } of file.ofKind("head")) {
    const head = await attempt(() => open.signed(id, "head"));
    if (!(head instanceof Fault) || head.reason === "unsupported") return;
  }
  throw new Fault("journal_missing", "the journal file has no head that this root vouches for");
}

export async function findHeads(open: Opener): Promise<Heads> {
  const all: Head[] = [];
  for (const { id } of open.contents.ofKind("head")) {
    const head = await attempt(() => open.signed(id, "head"));
    if (head instanceof Fault) {
      if (head.reason === "unsupported") throw head;
    } else if (
      head.checkpoint.origin === open.roots[0]?.origin &&
      within(head.time, head.by) &&
      head.notAfter <= head.by.notAfter
    ) {
      all.push(head);
    }
  }
  // They come by id and the sort is stable, so of equals the greatest id is last.
  const newest = all.sort((a, b) => compareMarks(markOf(a), markOf(b)) || a.time - b.time).at(-1);
  demand(newest, "journal_missing", "there is no signed head of the journal, so revocations cannot be ruled out");
  return { all, newest };
}
