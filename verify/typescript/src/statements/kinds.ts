import { idOf } from "../encodings/id.js";
import type { Type, Value } from "../encodings/schema.js";
import { manifest, manifestV1, observation, probeRequest, receipt } from "./account.js";
import { action, claim, decision, decisionV1, grant } from "./authorization.js";
import { binding, bindingV1 } from "./binding.js";
import { certificate, certificateV1, head, headV1, type Role, root } from "./trust.js";

const predicates = {
  root,
  certificate,
  binding,
  action,
  decision,
  grant,
  claim,
  "probe-request": probeRequest,
  observation,
  manifest,
  receipt,
  head,
};

export type Kind = keyof typeof predicates;
export type Predicate<K extends Kind> = Value<(typeof predicates)[K]>;

/** The kinds that have more than one version, oldest first. */
const versions: { [K in Kind]?: Type<Predicate<K>>[] } = {
  binding: [bindingV1, binding],
  certificate: [certificateV1, certificate],
  decision: [decisionV1, decision],
  manifest: [manifestV1, manifest],
  head: [headV1, head],
};

export function typeOf(kind: Kind, version: number): string {
  return `urn:countersign:${kind}:v${version}`;
}

/** Returns undefined for a version that this verifier does not know. */
export function predicateOf<K extends Kind>(kind: K, predicateType: string): Type<Predicate<K>> | undefined {
  const known = versions[kind] ?? [predicates[kind] as Type<Predicate<K>>];
  return known.find((_, i) => predicateType === typeOf(kind, i + 1));
}

/** A change is known too, though no check opens one. */
export function isKnown(kind: string): boolean {
  return Object.hasOwn(predicates, kind) || kind === "change";
}

/** The role that signs each kind that the root does not. */
export const roles = {
  action: "actor",
  decision: "approval_authority",
  grant: "grant_issuer",
  claim: "server_attestor",
  "probe-request": "server_attestor",
  observation: "outcome_probe",
  manifest: "gateway_runtime",
  receipt: "server_attestor",
  head: "revocation_authority",
} as const satisfies Partial<Record<Kind, Role>>;
export type SignedKind = keyof typeof roles;

/** A statement's subjects in order, as ids by name. */
type Subjects = Record<string, string>;

export const subjects: { [K in Kind]: (predicate: Predicate<K>) => Subjects | Promise<Subjects> } = {
  root: async ({ keys }) => ({ key: await idOf(keys[0]?.public ?? "") }),
  certificate: async ({ key }) => ({ key: await idOf(key.public) }),
  binding: ({ policy }) => ({ policy }),
  action: (a) => ({ arguments: a.arguments }),
  decision: ({ standing, binding, action }) => (standing ? { binding } : { action }),
  grant: ({ action }) => ({ action }),
  claim: ({ action }) => ({ action }),
  "probe-request": ({ action }) => ({ action }),
  observation: ({ request }) => ({ "probe-request": request }),
  manifest: ({ action, artifact }) => (artifact ? { action, artifact } : { action }),
  receipt: ({ manifest }) => ({ manifest }),
  head: ({ journal }) => ({ journal: journal.hash }),
};
