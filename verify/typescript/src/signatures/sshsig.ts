import { type Bytes, concat, equal, utf8 } from "../encodings/bytes.js";
import { sha256 } from "../encodings/id.js";
import { algorithmOf, type Key } from "./key.js";
import { type Presence, presenceOf } from "./presence.js";
import { fromIntegers, verifyRaw } from "./primitive.js";
import { Reader, sshString } from "./sshwire.js";
import { fits } from "./webauthn.js";

const magic = utf8("SSHSIG");
const hashes = new Map([
  ["sha256", "SHA-256"],
  ["sha512", "SHA-512"],
]);

export async function verifySshsig(
  key: Key,
  sig: Bytes,
  message: Bytes,
  namespace = "countersign",
): Promise<Presence | undefined> {
  const blob = new Reader(sig);
  if (!equal(blob.take(magic.length), magic) || blob.uint32() !== 1) return undefined;
  blob.string(); // the public key: only the certified one counts
  if (blob.text() !== namespace) return undefined;
  blob.string(); // reserved
  const hashName = blob.text();
  const signature = new Reader(blob.string());
  const hash = hashes.get(hashName);
  if (!hash || !blob.complete) return undefined;

  const digest = new Uint8Array(await crypto.subtle.digest(hash, message));
  const signedData = concat(magic, ...[utf8(namespace), utf8(""), utf8(hashName), digest].map(sshString));
  return verifySignature(key, signature, signedData);
}

async function verifySignature(key: Key, signature: Reader, signedData: Bytes): Promise<Presence | undefined> {
  const ecdsa = algorithmOf(key.public) === "P-256";
  const plainType = ecdsa ? "ecdsa-sha2-nistp256" : "ssh-ed25519";
  const type = signature.text();
  const value = ecdsa ? fromMpints(signature.string()) : signature.string();
  if (!key.application) {
    return type === plainType && signature.complete && (await verifyRaw(key, value, signedData)) ? "none" : undefined;
  }

  const flagsAndCounter = signature.take(5);
  let tail: Bytes | undefined;
  if (type === `sk-${plainType}@openssh.com`) tail = await sha256(signedData);
  else if (ecdsa && type === `webauthn-sk-${plainType}@openssh.com`) tail = await webauthnTail(signature, signedData);
  if (!tail || !signature.complete) return undefined;
  const signed = concat(await sha256(utf8(key.application)), flagsAndCounter, tail);
  return (await verifyRaw(key, value, signed)) ? presenceOf(flagsAndCounter[0] ?? 0) : undefined;
}

/** Returns what a browser's authenticator signs after its counter. */
async function webauthnTail(rest: Reader, signedData: Bytes): Promise<Bytes | undefined> {
  const [origin, clientData, extensions] = [rest.string(), rest.string(), rest.string()];
  return fits(clientData, signedData, origin) ? concat(extensions, await sha256(clientData)) : undefined;
}

function fromMpints(value: Bytes): Bytes | undefined {
  const reader = new Reader(value);
  const [r, s] = [reader.string(), reader.string()];
  return reader.complete ? fromIntegers(r, s) : undefined;
}
