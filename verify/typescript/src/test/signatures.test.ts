import assert from "node:assert/strict";
import { createHash, generateKeyPairSync, sign } from "node:crypto";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { type Bytes, concat, utf8 } from "../encodings/bytes.js";
import { algorithmOf, type Key, key as keyType } from "../signatures/key.js";
import { verifySignature } from "../signatures/signed.js";
import { verifySshsig } from "../signatures/sshsig.js";
import { Reader } from "../signatures/sshwire.js";
import { vectors } from "./suite.js";

const message = utf8("message");
const fromHex = (text: string): Bytes => concat(Buffer.from(text, "hex"));
const sha256 = (data: Uint8Array | string): Buffer => createHash("sha256").update(data).digest();
const { publicKey, privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
const p256: Key = {
  ...keyType.empty,
  scheme: "ecdsa-p256",
  public: concat(publicKey.export({ type: "spki", format: "der" })),
};

function readSshKey(path: string): Key {
  const blob = new Reader(concat(Buffer.from(readFileSync(path, "utf8").split(" ")[1] ?? "", "base64")));
  const type = blob.text();
  const ecdsa = type.includes("ecdsa");
  if (ecdsa) blob.string();
  const prefix = ecdsa ? p256.public.subarray(0, -65) : fromHex("302a300506032b6570032100");
  return { ...keyType.empty, scheme: "sshsig", public: concat(prefix, blob.string()), application: blob.text() };
}

test("OpenSSH's own signatures", { skip: !vectors && "COUNTERSIGN_VECTORS is not set" }, async () => {
  const data = concat(readFileSync(`${vectors}/sshsig/signed-data`));
  for (const name of ["ed25519", "ecdsa", "ed25519_sk", "ecdsa_sk", "ecdsa_sk_webauthn"]) {
    const key = readSshKey(`${vectors}/sshsig/${name}.pub`);
    const armored = readFileSync(`${vectors}/sshsig/${name}.sig`, "utf8");
    const sig = concat(Buffer.from(armored.replace(/-----.*-----/g, ""), "base64"));
    assert.equal(await verifySshsig(key, sig, data, "unittest"), key.application ? "touch" : "none", name);
    assert.equal(await verifySshsig(key, sig, data), undefined, `${name} in another namespace`);
    assert.equal(await verifySshsig(key, sig, message, "unittest"), undefined, `${name} over other data`);
    assert.equal(await verifySshsig({ ...key, application: "ssh:other" }, sig, data, "unittest"), undefined, name);
    for (const damaged of [sig.subarray(0, -1), concat(sig, fromHex("00"))]) {
      assert.equal(await verifySshsig(key, damaged, data, "unittest"), undefined, `${name} of another length`);
    }
  }
});

test("ECDSA is strict DER, or r and s", async () => {
  const der = concat(sign("sha256", message, privateKey));
  const raw = concat(sign("sha256", message, { key: privateKey, dsaEncoding: "ieee-p1363" }));
  for (const sig of [der, raw]) assert.equal(await verifySignature(p256, sig, message), "none");

  const [length = 0, rLength = 0] = [der[1], der[3]];
  const padded = concat(Uint8Array.of(0x30, length + 1, 2, rLength + 1, 0), der.subarray(4));
  const longForm = concat(Uint8Array.of(0x30, 0x81), der.subarray(1));
  for (const sig of [padded, longForm, concat(der, fromHex("00")), new Uint8Array(64), new Uint8Array()]) {
    assert.equal(await verifySignature(p256, sig, message), undefined);
  }
});

test("a point off the curve is no key", () => {
  assert.equal(algorithmOf(p256.public), "P-256");
  assert.equal(algorithmOf(p256.public.map((byte, i) => (i === 90 ? byte ^ 1 : byte))), undefined);
});

test("a passkey's assertion must be for this message, on this site", async () => {
  const key: Key = { ...p256, scheme: "webauthn", origin: "https://a.example", rpId: "a.example" };
  const shown = (flags: number, change: object) => {
    const client = {
      type: "webauthn.get",
      challenge: sha256(message).toString("base64url"),
      origin: key.origin,
      ...change,
    };
    const clientData = Buffer.from(JSON.stringify(client));
    const data = Buffer.concat([sha256(key.rpId), Uint8Array.of(flags, 0, 0, 0, 0)]);
    const assertion = {
      authenticatorData: data.toString("base64"),
      clientDataJSON: clientData.toString("base64"),
      signature: sign("sha256", concat(data, sha256(clientData)), privateKey).toString("base64"),
    };
    return verifySignature(key, utf8(JSON.stringify(assertion)), message);
  };
  assert.equal(await shown(0x01, { crossOrigin: null }), "touch");
  assert.equal(await shown(0x1d, { crossOrigin: false }), "verified");
  assert.equal(await shown(0x04, {}), undefined);
  for (const change of [
    { type: "webauthn.create" },
    { challenge: "" },
    { origin: "https://b.example" },
    { crossOrigin: true },
    { crossOrigin: 0 },
  ]) {
    assert.equal(await shown(0x01, change), undefined, JSON.stringify(change));
  }
});
