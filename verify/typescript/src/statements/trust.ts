// The statements that say whose keys count: root, certificate and head.
import { hex } from "../encodings/bytes.js";
import * as t from "../encodings/schema.js";
import { maxJournalEntries, maxRootKeys, maxSignatures } from "../limits.js";
import { key } from "../signatures/key.js";
import { checkpoint } from "../unsigned/checkpoint.js";
import { distinct, predicate, signed, timed, window } from "./predicate.js";

export const root = t.ruled(
  predicate({
    keys: t.list(key),
    threshold: t.positive,
    maxLife: t.map(t.int),
    origin: t.nonEmpty,
    version: t.positive,
    previous: t.optional(t.id),
    journal: t.maybe(t.tip),
  }),
  {
    [`have at most ${maxRootKeys} keys`]: (r) => r.keys.length <= maxRootKeys,
    "have distinct keys": (r) => distinct(r.keys.map((k) => hex(k.public))),
    "have enough keys for its threshold": (r) => r.threshold <= r.keys.length,
    "name a predecessor and a journal exactly if it is not the first version": (r) =>
      r.version === 1 ? !r.previous && !r.journal : r.previous !== "" && (r.journal?.length ?? 0) >= 1,
  },
);

const role = t.oneOf([
  "actor",
  "approval_authority",
  "grant_issuer",
  "server_attestor",
  "outcome_probe",
  "gateway_runtime",
  "revocation_authority",
  "assessor",
  "log",
]);
export type Role = t.Value<typeof role>;

const carried = t.ruled(t.struct({ payload: t.bytes, signatures: t.list(t.bytes) }), {
  [`have at most ${maxSignatures} signatures`]: ({ signatures }) => signatures.length <= maxSignatures,
});
export type Carried = t.Value<typeof carried>;

const job = t.struct({ rule: carried, attestor: carried, claims: t.map(t.string), token: t.id });
export type Job = t.Value<typeof job>;

export const certificate = timed(
  predicate({
    root: t.id,
    key,
    role,
    principal: t.nonEmpty,
    ...window,
    operator: t.optional(t.string),
    human: t.optional(t.bool),
    owners: t.optional(t.strings),
    groups: t.optional(t.strings),
    profile: t.optional(t.string),
    actsFor: t.optional(t.strings),
    qualifications: t.optional(t.strings),
    job: t.maybe(job),
  }),
);

export const certificateV1 = t.ruled(
  certificate,
  { "have no member that version 1 lacks": (c) => !c.job },
  "unknownValue",
);

/** The first 8 bytes of some ids, each as 16 hex digits. */
const trail: t.Type<readonly string[]> = {
  empty: [],
  read(value, path, findings) {
    const bytes = t.bytes.read(value, path, findings);
    if (bytes.length % 8 !== 0) findings.rule ??= `${path} must have a multiple of 8 bytes`;
    return hex(bytes).match(/.{1,16}/g) ?? [];
  },
};

export const head = t.ruled(
  signed({
    journal: t.tip,
    checkpoint,
    time: t.time,
    notAfter: t.time,
    state: t.optional(t.id),
    trail: t.optional(trail),
  }),
  {
    [`have a journal of 1 to ${maxJournalEntries} entries`]: (h) =>
      h.journal.length >= 1 && h.journal.length <= maxJournalEntries,
    "begin before it ends": (h) => h.time < h.notAfter,
    "have a trail that is shorter than its journal": (h) => h.trail.length < h.journal.length,
  },
);

export const headV1 = t.ruled(
  head,
  { "have no member that version 1 lacks": (h) => !h.state && h.trail.length === 0 },
  "unknownValue",
);
