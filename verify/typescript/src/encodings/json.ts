// JSON.parse checks the grammar. This file adds what it lacks: sequences of values, valid UTF-8, no lone
// surrogate, no name twice, and the depth of nesting.
import { maxLooseNesting } from "../limits.js";

export type Json = null | boolean | number | string | Json[] | JsonObject;
export interface JsonObject {
  [name: string]: Json;
}

export interface Parsed {
  value: Json;
  /** How many arrays and objects lie one inside another. */
  depth: number;
}

const decoder = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });
const [quote, backslash, colon] = [0x22, 0x5c, 0x3a];
const isOpener = (byte?: number): boolean => byte === 0x5b || byte === 0x7b;
const isCloser = (byte?: number): boolean => byte === 0x5d || byte === 0x7d;
const isSpace = (byte?: number): boolean => byte === 0x20 || byte === 0x0a || byte === 0x0d || byte === 0x09;

export function isObject(value: Json | undefined): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Parses exactly one value. */
export function parse(bytes: Uint8Array): Parsed | undefined {
  const values = parseSequence(bytes, maxLooseNesting);
  return Array.isArray(values) && values.length === 1 ? values[0] : undefined;
}

export function parseObject(bytes: Uint8Array): JsonObject | undefined {
  const value = parse(bytes)?.value;
  return isObject(value) ? value : undefined;
}

/** Parses any number of values, with or without white space between them. The first fault decides the result. */
export function parseSequence(bytes: Uint8Array, maxDepth: number): Parsed[] | "too deep" | undefined {
  const values: Parsed[] = [];
  try {
    for (let at = 0; at < bytes.length;) {
      if (isSpace(bytes[at])) {
        at++;
      } else if (isOpener(bytes[at]) || bytes[at] === quote) {
        const { end, depth, members, unclosed } = scan(bytes, at, maxDepth);
        const text = decoder.decode(bytes.subarray(at, end));
        if (depth > maxDepth) {
          // Closing what is open shows whether there was a fault before this.
          parseStrictly(text + unclosed, members);
          return "too deep";
        }
        values.push({ value: parseStrictly(text, members), depth });
        at = end;
      } else {
        at = readBare(bytes, at, values);
      }
    }
  } catch (error) {
    // TextDecoder reports bad UTF-8 as a TypeError.
    if (error instanceof SyntaxError || error instanceof TypeError) return undefined;
    throw error;
  }
  return values;
}

/** Finds where the string, array or object at start ends or grows too deep. It counts members by their colons. */
function scan(bytes: Uint8Array, start: number, maxDepth: number) {
  const closers: string[] = [];
  let [end, depth, members] = [start, 0, 0];
  do {
    const byte = bytes[end++];
    if (byte === quote) end = endOfString(bytes, end);
    else if (byte === colon) members++;
    else if (isOpener(byte)) depth = Math.max(depth, closers.push(byte === 0x5b ? "]" : "}"));
    else if (isCloser(byte)) closers.pop();
  } while (closers.length > 0 && depth <= maxDepth && end < bytes.length);
  return { end, depth, members, unclosed: closers.reverse().join("") };
}

function parseStrictly(text: string, membersWritten: number): Json {
  const value = JSON.parse(text) as Json;
  const escapesSurrogate = /\\ud/i.test(text);
  let members = 0;
  for (const part of partsOf(value)) {
    const names = isObject(part) ? Object.keys(part) : [];
    members += names.length;
    if (escapesSurrogate && [part, ...names].some(hasLoneSurrogate)) throw new SyntaxError("a lone surrogate");
  }
  // JSON.parse keeps one member for each name.
  if (members !== membersWritten) throw new SyntaxError("a name twice");
  return value;
}

function endOfString(bytes: Uint8Array, from: number): number {
  for (let at = bytes.indexOf(quote, from); at >= 0; at = bytes.indexOf(quote, at + 1)) {
    let escapes = 0;
    while (bytes[at - 1 - escapes] === backslash) escapes++;
    if (escapes % 2 === 0) return at + 1;
  }
  throw new SyntaxError("an open string");
}

/** Reads the numbers and literals that run together from start into values, and returns where they end. */
function readBare(bytes: Uint8Array, start: number, values: Parsed[]): number {
  let end = start;
  while (end < bytes.length && !isSpace(bytes[end]) && !isOpener(bytes[end]) && bytes[end] !== quote) end++;
  const text = decoder.decode(bytes.subarray(start, end));
  const token = /true|false|null|-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?/y;
  while (token.lastIndex < text.length) {
    values.push({ value: JSON.parse(token.exec(text)?.[0] ?? "") as Json, depth: 0 });
  }
  return end;
}

function hasLoneSurrogate(value: Json): boolean {
  return typeof value === "string" && /\p{Surrogate}/u.test(value);
}

/** Lists a value and everything in it. It does not recurse, since the value may be of any depth. */
export function partsOf(value: Json): Json[] {
  const parts = [value];
  for (const part of parts) {
    if (typeof part === "object" && part !== null) for (const inner of Object.values(part)) parts.push(inner);
  }
  return parts;
}
