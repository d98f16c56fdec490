// What proofs, excerpts and cosigned lines share.
import type { JsonObject } from "../encodings/json.js";
import * as t from "../encodings/schema.js";
import { Fault } from "../reasons.js";

export const hashes = t.list(t.ruled(t.bytes, { "have 32 bytes": (bytes) => bytes.length === 32 }));

/** Returns a reader that ignores any line but one of this type with exactly these members. */
export function readerOf<T>(type: string, members: t.Type<T>): (line: JsonObject) => T | undefined {
  return (line) => {
    if (line.type !== type) return undefined;
    const result = t.decode(members, line, type);
    return result instanceof Fault ? undefined : result;
  };
}
