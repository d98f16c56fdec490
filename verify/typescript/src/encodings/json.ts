// JSON.parse checks the grammar. This file adds what it lacks: sequences of values, valid UTF-8, no lone
// surrogate, no name twice, and the depth of nesting.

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
  const values = parseSequence(bytes);
  return values?.length === 1 ? values[0] : undefined;
}

export function parseObject(bytes: Uint8Array): JsonObject | undefined {
  const value = parse(bytes)?.value;
  return isObject(value) ? value : undefined;
}

/** Parses any number of values, with or without white space between them. */
export function parseSequence(bytes: Uint8Array): Parsed[] | undefined {
  const values: Parsed[] = [];
  try {
    for (let at = 0; at < bytes.length; ) {
      if (isSpace(bytes[at])) at++;
      else if (isOpener(bytes[at]) || bytes[at] === quote) at = readDelimited(bytes, at, values);
      else at = readBare(bytes, at, values);
    }
  } catch (error) {
    // TextDecoder reports bad UTF-8 as a TypeError.
    if (error instanceof SyntaxError || error instanceof TypeError) return undefined;
    throw error;
  }
  return values;
}

/** Reads the string, array or object at start into values, and returns where it ends. */
function readDelimited(bytes: Uint8Array, start: number, values: Parsed[]): number {
  let [at, open, depth, colons] = [start, 0, 0, 0];
  do {
    const byte = bytes[at++];
    if (byte === quote) at = endOfString(bytes, at);
    else if (byte === colon) colons++;
    else if (isOpener(byte)) depth = Math.max(depth, ++open);
    else if (isCloser(byte)) open--;
  } while (open > 0 && at < bytes.length);

  const text = decoder.decode(bytes.subarray(start, at));
  const value = JSON.parse(text) as Json;
  const escapesSurrogate = /\\ud/i.test(text);
  let members = 0;
  for (const part of partsOf(value)) {
    const names = isObject(part) ? Object.keys(part) : [];
    members += names.length;
    if (escapesSurrogate && [part, ...names].some(hasLoneSurrogate)) throw new SyntaxError("a lone surrogate");
  }
  // JSON.parse keeps one member for each name, and each member was written with one colon.
  if (members !== colons) throw new SyntaxError("a name twice");
  values.push({ value, depth });
  return at;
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
