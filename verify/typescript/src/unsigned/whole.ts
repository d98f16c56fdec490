// Steps 4 and 5 of check 12, for a whole journal.
import { short } from "../encodings/id.js";
import type { Tip } from "../encodings/schema.js";
import type { Contents } from "../files/contents.js";
import { demand } from "../reasons.js";
import { checkBeginning, type Entry, readEntry } from "./entry.js";
import { Journal } from "./journal.js";

/** All the entries that one tip fixes. */
export class WholeJournal extends Journal {
  static read(contents: Contents, tip: Tip): WholeJournal {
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

    checkBeginning(entries);
    const early = entries.find((entry, i) => entry.index <= (entries[i - 1]?.index ?? -1));
    demand(!early, "journal_forked", `journal entry ${short(early?.hash ?? "")} is out of order`);
    return new WholeJournal(entries, tip.length);
  }

  covers(): boolean {
    return true;
  }

  reaches(): boolean {
    return true;
  }

  contradicts(tip: Tip): boolean {
    return this.entries[tip.length - 1]?.hash !== tip.hash;
  }

  mayEndBefore(tip: Tip, index: number): boolean {
    const last = this.entries[tip.length - 1];
    return last?.hash === tip.hash && last.index < index;
  }

  mayBeTipBefore(tip: Tip, index: number): boolean {
    const next = this.entries[tip.length];
    return this.mayEndBefore(tip, index) && (!next || next.index >= index);
  }
}
