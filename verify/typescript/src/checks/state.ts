// Check 13, and the state that it reads.
import { equal } from "../encodings/bytes.js";
import { parseObject } from "../encodings/json.js";
import * as t from "../encodings/schema.js";
import { asUtf8 } from "../files/text.js";
import { Fault, InputError } from "../reasons.js";
import { checkpoint } from "../unsigned/checkpoint.js";
import { compareMarks, type Head, type Mark, markOf } from "./heads.js";
import type { History } from "./journal.js";

const file = t.struct({
  version: t.ruled(t.int, { "be 1": (version) => version === 1 }),
  heads: t.list(
    t.struct({ checkpoint, journal: t.struct({ hash: t.id, length: t.positive }), rootVersion: t.positive }),
  ),
  audits: t.optional(t.list(t.object)),
});

/** The newest heads seen so far. With them, a verifier catches an older or a different journal. */
export class State {
  readonly #loaded: readonly Mark[];
  #marks: readonly Mark[];
  /** What `countersign audit` keeps in the same file. It is saved as it was read. */
  readonly #audits: readonly object[];

  /** Reads a state's file. With none, or an empty one, it starts afresh. */
  constructor(bytes: Uint8Array = new Uint8Array()) {
    const text = asUtf8(bytes);
    const { heads, audits } = text.length === 0 ? file.empty : readFile(text);
    this.#loaded = this.#marks = heads;
    this.#audits = audits;
  }

  /** Whether there is anything new to save. */
  get changed(): boolean {
    return this.#marks !== this.#loaded;
  }

  /** Returns the file to save for next time. */
  encode(): string {
    const heads = this.#marks.map((mark) => ({ ...mark, checkpoint: mark.checkpoint.text }));
    return JSON.stringify({ version: 1, heads, ...(this.#audits.length > 0 && { audits: this.#audits }) }) + "\n";
  }

  /**
   * @internal Checks against the state as it was loaded, so that the order of packets changes no verdict. Returns
   * whether any mark was compared.
   */
  check(history: History): boolean {
    const fault = conflict(this.#loaded, history);
    if (fault) throw fault;
    return comparable(this.#loaded, history.newest).length > 0;
  }

  /** @internal */
  remember(newest: Head, history: History | Fault): void {
    const mark = markOf(newest);
    const isOurs = (other: Mark): boolean => other.checkpoint.origin === mark.checkpoint.origin;
    if (this.#marks.some((other) => isOurs(other) && compareMarks(other, mark) >= 0)) return;
    if (history instanceof Fault) {
      // The head is genuine, but cannot be shown to continue the other marks, so they stay.
      if (["journal_incomplete", "unsupported"].includes(history.reason)) this.#marks = [...this.#marks, mark];
      return;
    }
    if (!conflict(this.#marks, history)) this.#marks = [...this.#marks.filter((other) => !isOurs(other)), mark];
  }
}

function readFile(text: Uint8Array): t.Value<typeof file> {
  const state = t.decode(file, parseObject(text) ?? null, "the state cannot be read");
  if (state instanceof Fault) throw new InputError("bad_input", `${state.message}: name a state's file, or a new one`);
  return state;
}

/** Leaves out the marks of other logs, and those that a newer root overrides. */
function comparable(marks: readonly Mark[], newest: Head): Mark[] {
  const { checkpoint: log, rootVersion } = markOf(newest);
  return marks.filter((mark) => mark.checkpoint.origin === log.origin && mark.rootVersion >= rootVersion);
}

function conflict(marks: readonly Mark[], { newest, journal }: History): Fault | undefined {
  const { checkpoint: log, rootVersion } = markOf(newest);
  const rolledBack = (what: string) => new Fault("journal_rolled_back", `${what} was seen before: get a fresh journal`);
  const forked = (what: string) => new Fault("journal_forked", `${what} was seen before`);
  for (const mark of comparable(marks, newest)) {
    if (mark.rootVersion > rootVersion) return rolledBack("a newer root");
    if (mark.checkpoint.size === log.size && !equal(mark.checkpoint.hash, log.hash)) return forked("a different log");
    if (mark.journal.length > journal.length) return rolledBack("a longer journal");
    if (journal.contradicts(mark.journal)) return forked("a different journal");
    if (!journal.reaches(mark.journal)) {
      return new Fault(
        "journal_incomplete",
        "excerpts do not reach back to the journal seen before: get a whole journal",
      );
    }
  }
  return undefined;
}
