import { fromBase64 } from "../encodings/base64.js";
import type { Bytes } from "../encodings/bytes.js";
import type { Json } from "../encodings/json.js";
import { isInt, scalar } from "../encodings/schema.js";

/** The log at one size. */
export interface Checkpoint {
  readonly text: string;
  readonly origin: string;
  readonly size: number;
  readonly hash: Bytes;
}

function parse(text: Json): Checkpoint | undefined {
  if (typeof text !== "string") return undefined;
  const [, origin = "", digits, encoded] = /^([^\n]*)\n(0|[1-9]\d*)\n([^\n]+)\n$/.exec(text) ?? [];
  const [size, hash] = [Number(digits), fromBase64(encoded)];
  return isInt(size) && hash?.length === 32 ? { text, origin, size, hash } : undefined;
}

export const checkpoint = scalar("a checkpoint", { text: "", origin: "", size: 0, hash: new Uint8Array() }, parse);
