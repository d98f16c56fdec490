import { fromBase64 } from "../encodings/base64.js";
import { type Bytes, concat, hex, utf8 } from "../encodings/bytes.js";
import { sha256 } from "../encodings/id.js";

export const keyTypes = { log: 1, witness: 4 } as const;

/** A KEY of a witness policy. */
export interface NoteKey {
  readonly name: string;
  readonly id: Bytes;
  /** The 32 bytes of an Ed25519 key. */
  readonly public: Bytes;
}

/** Reads KEYNAME+ID+BYTES, or returns undefined if it is no such key for this holder. */
export async function readKey(word: string, holder: keyof typeof keyTypes): Promise<NoteKey | undefined> {
  const [, name = "", given, encoded] = /^([!-*,-~]+)\+([0-9a-f]{8})\+(.{44})$/.exec(word) ?? [];
  const bytes = fromBase64(encoded);
  if (bytes?.length !== 33 || bytes[0] !== keyTypes[holder]) return undefined;
  const id = (await sha256(concat(utf8(`${name}\n`), bytes))).subarray(0, 4);
  return hex(id) === given ? { name, id, public: bytes.subarray(1) } : undefined;
}
