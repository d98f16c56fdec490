import { isObject, type JsonObject, type Parsed, parseSequence } from "../encodings/json.js";
import { maxFileBytes, maxNesting } from "../limits.js";
import { InputError } from "../reasons.js";
import { asUtf8, withoutByteOrderMark } from "./text.js";

export function checkFileSize(size: number, what: string): void {
  if (size > maxFileBytes) throw new InputError("too_large", `${what} is larger than ${maxFileBytes / 2 ** 20} MiB`);
}

/** Returns the JSON objects of a packet or a journal, however it was saved. */
export function linesOf(file: Uint8Array, what: string): JsonObject[] {
  checkFileSize(file.length, what);
  const text = asUtf8(file);
  const values = parseSequence(text) ?? parsePieces(text);
  if (values.some(({ depth }) => depth > maxNesting)) {
    throw new InputError("too_large", `${what} is nested more than ${maxNesting} levels deep`);
  }
  return values.flatMap(({ value }) => value).filter(isObject);
}

/** Parses each line of text apart, so that damage to one loses no other. */
function parsePieces(text: Uint8Array): Parsed[] {
  const values: Parsed[] = [];
  for (let start = 0, end; start < text.length; start = end) {
    end = text.indexOf(0x0a, start) + 1 || text.length;
    for (const value of parseSequence(withoutByteOrderMark(text.subarray(start, end))) ?? []) values.push(value);
  }
  return values;
}
