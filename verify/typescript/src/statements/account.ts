// The statements that say what came of a write: probe request, observation, manifest and receipt.
import * as t from "../encodings/schema.js";
import { signed, timed, window } from "./predicate.js";

/** Lowest first. */
export const separations = ["logical", "process", "container", "network"] as const;

export const probeRequest = timed(
  signed({ action: t.id, binding: t.id, claim: t.id, probe: t.string, nonce: t.string, ...window }),
);

export const observation = signed({
  request: t.id,
  reply: t.id,
  fields: t.optional(t.map(t.string)),
  version: t.optional(t.string),
  time: t.time,
  separation: t.oneOf(separations),
});

export const manifest = t.ruled(
  signed({
    action: t.id,
    binding: t.id,
    grant: t.id,
    claim: t.id,
    decisions: t.optional(t.list(t.id)),
    request: t.optional(t.id),
    observation: t.optional(t.id),
    artifact: t.optional(t.id),
    stoppedAt: t.optional(t.int),
    supersedes: t.optional(t.id),
    dispatch: t.oneOf(["ACKNOWLEDGED", "REJECTED", "NOT_SENT", "DISPATCH_UNKNOWN"]),
    outcome: t.oneOf(["failed", "unobserved", "confirmed", "unresolved"]),
    separation: t.oneOf(separations),
    independence: t.string,
    review: t.oneOf(["INTERNAL"]),
    reason: t.optional(t.string),
    limitations: t.optional(t.strings),
  }),
  {
    "have both a request and an observation, or neither": (m) => !m.request === !m.observation,
    "not stop at a file that was acknowledged": (m) => !m.stoppedAt || m.dispatch !== "ACKNOWLEDGED",
  },
);

export const manifestV1 = t.ruled(
  manifest,
  { "have no member that version 1 lacks": (m) => !m.stoppedAt },
  "unknownValue",
);

export const receipt = signed({ manifest: t.id, index: t.int, time: t.time });
