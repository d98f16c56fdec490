// Where entries belong in the journal's tree.
import { digits } from "../encodings/id.js";
import type { Entry } from "./entry.js";

export const treeDepth = 49;

/** The way down to a bucket, as the characters 0 and 1. */
export type Position = string;

export const firstPosition: Position = "0".repeat(treeDepth);
export const published = (id: string): Position => `0${leadingBits(id)}`;
export const revoked = (id: string): Position => `1${leadingBits(id)}`;

function leadingBits(id: string): string {
  const count = treeDepth - 1;
  const value = parseInt(digits(id).slice(0, count / 4), 16);
  return value.toString(2).padStart(count, "0");
}

export function positionsOf({ op, id, target }: Entry): Position[] {
  const targets = target ? [target] : [];
  switch (op) {
    case "root":
    case "restore":
      return [firstPosition];
    case "certificate":
      return [published(id)];
    case "binding":
      return [id, ...targets].map(published);
    case "retire":
      return targets.map(published);
    case "revoke":
      return targets.map(revoked);
  }
}
