import { canonical } from "../encodings/canonical.js";
import * as t from "../encodings/schema.js";
import { rules } from "./match.js";
import { predicate } from "./predicate.js";

const doctrine = t.optional(
  t.list(t.struct({ name: t.string, verdict: t.string, when: t.string, hard: t.optional(t.bool) })),
);

/** Limits over time, which only an audit can check. */
export const limits = t.optional(
  t.list(
    t.struct({
      per: t.int,
      sum: t.optional(t.string),
      max: t.optional(t.string),
      count: t.optional(t.int),
      by: t.optional(t.string),
      hard: t.optional(t.bool),
    }),
  ),
);

const gate = t.struct({
  mode: t.oneOf(["doctrine", "accountable-human", "doctrine-then-human"]),
  threshold: t.positive,
  groups: t.optional(t.list(t.nonEmpty)),
  escalation: t.optional(t.string),
  question: t.optional(t.string),
  presence: t.maybe(t.oneOf(["touch", "verified"])),
  standing: t.optional(t.bool),
  standingOnly: t.optional(t.bool),
  doctrine,
  advisory: t.optional(t.list(t.struct({ owner: t.string, doctrine }))),
});

const requirement = t.struct({
  field: t.string,
  name: t.string,
  predicateType: t.string,
  signer: t.string,
  trust: t.optional(t.object),
});

const field = t.struct({ from: t.string, optional: t.optional(t.bool), path: t.optional(t.bool) });
const expectation = t.struct({ field: t.optional(t.string), literal: t.optional(t.string) });
const target = t.struct({ kind: t.string, spec: t.optional(t.object) });

export const tool = t.ruled(
  t.struct({
    class: t.oneOf(["read", "write-internal", "write-source", "authority", "outward", "irreversible"]),
    profiles: t.strings,
    gateway: t.optional(t.string),
    probe: t.optional(t.string),
    consequence: t.optional(t.string),
    effect: t.optional(t.string),
    effectKey: t.optional(t.strings),
    tags: t.optional(t.strings),
    protected: t.optional(t.bool),
    fields: t.optional(t.map(field)),
    expect: t.optional(t.map(expectation)),
    failure: t.optional(t.map(t.strings)),
    files: t.optional(t.bool),
    formerly: t.optional(t.strings),
    target: t.optional(target, (value) => canonical(value) === '{"kind":""}'),
  }),
  {
    "have expectations exactly if it has a probe": ({ expect, probe }) => (expect.size === 0) === (probe === ""),
    "have a probe if it names a failure": ({ failure, probe }) => failure.size === 0 || probe !== "",
  },
);
export type Tool = t.Value<typeof tool>;

const workload = t.ruled(
  t.struct({
    issuer: t.nonEmpty,
    audience: t.string,
    claims: rules,
    keyBound: t.optional(t.bool),
    life: t.int,
    principal: t.nonEmpty,
    profile: t.optional(t.string),
    actsFor: t.optional(t.strings),
    qualifications: t.optional(t.strings),
  }),
  { "match a claim": ({ claims }) => claims.size > 0 },
);

const members = predicate({
  root: t.id,
  policy: t.id,
  name: t.nonEmpty,
  owner: t.nonEmpty,
  version: t.string,
  replaces: t.optional(t.id),
  formerly: t.optional(t.strings),
  limits,
  hosts: t.optional(t.id),
  author: t.optional(t.string),
  sandbox: t.optional(t.string),
  attach: t.struct({ first: t.string, shape: t.string, stage: t.string }),
  enforcement: t.oneOf(["enforced", "shadow", "off"]),
  gate,
  tools: t.map(tool),
  match: t.optional(rules),
  evidence: t.optional(t.list(requirement)),
  qualified: t.optional(t.strings),
  maxDuration: t.optional(t.int),
  maxEffects: t.optional(t.int),
  combination: t.optional(t.strings),
  breakGlass: t.optional(t.bool),
  packets: t.optional(t.bool),
  capabilities: t.optional(t.strings),
  stop: t.optional(t.strings),
  workload: t.maybe(workload),
});

export const binding = t.ruled(members, { "admit no tool if it is a rule": (b) => !b.workload || b.tools.size === 0 });

export const bindingV1 = t.ruled(
  binding,
  {
    "have no member that version 1 lacks": ({ formerly, limits: own, tools, workload: rule }) =>
      !rule &&
      formerly.length + own.length === 0 &&
      [...tools.values()].every((each) => each.failure.size + each.formerly.length === 0 && !each.files),
  },
  "unknownValue",
);
