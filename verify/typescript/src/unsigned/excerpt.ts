import { type Bytes, concat, fromHex } from "../encodings/bytes.js";
import { digits, idFromHash, sha256 } from "../encodings/id.js";
import * as t from "../encodings/schema.js";
import { hashes, readerOf } from "./line.js";
import { treeDepth } from "./tree.js";

const excerpt = t.struct({ buckets: t.list(t.list(t.id)), hashes, shape: t.string, type: t.string });
export type Excerpt = t.Value<typeof excerpt>;
export const readExcerpt = readerOf("urn:countersign:excerpt:v1", excerpt);

/** The buckets and the empty subtrees of an excerpt, with the ids in each, by the way down to them. */
export type Leaves = ReadonlyMap<string, readonly string[]>;

/** Returns an excerpt's top hash and what it shows, or undefined if it is not sound. */
export async function unfold(excerpt: Excerpt): Promise<{ top: string; leaves: Leaves } | undefined> {
  const [letters, buckets, hashes] = [
    excerpt.shape[Symbol.iterator](),
    excerpt.buckets.values(),
    excerpt.hashes.values(),
  ];
  const leaves = new Map<string, readonly string[]>();

  async function hashOf(path: string): Promise<Bytes | undefined> {
    switch (letters.next().value) {
      case "n": {
        const left = path.length < treeDepth ? await hashOf(`${path}0`) : undefined;
        const right = left && (await hashOf(`${path}1`));
        return left && right && sha256(concat(Uint8Array.of(1), left, right));
      }
      case "b": {
        const bucket = buckets.next().value;
        if (path.length !== treeDepth || !bucket?.length) return undefined;
        leaves.set(path, bucket);
        return sha256(fromHex(`00${bucket.map(digits).join("")}`));
      }
      case "e":
        leaves.set(path, []);
        return new Uint8Array(32);
      case "h":
        return hashes.next().value;
      default:
        return undefined;
    }
  }

  const top = await hashOf("");
  const usedUp = [letters, buckets, hashes].every((rest) => rest.next().done);
  return top && usedUp ? { top: idFromHash(top), leaves } : undefined;
}
