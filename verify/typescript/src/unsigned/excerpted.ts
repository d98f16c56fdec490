// Steps 4 and 5 of check 12, from excerpts.
import { digits, short } from "../encodings/id.js";
import type { Tip } from "../encodings/schema.js";
import type { Contents } from "../files/contents.js";
import { demand } from "../reasons.js";
import type { Predicate } from "../statements/kinds.js";
import { checkBeginning, type Entry, readEntry } from "./entry.js";
import { type Leaves, unfold } from "./excerpt.js";
import { Journal } from "./journal.js";
import { firstPosition, type Position, positionsOf } from "./tree.js";

type Head = Predicate<"head">;

/** The entries that excerpts show to be under a head's `state`. */
export class ExcerptedJournal extends Journal {
  private constructor(
    entries: readonly Entry[],
    private readonly head: Head,
    private readonly leaves: Leaves,
  ) {
    super(entries, head.journal.length);
  }

  static async read(contents: Contents, head: Head): Promise<ExcerptedJournal> {
    const leaves = await leavesUnder(contents, head.state);
    demand(
      isCovered(leaves, firstPosition),
      "journal_incomplete",
      "part of the journal is missing or was altered, and no excerpt stands in for it",
    );
    const entries = [...new Set([...leaves.values()].flat())].sort().map((hash) => {
      const line = contents.hashedLine(hash);
      demand(line, "journal_incomplete", `journal entry ${short(hash)} is missing or was altered`);
      return readEntry(hash, line);
    });

    checkFiling(entries, leaves);
    entries.sort((a, b) => a.index - b.index);
    const stray = entries.find(({ index }, i) => index === entries[i - 1]?.index || index >= head.checkpoint.size);
    demand(!stray, "journal_forked", `journal entry ${short(stray?.hash ?? "")} has no leaf of its own in the log`);
    checkBeginning(entries);
    return new ExcerptedJournal(entries, head, leaves);
  }

  covers(position: Position): boolean {
    return isCovered(this.leaves, position);
  }

  reaches(tip: Tip): boolean {
    return tip.length >= this.length - this.head.trail.length;
  }

  contradicts(tip: Tip): boolean {
    if (tip.length >= this.length) return tip.length > this.length || tip.hash !== this.head.journal.hash;
    const beginning = this.head.trail.at(tip.length - this.length);
    return beginning !== undefined && !digits(tip.hash).startsWith(beginning);
  }

  mayEndBefore(tip: Tip): boolean {
    return !this.contradicts(tip);
  }

  mayBeTipBefore(tip: Tip): boolean {
    return !this.contradicts(tip);
  }
}

/** Joins the sound excerpts that have a top hash. They are parts of one tree, so they cannot disagree. */
async function leavesUnder(contents: Contents, state: string): Promise<Leaves> {
  const leaves = new Map<string, readonly string[]>();
  for (const excerpt of contents.excerpts) {
    const part = await unfold(excerpt);
    if (part?.top === state) for (const [path, bucket] of part.leaves) leaves.set(path, bucket);
  }
  return leaves;
}

function isCovered(leaves: Leaves, position: Position): boolean {
  for (let depth = 0; depth <= position.length; depth++) if (leaves.has(position.slice(0, depth))) return true;
  return false;
}

function checkFiling(entries: readonly Entry[], leaves: Leaves): void {
  const positions = new Map(entries.map((entry) => [entry.hash, positionsOf(entry)]));
  for (const [position, bucket] of leaves) {
    const misfiled = bucket.find((hash) => !positions.get(hash)?.includes(position));
    demand(!misfiled, "journal_forked", `journal entry ${short(misfiled ?? "")} is filed where it does not belong`);
  }
}
