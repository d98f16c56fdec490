import { type Bytes, hex, utf8 } from "./bytes.js";

const prefix = "sha256:";

export function isId(value: unknown): value is string {
  return typeof value === "string" && /^sha256:[0-9a-f]{64}$/.test(value);
}

export async function sha256(data: Bytes): Promise<Bytes> {
  return new Uint8Array(await crypto.subtle.digest("SHA-256", data));
}

/** Returns the id of some bytes, or of a text in UTF-8. */
export async function idOf(data: Bytes | string): Promise<string> {
  return idFromHash(await sha256(typeof data === "string" ? utf8(data) : data));
}

export function idFromHash(hash: Uint8Array): string {
  return prefix + hex(hash);
}

export function digits(id: string): string {
  return id.slice(prefix.length);
}

/** Abbreviates an id for a message. */
export function short(id: string): string {
  return digits(id).slice(0, 12);
}
