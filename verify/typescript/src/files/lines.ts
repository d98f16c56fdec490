import { isObject, type JsonObject, type Parsed, parseSequence } from "../encodings/json.js";
import { maxFileBytes, maxNesting } from "../limits.js";
import { InputError } from "../reasons.js";
import { asUtf8, withoutByteOrderMark } from "./text.js";

export function checkFileSize(size: number, what: string): void {
  if (size > maxFileBytes) throw new InputError("too_large", `${what} is larger than ${maxFileBytes / 2 ** 20} MiB`);
}

/** Is told the number of each line of text that is not JSON. */
type Skipped = (line: number) => void;

/** Returns the JSON objects of a packet or a journal, however it was saved. */
export function linesOf(file: Uint8Array, what: string, skipped?: Skipped): JsonObject[] {
  checkFileSize(file.length, what);
  const text = asUtf8(file);
  const values = valuesOf(text, what) ?? valuesOfPieces(text, what, skipped);
  return values.flatMap(({ value }) => value).filter(isObject);
}

function valuesOf(text: Uint8Array, what: string): Parsed[] | undefined {
  const values = parseSequence(withoutByteOrderMark(text), maxNesting);
  if (values !== "too deep") return values;
  throw new InputError("too_large", `${what} is nested more than ${maxNesting} levels deep`);
}

/** Parses each line of text apart, so that damage to one loses no other. */
function valuesOfPieces(text: Uint8Array, what: string, skipped?: Skipped): Parsed[] {
  const values: Parsed[] = [];
  for (let start = 0, line = 1, end; start < text.length; start = end, line++) {
    end = text.indexOf(0x0a, start) + 1 || text.length;
    const piece = valuesOf(text.subarray(start, end), what);
    if (!piece) skipped?.(line);
    for (const value of piece ?? []) values.push(value);
  }
  return values;
}
