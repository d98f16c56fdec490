import { type Bytes, hex } from "../encodings/bytes.js";
import { bytes, oneOf, optional, ruled, string, struct, type Value } from "../encodings/schema.js";

export type Algorithm = "Ed25519" | "P-256";

const p = 0xffffffff00000001000000000000000000000000ffffffffffffffffffffffffn;
const b = 0x5ac635d8aa3a93e7b3ebbd55769886bc651d06b0cc53b0f63bce3c3e27d2604bn;

/** Returns the algorithm of a SubjectPublicKeyInfo, if it is spelled in the one way that the format allows. */
export function algorithmOf(spki: Bytes): Algorithm | undefined {
  const spelling = hex(spki);
  if (/^302a300506032b6570032100.{64}$/.test(spelling)) return "Ed25519";
  const point = /^3059301306072a8648ce3d020106082a8648ce3d03010703420004(.{64})(.{64})$/.exec(spelling);
  const [x, y] = point?.slice(1).map((coordinate) => BigInt(`0x${coordinate}`)) ?? [];
  if (x === undefined || y === undefined) return undefined;
  // WebCrypto need not check the point until it verifies with it, and a bad key is malformed even if it signs nothing.
  return x < p && y < p && (x ** 3n - 3n * x + b - y ** 2n) % p === 0n ? "P-256" : undefined;
}

export const key = ruled(
  struct({
    public: bytes,
    scheme: oneOf(["ed25519", "ecdsa-p256", "sshsig", "webauthn"], "unknownValue"),
    application: optional(string),
    origin: optional(string),
    rpId: optional(string),
    credential: optional(string),
  }),
  {
    "be an Ed25519 or P-256 key that fits its scheme": (k) => {
      const algorithm = algorithmOf(k.public);
      return algorithm !== undefined && k.scheme !== (algorithm === "Ed25519" ? "ecdsa-p256" : "ed25519");
    },
    "have an application only under sshsig": (k) => k.scheme === "sshsig" || !k.application,
    "have an origin and an rpId under webauthn, and only there": (k) =>
      k.scheme === "webauthn" ? k.origin !== "" && k.rpId !== "" : !k.origin && !k.rpId && !k.credential,
  },
);
export type Key = Value<typeof key>;
