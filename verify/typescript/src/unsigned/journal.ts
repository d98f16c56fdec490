import { short } from "../encodings/id.js";
import type { Tip } from "../encodings/schema.js";
import type { Contents } from "../files/contents.js";
import { demand } from "../reasons.js";
import { type Entry, readEntry } from "./entry.js";

/** The entries that one tip fixes, oldest first. */
export class Journal {
  readonly #about = new Map<string, Entry[]>();
  readonly roots: readonly Entry[];
  readonly restores: readonly Entry[];

  private constructor(readonly entries: readonly Entry[]) {
    this.roots = entries.filter(({ op }) => op === "root");
    this.restores = entries.filter(({ op }) => op === "restore");
    for (const entry of entries) {
      for (const id of [entry.id, entry.target]) {
        if (!this.#about.get(id)?.push(entry)) this.#about.set(id, [entry]);
      }
    }
  }

  static read(contents: Contents, tip: Tip): Journal {
    const entries: Entry[] = [];
    for (let hash = tip.hash; entries.length < tip.length;) {
      const line = contents.hashedLine(hash);
      demand(
        line,
        "journal_incomplete",
        `entry ${tip.length - entries.length} of the journal is missing or was altered`,
      );
      const entry = readEntry(hash, line);
      entries.push(entry);
      hash = entry.previous;
    }
    entries.reverse();

    const [first] = entries;
    demand(first?.op === "root" && !first.previous, "journal_forked", "the journal does not begin with its root");
    const early = entries.find((entry, i) => entry.index <= (entries[i - 1]?.index ?? -1));
    demand(!early, "journal_forked", `journal entry ${short(early?.hash ?? "")} is out of order`);
    return new Journal(entries);
  }

  /** Returns the entries that have an id as their `id` or `target`, oldest first. */
  about(id: string): readonly Entry[] {
    return this.#about.get(id) ?? [];
  }

  /** Says whether this journal is that one, or continues it. */
  continues(tip: Tip): boolean {
    return this.entries[tip.length - 1]?.hash === tip.hash;
  }

  /** Says whether a tip is that of the entries below an index of the log. */
  isTipBefore(tip: Tip, index: number): boolean {
    const [last, next] = [this.entries[tip.length - 1], this.entries[tip.length]];
    return last?.hash === tip.hash && last.index < index && (!next || next.index >= index);
  }
}
