import { inspect } from "node:util";

import { CountersignError, messageOf, mistake } from "./errors.js";

export type Json = null | boolean | number | string | Json[] | { [name: string]: Json };

/** Encodes a call's arguments, and refuses any value that JSON would turn into another. */
export function encodeArguments(args: object): string {
  if (!isPlain(args)) throw mistake("the arguments must be a plain object");
  try {
    return JSON.stringify(args, exactly);
  } catch (error) {
    throw error instanceof CountersignError ? error : mistake(`the arguments are not JSON: ${messageOf(error)}`);
  }
}

// A replacer is handed what toJSON made of a value, so this one looks at the value itself.
function exactly(this: Record<string, unknown>, name: string): unknown {
  const value = this[name];
  // An optional argument that is undefined is left out, for the function as for the approver.
  if (value === undefined && !Array.isArray(this)) return undefined;
  if (value === null || typeof value === "string" || typeof value === "boolean") return value;
  // A larger number has lost digits, and is printed as one that it does not equal.
  if (typeof value === "number" && Math.abs(value) <= Number.MAX_SAFE_INTEGER) return value;
  if (Array.isArray(value) || isPlain(value)) return value;
  throw mistake(`JSON cannot carry the value of ${JSON.stringify(name)} exactly: pass it as a string or as plain data`);
}

function isPlain(value: unknown): value is Record<string, unknown> {
  if (typeof value !== "object" || value === null) return false;
  // Test runners and sandboxes have an Object.prototype of their own.
  const prototype: unknown = Object.getPrototypeOf(value);
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}

/** Encodes what came of a function. It has run by now, so nothing here may fail. */
export function encodeReport(name: "reply" | "error", value: unknown): string {
  let line: string;
  try {
    line = JSON.stringify({ [name]: value });
  } catch {
    line = JSON.stringify({ [name]: inspect(value) });
  }
  // JSON leaves out undefined, a function and a symbol.
  if (line === "{}") return encodeReport(name, null);
  // Cutting a string can leave half of a surrogate pair, which is not Unicode.
  return line.replace(/\\\\|\\ud[89a-f]../g, (escape) => (escape === "\\\\" ? escape : "\ufffd"));
}

/** Returns the object that a text holds, if it holds one. */
export function decodeObject(text: string): Record<string, unknown> | undefined {
  try {
    const value: unknown = JSON.parse(text);
    return isPlain(value) ? value : undefined;
  } catch {
    return undefined;
  }
}
