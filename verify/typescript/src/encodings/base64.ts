// Node's and browsers' decoders forgive faults that the format does not, and atob is slow in Node 20.
import type { Bytes } from "./bytes.js";

const alphanumerics = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";
const standard = valuesOf(alphanumerics + "+/");
const urlSafe = valuesOf(alphanumerics + "-_");

function valuesOf(alphabet: string): Int8Array {
  return Int8Array.from({ length: 128 }, (_, code) => alphabet.indexOf(String.fromCharCode(code)));
}

/** Decodes unpadded base64, ignoring spare bits. */
function decode(text: string, values: Int8Array): Bytes | undefined {
  if (text.length % 4 === 1) return undefined;
  const bytes = new Uint8Array(Math.floor((text.length * 3) / 4));
  for (let i = 0, at = 0, held = 0, bits = 0; i < text.length; i++) {
    const value = values[text.charCodeAt(i)] ?? -1;
    if (value < 0) return undefined;
    held = (held << 6) | value;
    bits += 6;
    if (bits >= 8) bytes[at++] = held >> (bits -= 8);
  }
  return bytes;
}

function unpad(text: string): string {
  let end = text.length;
  while (text[end - 1] === "=") end--;
  return text.slice(0, end);
}

/** Decodes what a DSSE envelope may hold: either alphabet, any padding, and line breaks. */
export function fromLiberalBase64(text: unknown): Bytes | undefined {
  if (typeof text !== "string") return undefined;
  const bare = unpad(text.replace(/[\r\n]/g, ""));
  return decode(bare, bare.includes("-") || bare.includes("_") ? urlSafe : standard);
}

/** Decodes padded standard base64, ignoring spare bits. */
export function fromPaddedBase64(text: unknown): Bytes | undefined {
  if (typeof text !== "string" || text.length % 4 !== 0 || text.endsWith("===")) return undefined;
  return decode(unpad(text), standard);
}

/** Decodes the type "bytes", which has one spelling for each value. */
export function fromBase64(text: unknown): Bytes | undefined {
  const bytes = fromPaddedBase64(text);
  return bytes && toBase64(bytes) === text ? bytes : undefined;
}

export function toBase64(bytes: Uint8Array): string {
  let binary = "";
  for (const byte of bytes) binary += String.fromCharCode(byte);
  return btoa(binary);
}

export function toUnpaddedBase64Url(bytes: Uint8Array): string {
  return unpad(toBase64(bytes)).replaceAll("+", "-").replaceAll("/", "_");
}
