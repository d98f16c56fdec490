// The statements that come before a write: action, decision, grant and claim.
import * as t from "../encodings/schema.js";
import { maxCitations } from "../limits.js";
import { limits } from "./binding.js";
import { rules } from "./match.js";
import { distinct, signed, timed, window } from "./predicate.js";

export const action = signed({
  tool: t.string,
  work: t.string,
  nonce: t.string,
  fields: t.optional(t.map(t.string)),
  arguments: t.id,
  time: t.time,
  epoch: t.optional(t.id),
});

const standing = t.struct({
  actor: t.nonEmpty,
  profile: t.string,
  tool: t.optional(t.string),
  match: t.optional(rules),
  maxEffects: t.optional(t.int),
  limits,
  example: t.optional(t.id),
  private: t.optional(t.id),
});

export const decision = t.ruled(
  timed(
    signed({
      verdict: t.oneOf(["admit", "refuse", "hold", "escalate"]),
      binding: t.id,
      work: t.string,
      nonce: t.string,
      action: t.optional(t.id),
      standing: t.maybe(standing),
      ...window,
      combination: t.optional(t.strings),
      evidence: t.optional(t.list(t.id)),
      doctrine: t.optional(t.string),
      reason: t.optional(t.string),
      epoch: t.optional(t.id),
      visit: t.optional(t.id),
      despite: t.optional(t.list(t.id)),
      over: t.optional(t.list(t.id)),
    }),
  ),
  {
    "be either exact or standing": (d) => !d.action !== !d.standing,
    "admit if it is standing": (d) => !d.standing || d.verdict === "admit",
  },
);

export const decisionV1 = t.ruled(
  decision,
  {
    "have no member that version 1 lacks": (d) =>
      d.despite.length + d.over.length + (d.standing?.limits.length ?? 0) === 0 &&
      !d.standing?.example &&
      !d.standing?.private,
  },
  "unknownValue",
);

const evidence = t.struct({
  digest: t.id,
  predicateType: t.string,
  signer: t.string,
  subject: t.string,
  certificate: t.optional(t.id),
});

export const grant = t.ruled(
  timed(
    signed({
      action: t.id,
      binding: t.id,
      decisions: t.optional(t.list(t.id)),
      evidence: t.optional(t.list(evidence)),
      gateway: t.string,
      nonce: t.string,
      ...window,
      waived: t.optional(t.string),
    }),
  ),
  {
    "cite each decision once": (g) => distinct(g.decisions),
    [`cite at most ${maxCitations} decisions and pieces of evidence`]: (g) =>
      g.decisions.length + g.evidence.length <= maxCitations,
  },
);

export const claim = signed({
  action: t.id,
  grant: t.id,
  claimant: t.id,
  index: t.int,
  time: t.time,
  journal: t.tip,
  budgets: t.list(t.struct({ id: t.id, count: t.int })),
  effectKey: t.optional(t.id),
  nonce: t.string,
});
