import { fromLiberalBase64 } from "../encodings/base64.js";
import { type Bytes, concat, equal, utf8 } from "../encodings/bytes.js";
import { idOf, short } from "../encodings/id.js";
import { isObject, type JsonObject } from "../encodings/json.js";
import { maxSignatures } from "../limits.js";
import { InputError } from "../reasons.js";
import { Payload } from "../statements/payload.js";

export const payloadType = "application/vnd.in-toto+json";

/** A statement and its signatures, none of them verified. */
export interface Envelope {
  readonly id: string;
  readonly payload: Payload;
  readonly signatures: readonly Bytes[];
}

/** Reads a line that has our payloadType. */
export async function readEnvelope(line: JsonObject): Promise<Envelope | undefined> {
  const bytes = fromLiberalBase64(line.payload);
  if (!bytes) return undefined;
  const listed = Array.isArray(line.signatures) ? line.signatures.filter(isObject) : [];
  const signatures = listed.map(({ sig }) => fromLiberalBase64(sig)).filter((sig) => sig !== undefined);
  return envelopeOf(bytes, signatures);
}

export async function envelopeOf(bytes: Bytes, signatures: readonly Bytes[]): Promise<Envelope> {
  const id = await idOf(bytes);
  return withSignatures({ id, payload: new Payload(id, bytes), signatures: [] }, signatures);
}

/** Returns an envelope that also has each of these signatures, once. */
export function withSignatures(envelope: Envelope, more: readonly Bytes[]): Envelope {
  const signatures = [...envelope.signatures];
  for (const signature of more) {
    if (!signatures.some((known) => equal(known, signature))) signatures.push(signature);
    if (signatures.length > maxSignatures) {
      throw new InputError("too_large", `statement ${short(envelope.id)} has more than ${maxSignatures} signatures`);
    }
  }
  return { ...envelope, signatures };
}

/** Returns what DSSE signs for a payload. */
export function messageOf(payload: Uint8Array): Bytes {
  return concat(utf8(`DSSEv1 ${payloadType.length} ${payloadType} ${payload.length} `), payload);
}
