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
  human: boolean;
  scheme: "ed25519" | "ecdsa-p256" | "sshsig" | "webauthn";
  standing: boolean;
  notBefore: string;
  notAfter: string;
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
    ...(job && carried && issuer ? { job: { rule: carried.rule.name, issuer, claims: Object.fromEntries(job.claims) } } : {}),
    proposedAt: formatTime(action.time),
    binding: { id, name, version, owner, mode: gate.mode, threshold: gate.threshold, enforcement, breakGlass },
    decisions: decisions.map(describeDecision),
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

function describeDecision({ id, by, standing, notBefore, notAfter }: Chain["decisions"][number]): Decision {
  return {
    id,
    approver: by.principal,
    human: by.human,
    scheme: by.key.scheme,
    standing: standing !== undefined,
    notBefore: formatTime(notBefore),
    notAfter: formatTime(notAfter),
  };
}
