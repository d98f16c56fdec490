import { type Bytes, concat, equal, utf8 } from "../encodings/bytes.js";
import { canonical } from "../encodings/canonical.js";
import { sha256 } from "../encodings/id.js";
import * as t from "../encodings/schema.js";
import { formatTime } from "../encodings/time.js";
import { hashes, readerOf } from "./line.js";

const proof = t.struct({ hashes, index: t.int, size: t.int, type: t.string });
export type Proof = t.Value<typeof proof>;
export const readProof = readerOf("urn:countersign:proof:v1", proof);

export interface Leaf {
  readonly id: string;
  readonly kind: "claim" | "manifest" | "state";
  readonly index: number;
  readonly time: number;
}

/** Says whether a proof leads from a leaf to a tree's hash, as in RFC 9162, section 2.1.3.2. */
export async function holds(
  { hashes, index, size }: Omit<Proof, "type">,
  leaf: Leaf,
  treeHash: Bytes,
): Promise<boolean> {
  if (index >= size) return false;
  const data = canonical({ id: leaf.id, kind: leaf.kind, time: formatTime(leaf.time) });
  let hash = await sha256(concat(Uint8Array.of(0), utf8(data)));
  let used = 0;
  // Indexes reach 2^53, and the shift operators stop at 2^32.
  for (let node = index, last = size - 1; last > 0; node = Math.floor(node / 2), last = Math.floor(last / 2)) {
    const isRight = node % 2 === 1;
    if (!isRight && node === last) continue; // it has no sibling at this level
    const sibling = hashes[used++];
    if (!sibling) return false;
    hash = await sha256(concat(Uint8Array.of(1), ...(isRight ? [sibling, hash] : [hash, sibling])));
  }
  return used === hashes.length && equal(hash, treeHash);
}
