/** The verdicts, gravest first, with their exit codes. */
export const exitCodes = { invalid: 1, incomplete: 5, unconfirmed: 4, valid: 0 } as const;
export type Verdict = keyof typeof exitCodes;

const verdicts = {
  action_refused: "invalid",
  approval_missing: "invalid",
  approver_not_eligible: "invalid",
  artifact_mismatch: "invalid",
  binding_off: "invalid",
  binding_retired: "invalid",
  budget_exceeded: "invalid",
  certificate_expired: "invalid",
  certificate_too_long: "invalid",
  combination_unnamed: "invalid",
  decision_expired: "invalid",
  decision_mismatch: "invalid",
  decision_old_binding: "invalid",
  decision_too_long: "invalid",
  effect_key_mismatch: "invalid",
  evidence_missing: "invalid",
  grant_audience: "invalid",
  grant_window: "invalid",
  human_required: "invalid",
  independence_mismatch: "invalid",
  journal_forked: "invalid",
  key_reused: "invalid",
  link_mismatch: "invalid",
  not_claimant: "invalid",
  not_published: "invalid",
  not_qualified: "invalid",
  outcome_mismatch: "invalid",
  outside_match: "invalid",
  packet_ambiguous: "invalid",
  presence_required: "invalid",
  probe_not_separate: "invalid",
  probe_window: "invalid",
  profile_not_allowed: "invalid",
  proof_invalid: "invalid",
  revoked: "invalid",
  role_mismatch: "invalid",
  root_forked: "invalid",
  root_mismatch: "invalid",
  self_approval: "invalid",
  signature_invalid: "invalid",
  statement_malformed: "invalid",
  statement_missing: "invalid",
  tool_not_bound: "invalid",
  voided_by_restore: "invalid",

  head_revoked: "incomplete",
  head_stale: "incomplete",
  journal_incomplete: "incomplete",
  journal_missing: "incomplete",
  journal_rolled_back: "incomplete",
  proof_missing: "incomplete",
  unsupported: "incomplete",
  witness_missing: "incomplete",

  not_enforced: "unconfirmed",
  outcome_failed: "unconfirmed",
  outcome_unobserved: "unconfirmed",
  outcome_unresolved: "unconfirmed",
} as const satisfies Record<string, Verdict>;

/** Why a check failed. */
export type Reason = keyof typeof verdicts;

export function verdictOf(reason: Reason): Verdict {
  return verdicts[reason];
}

/** Returns the gravest of the verdicts, or "valid" if there are none. */
export function gravest(found: readonly Verdict[]): Verdict {
  return (Object.keys(exitCodes) as Verdict[]).find((verdict) => found.includes(verdict)) ?? "valid";
}

/** What to do about a stale packet. */
export const refreshAdvice = "run countersign refresh PACKET --from FEED --root FINGERPRINT";

/** What to do about a packet from the future. */
export const clockAdvice = "check the clock";

/** A fault in the evidence. It fails one check, and never leaves the library. */
export class Fault extends Error {
  constructor(
    readonly reason: Reason,
    message: string,
  ) {
    super(message);
  }
}

/** Input that cannot be read at all, and so has no verdict. */
export class InputError extends Error {
  override readonly name = "InputError";

  constructor(
    readonly reason: "bad_input" | "too_large",
    message: string,
  ) {
    super(message);
  }
}

export function demand(condition: unknown, reason: Reason, message: string): asserts condition {
  if (!condition) throw new Fault(reason, message);
}

/** Returns a step's value or its fault. Any other error is thrown on, so that a bug is never taken for a verdict. */
export async function attempt<T>(step: () => T | Promise<T>): Promise<T | Fault> {
  try {
    return await step();
  } catch (error) {
    if (error instanceof Fault) return error;
    throw error;
  }
}
