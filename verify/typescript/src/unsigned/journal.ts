import type { Tip } from "../encodings/schema.js";
import type { Entry } from "./entry.js";
import type { Position } from "./tree.js";

/** What a head shows of the journal: all of its entries, or those in some excerpts. */
export abstract class Journal {
  readonly #about = new Map<string, Entry[]>();
  readonly roots: readonly Entry[];
  readonly restores: readonly Entry[];

  /** The entries are oldest first. The length is the whole journal's. */
  protected constructor(
    protected readonly entries: readonly Entry[],
    readonly length: number,
  ) {
    this.roots = entries.filter(({ op }) => op === "root");
    this.restores = entries.filter(({ op }) => op === "restore");
    for (const entry of entries) {
      for (const id of [entry.id, entry.target]) {
        if (!this.#about.get(id)?.push(entry)) this.#about.set(id, [entry]);
      }
    }
  }

  /** Returns the entries that have an id as their `id` or `target`, oldest first. */
  about(id: string): readonly Entry[] {
    return this.#about.get(id) ?? [];
  }

  /** Says whether every entry that belongs at a position is known. */
  abstract covers(position: Position): boolean;

  /** Says whether enough is known to compare a tip with this journal. */
  abstract reaches(tip: Tip): boolean;

  /** Says whether this journal is known neither to be that one nor to continue it. */
  abstract contradicts(tip: Tip): boolean;

  /** Says whether, for all that is known, a tip is that of some entries below an index of the log. */
  abstract mayEndBefore(tip: Tip, index: number): boolean;

  /** Says whether, for all that is known, a tip is that of all the entries below an index of the log. */
  abstract mayBeTipBefore(tip: Tip, index: number): boolean;
}
