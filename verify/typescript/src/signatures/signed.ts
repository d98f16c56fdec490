import type { Bytes } from "../encodings/bytes.js";
import { type Envelope, messageOf } from "../files/envelope.js";
import type { Key } from "./key.js";
import type { Presence } from "./presence.js";
import { fromDer, verifyRaw } from "./primitive.js";
import { verifySshsig } from "./sshsig.js";
import { verifyWebauthn } from "./webauthn.js";

/** Returns what one signature shows, or undefined if it does not verify. */
export async function verifySignature(key: Key, sig: Bytes, message: Bytes): Promise<Presence | undefined> {
  switch (key.scheme) {
    case "ed25519":
      return (await verifyRaw(key, sig, message)) ? "none" : undefined;
    case "ecdsa-p256":
      return (await verifyRaw(key, fromDer(sig), message)) || (await verifyRaw(key, sig, message)) ? "none" : undefined;
    case "sshsig":
      return verifySshsig(key, sig, message);
    case "webauthn":
      return verifyWebauthn(key, sig, message);
  }
}

/** Returns what each of an envelope's signatures by a key shows. It is empty if the key did not sign. */
export async function signaturesBy(key: Key, envelope: Envelope): Promise<Presence[]> {
  const message = messageOf(envelope.payload.bytes);
  const shown = await Promise.all(envelope.signatures.map((sig) => verifySignature(key, sig, message)));
  return shown.filter((presence) => presence !== undefined);
}

export async function signedByThreshold(
  root: { readonly keys: readonly Key[]; readonly threshold: number },
  envelope: Envelope,
): Promise<boolean> {
  let signers = 0;
  for (const key of root.keys) {
    if ((await signaturesBy(key, envelope)).length > 0 && ++signers === root.threshold) return true;
  }
  return false;
}
