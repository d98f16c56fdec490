import type { Chain } from "./checks/chain.js";
import { filesOf, type PublishedFile, sourceOf } from "./checks/outcome.js";
import type { Custody } from "./custody.js";
import { formatTime } from "./encodings/time.js";
import type { Reason, Verdict } from "./reasons.js";

/** What `countersign verify --json` prints for a packet, less the packet's path. */
export interface Report {
  verdict: Verdict;
  reason?: Reason;
  /** For people. It quotes the evidence, so show it as text. */
  message?: string;
  /** The root's word on how its keys and the approvers' were kept. It is here whenever the action is. */
  custody?: Custody;
  /** The time of the newest head, or of a counted witness if that is earlier. A later revocation is not known. */
  asOf?: string;
  stale?: true;
  /** It is here if the check "witnesses" passed, whatever the verdict. */
  witnessed?: Witnessed;
  checks: Check[];
  /** What the statements say. It is here whenever their signatures hold, even if the verdict is not "valid". */
  action?: Action;
}

export interface Witnessed {
  /** The counted witnesses, by their names in the policy. */
  by: string[];
  /** The time by which a quorum of them had seen the newest head's log. */
  noLaterThan: string;
}

export type CheckName =
  | "root"
  | "signatures"
  | "certificates"
  | "action"
  | "evidence"
  | "decisions"
  | "grant"
  | "claim"
  | "probe"
  | "manifest"
  | "artifact"
  | "journal"
  | "state"
  | "inclusion"
  | "revocation"
  | "witnesses"
  | "enforcement"
  | "outcome";

export type Check =
  | { name: CheckName; status: "passed" | "blocked" | "not_run" }
  | { name: CheckName; status: "failed"; reason: Reason; message: string };

export interface Action {
  id: string;
  tool: string;
  work: string;
  fields: Record<string, string>;
  artifact?: string;
  /** The set that it was to publish. */
  files?: PublishedFile[];
  actor: string;
  /** If the actor's key was one job's. That the issuer made these claims is the authority's word. */
  job?: { rule: string; issuer: string; claims: Record<string, string> };
  proposedAt: string;
  binding: {
    id: string;
    name: string;
    version: string;
    owner: string;
    mode: string;
    threshold: number;
    enforcement: string;
    breakGlass: boolean;
  };
  decisions: Decision[];
  evidence: { digest: string; predicateType: string; signer: string; subject: string }[];
  gateway: string;
  claimedAt: string;
  dispatch: "ACKNOWLEDGED" | "REJECTED" | "NOT_SENT" | "DISPATCH_UNKNOWN";
  probe?: string;
  observed?: Record<string, string>;
  outcome: "confirmed" | "failed" | "unobserved" | "unresolved";
  /** Whose word the outcome is. The target's is as the gateway recorded it. */
  source?: "probe" | "target" | "gateway";
  independence: string;
  review: string;
  limitations?: string[];
  sealedAt: string;
}

export interface Decision {
  id: string;
  approver: string;
  /** A person approved this one action, a person approved a class of actions, or no person decided. */
  kind: "exact" | "standing" | "automated";
  human: boolean;
  scheme: "ed25519" | "ecdsa-p256" | "sshsig" | "webauthn";
  standing: boolean;
  /** By the signer's clock. A decision states no other time of signing. */
  notBefore: string;
  notAfter: string;
  /** In the signer's words. */
  reason?: string;
  /** The clause that decided. */
  doctrine?: string;
  /** If it is standing, whoever signed it. */
  scope?: Scope;
  /** How many effects the claim counts against a standing decision, this one included. */
  use?: number;
}

/** The class of actions that a standing decision admits, within its work and binding. */
export interface Scope {
  actor: string;
  profile: string;
  /** Or else every tool of the binding. */
  tool?: string;
  match?: Record<string, { equals?: readonly string[]; pattern?: string; min?: string; max?: string }>;
  maxEffects?: number;
  /** Only an audit checks them. */
  limits?: { per: number; sum?: string; max?: string; count?: number; by?: string; hard?: boolean }[];
}

/** Returns an action's fields as rows, with one for each file in place of the list of a set. */
export function fieldRows({ fields, files }: Action): [label: string, value: string][] {
  return [
    ...Object.entries(fields).filter(([name]) => !files || name !== "artifacts"),
    ...(files ?? []).map((f): [string, string] => ["file", `${f.name}: ${f.outcome}; ${f.size} bytes, ${f.digest}`]),
  ];
}

export function describe(chain: Chain): Action {
  const { action, binding, decisions, grant, claim, claimant, probe, manifest, receipt } = chain;
  const source = sourceOf(chain);
  const files = filesOf(chain);
  const { id, name, version, owner, gate, enforcement, breakGlass } = binding;
  const observation = probe?.observation;
  const { job, carried } = action.by;
  const issuer = carried?.rule.workload?.issuer;
  return {
    id: action.id,
    tool: action.tool,
    work: action.work,
    fields: Object.fromEntries(action.fields),
    ...(manifest.artifact ? { artifact: manifest.artifact } : {}),
    ...(files.length > 0 ? { files } : {}),
    actor: action.by.principal,
    ...(job && carried && issuer
      ? { job: { rule: carried.rule.name, issuer, claims: Object.fromEntries(job.claims) } }
      : {}),
    proposedAt: formatTime(action.time),
    binding: { id, name, version, owner, mode: gate.mode, threshold: gate.threshold, enforcement, breakGlass },
    decisions: decisions.map((decision) => describeDecision(decision, chain)),
    evidence: grant.evidence.map(({ digest, predicateType, signer, subject }) => ({
      digest,
      predicateType,
      signer,
      subject,
    })),
    gateway: claimant.principal,
    claimedAt: formatTime(claim.time),
    dispatch: manifest.dispatch,
    ...(observation ? { probe: observation.by.principal } : {}),
    ...(observation?.fields.size ? { observed: Object.fromEntries(observation.fields) } : {}),
    outcome: manifest.outcome,
    ...(source ? { source } : {}),
    independence: manifest.independence,
    review: manifest.review,
    ...(manifest.limitations.length > 0 ? { limitations: [...manifest.limitations] } : {}),
    sealedAt: formatTime(receipt.time),
  };
}

type Cited = Chain["decisions"][number];

function describeDecision(decision: Cited, { claim }: Chain): Decision {
  const { id, by, standing, notBefore, notAfter, reason, doctrine } = decision;
  const use = claim.budgets.find((budget) => budget.id === id)?.count ?? 0;
  return {
    id,
    approver: by.principal,
    kind: !by.human ? "automated" : standing ? "standing" : "exact",
    human: by.human,
    scheme: by.key.scheme,
    standing: standing !== undefined,
    notBefore: formatTime(notBefore),
    notAfter: formatTime(notAfter),
    ...stated({ reason, doctrine }),
    ...(standing ? { scope: describeScope(standing), ...stated({ use }) } : {}),
  };
}

function describeScope({ actor, profile, tool, match, maxEffects, limits }: NonNullable<Cited["standing"]>): Scope {
  return {
    actor,
    profile,
    ...stated({ tool, maxEffects, limits: limits.map(({ per, ...rest }) => ({ per, ...stated(rest) })) }),
    ...(match.size > 0 ? { match: Object.fromEntries([...match].map(([name, rule]) => [name, stated(rule)])) } : {}),
  };
}

/** Leaves out the members that are empty, as the format does. */
function stated<T extends object>(members: T): Partial<T> {
  const kept = Object.entries(members).filter(([, value]) => (Array.isArray(value) ? value.length > 0 : value));
  return Object.fromEntries(kept) as Partial<T>;
}
