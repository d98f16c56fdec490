// What the predicates of several kinds share.
import { id, object, optional, ruled, struct, time, type Type, type Values } from "../encodings/schema.js";
import type { Window } from "../encodings/time.js";

type Members = Record<string, Type<unknown>>;

const ext = optional(object);

export function predicate<M extends Members>(members: M): Type<Values<M & { ext: typeof ext }>> {
  return struct({ ...members, ext });
}

/** A predicate that names its signer's certificate. */
export function signed<M extends Members>(members: M): Type<Values<M & { signer: typeof id }>> {
  return predicate({ ...members, signer: id });
}

export const window = { notBefore: time, notAfter: time };

export function timed<T extends Window>(type: Type<T>): Type<T> {
  return ruled(type, { "begin before it ends": (value) => value.notBefore < value.notAfter });
}

export function distinct(values: readonly string[]): boolean {
  return new Set(values).size === values.length;
}
