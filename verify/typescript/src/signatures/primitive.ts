// Ed25519 and ECDSA, by WebCrypto.
import { type Bytes, concat } from "../encodings/bytes.js";
import { algorithmOf, type Key } from "./key.js";

const ed25519 = { name: "Ed25519" };
const p256 = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };

/** Verifies 64 bytes: an Ed25519 signature, or ECDSA's r and s. It throws if WebCrypto lacks the algorithm. */
export function verifyRaw(key: Key, signature: Bytes | undefined, data: Bytes): Promise<boolean> {
  const [algorithm, size] = algorithmOf(key.public) === "Ed25519" ? [ed25519, 32] : [p256, 65];
  return verifyWith(algorithm, key.public.subarray(-size), signature, data);
}

/** Verifies under the bare 32 bytes of an Ed25519 key. */
export function verifyEd25519(key: Bytes, signature: Bytes, data: Bytes): Promise<boolean> {
  return verifyWith(ed25519, key, signature, data);
}

async function verifyWith(
  algorithm: Algorithm,
  key: Bytes,
  signature: Bytes | undefined,
  data: Bytes,
): Promise<boolean> {
  if (signature?.length !== 64) return false;
  const imported = await crypto.subtle.importKey("raw", key, algorithm, false, ["verify"]);
  return crypto.subtle.verify(algorithm, imported, signature, data);
}

/** Joins two big-endian signed integers, r and s, into the 64 bytes that WebCrypto takes. */
export function fromIntegers(r: Bytes, s: Bytes): Bytes | undefined {
  const [left, right] = [r, s].map((integer) => {
    const negative = (integer[0] ?? 0) >= 0x80;
    if (negative || integer.subarray(0, -32).some(Boolean)) return undefined;
    return concat(new Uint8Array(32), integer).subarray(-32);
  });
  return left && right && concat(left, right);
}

/** Converts an ECDSA signature from strict DER. None is long enough to need a length of more than one byte. */
export function fromDer(der: Bytes): Bytes | undefined {
  if (der[0] !== 0x30 || der[1] !== der.length - 2) return undefined;
  const split = 4 + (der[3] ?? 0);
  const [r, s] = [der.subarray(2, split), der.subarray(split)].map(integerOf);
  return r && s && fromIntegers(r, s);
}

function integerOf(der: Bytes): Bytes | undefined {
  const [tag, length, first, second] = der;
  const padded = first === 0 && second !== undefined && second < 0x80;
  return tag === 0x02 && length === der.length - 2 && length > 0 && !padded ? der.subarray(2) : undefined;
}
