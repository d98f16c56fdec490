import { fromPaddedBase64, toUnpaddedBase64Url } from "../encodings/base64.js";
import { type Bytes, concat, equal, startsWith, utf8 } from "../encodings/bytes.js";
import { sha256 } from "../encodings/id.js";
import { parseObject } from "../encodings/json.js";
import { algorithmOf, type Key } from "./key.js";
import { type Presence, presenceOf } from "./presence.js";
import { fromDer, verifyRaw } from "./primitive.js";

const [backupEligible, backedUp] = [0x08, 0x10];

export async function verifyWebauthn(key: Key, sig: Bytes, message: Bytes): Promise<Presence | undefined> {
  const assertion = parseObject(sig);
  const authenticatorData = fromPaddedBase64(assertion?.authenticatorData);
  const clientData = fromPaddedBase64(assertion?.clientDataJSON);
  const signature = fromPaddedBase64(assertion?.signature);
  if (!authenticatorData || !clientData || !signature || authenticatorData.length < 37) return undefined;

  const flags = authenticatorData[32] ?? 0;
  if (!startsWith(authenticatorData, await sha256(utf8(key.rpId)))) return undefined;
  if (flags & backedUp && !(flags & backupEligible)) return undefined;
  if (!fits(clientData, await sha256(message), utf8(key.origin))) return undefined;

  const raw = algorithmOf(key.public) === "P-256" ? fromDer(signature) : signature;
  const signed = concat(authenticatorData, await sha256(clientData));
  return (await verifyRaw(key, raw, signed)) ? presenceOf(flags) : undefined;
}

export function fits(clientData: Bytes, challenge: Bytes, origin: Bytes): boolean {
  const client = parseObject(clientData);
  return (
    client?.type === "webauthn.get" &&
    client.challenge === toUnpaddedBase64Url(challenge) &&
    typeof client.origin === "string" &&
    equal(utf8(client.origin), origin) &&
    (client.crossOrigin ?? false) === false
  );
}
