import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { test } from "node:test";
import { readExcerpt, unfold } from "../unsigned/excerpt.js";
import { firstPosition, published, revoked } from "../unsigned/tree.js";

const type = "urn:countersign:excerpt:v1";
const id = `sha256:${"a1".repeat(32)}`;
const zeros = Buffer.alloc(32);
const hashOf = (...parts: Buffer[]): Buffer => createHash("sha256").update(Buffer.concat(parts)).digest();

/** The shape of a tree that is empty but for its leftmost subtree at a depth. */
const leftmost = (depth: number, letter: string): string => "n".repeat(depth) + letter + "e".repeat(depth);

function unfolded(shape: string, buckets: string[][] = [], hashes = 0) {
  return unfold({ type, shape, buckets, hashes: Array.from({ length: hashes }, () => new Uint8Array(32)) });
}

test("a sound excerpt gives its top hash and its buckets", async () => {
  let top = hashOf(Buffer.of(0), Buffer.alloc(32, 0xa1));
  for (let depth = 0; depth < 49; depth++) top = hashOf(Buffer.of(1), top, zeros);
  const part = await unfolded(leftmost(49, "b"), [[id]]);
  assert.equal(part?.top, `sha256:${top.toString("hex")}`);
  assert.deepEqual(part.leaves.get(firstPosition), [id]);
});

test("what is left out is not covered, even with the hash of an empty subtree", async () => {
  assert.deepEqual((await unfolded("nhe", [], 1))?.leaves, new Map([["1", []]]));
});

test("unsound excerpts", async () => {
  const unsound: Record<string, Parameters<typeof unfolded>> = {
    "no letter": [""],
    "an unknown letter": ["neE"],
    "too few letters": ["ne"],
    "a spare letter": ["neee"],
    "too few hashes": ["nhh", [], 1],
    "a spare hash": ["nhe", [], 2],
    "too few buckets": [leftmost(49, "b")],
    "a spare bucket": [leftmost(49, "b"), [[id], [id]]],
    "an empty bucket": [leftmost(49, "b"), [[]]],
    "a bucket too high": [leftmost(48, "b"), [[id]]],
    "a node too low": [leftmost(50, "e")],
    "nodes without end": ["n".repeat(1_000_000)],
  };
  for (const [name, excerpt] of Object.entries(unsound)) assert.equal(await unfolded(...excerpt), undefined, name);
});

test("a line that is not exactly an excerpt is ignored", () => {
  const line = { type, shape: "h", buckets: [], hashes: [zeros.toString("base64")] };
  assert(readExcerpt(line));
  for (const change of [{ hashes: ["AAAA"] }, { buckets: null }, { buckets: [["a1"]] }, { more: 1 }]) {
    assert.equal(readExcerpt({ ...line, ...change }), undefined, JSON.stringify(change));
  }
});

test("a position keeps an id's leading zeros", () => {
  const low = `sha256:000000000005${"f".repeat(52)}`;
  assert.deepEqual([published(low), revoked(low)], [`${"0".repeat(46)}101`, `1${"0".repeat(45)}101`]);
});
