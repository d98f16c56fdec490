import { short } from "../encodings/id.js";
import type { JsonObject } from "../encodings/json.js";
import * as t from "../encodings/schema.js";
import { demand, Fault } from "../reasons.js";
import { isPlain } from "../statements/payload.js";

const entry = t.ruled(
  t.struct({
    type: t.string,
    previous: t.optional(t.id),
    op: t.oneOf(["root", "certificate", "binding", "revoke", "retire", "restore"], "unknownValue"),
    id: t.id,
    index: t.int,
    time: t.time,
    target: t.optional(t.id),
    cutoff: t.optional(t.int),
    reason: t.optional(t.string),
  }),
  { "not have its cutoff after its index": (e) => e.cutoff <= e.index },
);

/** An entry, with the id of its own line as `hash`. */
export type Entry = t.Value<typeof entry> & { readonly hash: string };

export function readEntry(hash: string, line: JsonObject): Entry {
  const what = `journal entry ${short(hash)}`;
  demand(line.type === "urn:countersign:entry:v1", "unsupported", `${what} needs a newer verifier`);
  demand(isPlain(line), "statement_malformed", `${what} has a null, or a number that is not whole`);
  const result = t.decode(entry, line, what);
  if (result instanceof Fault) throw result;
  return { ...result, hash };
}

/** Checks the first of some entries, which are oldest first. */
export function checkBeginning([first]: readonly Entry[]): void {
  demand(first?.op === "root" && !first.previous, "journal_forked", "the journal does not begin with its root");
}
