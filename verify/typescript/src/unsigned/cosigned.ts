import { type Bytes, concat, startsWith, utf8 } from "../encodings/bytes.js";
import { canonical } from "../encodings/canonical.js";
import { idOf } from "../encodings/id.js";
import * as t from "../encodings/schema.js";
import { verifyEd25519 } from "../signatures/primitive.js";
import type { Predicate } from "../statements/kinds.js";
import type { NoteKey } from "../witnesses/key.js";
import { hashes, readerOf } from "./line.js";
import { holds } from "./proof.js";

const cosigned = t.struct({
  cosignatures: t.list(t.struct({ name: t.string, signature: t.bytes })),
  hashes,
  signature: t.bytes,
  signer: t.id,
  time: t.time,
  type: t.string,
});
export type Cosigned = t.Value<typeof cosigned>;
export const readCosigned = readerOf("urn:countersign:cosigned:v1", cosigned);

/** Says whether a line proves that a head's log ends with the state leaf for its journal. */
export async function provesState(line: Cosigned, { checkpoint, journal, state }: Predicate<"head">): Promise<boolean> {
  const { size, hash } = checkpoint;
  if (!state || size === 0) return false;
  const index = size - 1;
  const id = await idOf(canonical({ index, journal, state }));
  return holds({ hashes: line.hashes, index, size }, { kind: "state", id, index, time: line.time }, hash);
}

/** Returns the time in a cosignature, if it is by this key and over this text. */
export async function timeCosigned(key: NoteKey, cosignature: Bytes, text: Bytes): Promise<number | undefined> {
  if (cosignature.length !== 76 || !startsWith(cosignature, key.id)) return undefined;
  const time = new DataView(cosignature.buffer, cosignature.byteOffset).getBigUint64(4);
  const message = concat(utf8(`cosignature/v1\ntime ${time.toString()}\n`), text);
  return (await verifyEd25519(key.public, cosignature.subarray(12), message)) ? Number(time) : undefined;
}
