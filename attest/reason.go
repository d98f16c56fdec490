package attest

import (
	"errors"
	"fmt"

	"github.com/countersign/countersign/internal/format"
)

// A Reason is a stable code for why something was refused or is not valid.
// Later releases may add codes; docs/format.md says when each is given.
type Reason string

// Faults of a statement, or of its way to the pinned root.
const (
	RootMismatch       Reason = "root_mismatch"
	RootForked         Reason = "root_forked"
	StatementMissing   Reason = "statement_missing"
	StatementMalformed Reason = "statement_malformed"
	Unsupported        Reason = "unsupported"
	SignatureInvalid   Reason = "signature_invalid"
	LinkMismatch       Reason = "link_mismatch"
	PacketAmbiguous    Reason = "packet_ambiguous"
	RoleMismatch       Reason = "role_mismatch"
	CertificateTooLong Reason = "certificate_too_long"
	CertificateExpired Reason = "certificate_expired"
	KeyReused          Reason = "key_reused"
)

// Why a gate does not admit an action.
const (
	BindingOff          Reason = "binding_off"
	ToolNotBound        Reason = "tool_not_bound"
	ProfileNotAllowed   Reason = "profile_not_allowed"
	NotQualified        Reason = "not_qualified"
	OutsideMatch        Reason = "outside_match"
	DecisionOldBinding  Reason = "decision_old_binding"
	DecisionMismatch    Reason = "decision_mismatch"
	DecisionExpired     Reason = "decision_expired"
	DecisionTooLong     Reason = "decision_too_long"
	ApproverNotEligible Reason = "approver_not_eligible"
	SelfApproval        Reason = "self_approval"
	HumanRequired       Reason = "human_required"
	PresenceRequired    Reason = "presence_required"
	CombinationUnnamed  Reason = "combination_unnamed"
	ApprovalMissing     Reason = "approval_missing"
	EvidenceMissing     Reason = "evidence_missing"
	ActionRefused       Reason = "action_refused"
	GrantAudience       Reason = "grant_audience"
	GrantWindow         Reason = "grant_window"
	BudgetExceeded      Reason = "budget_exceeded"
	EffectKeyMismatch   Reason = "effect_key_mismatch"
)

// What the account of a write says, or gets wrong.
const (
	ProbeNotSeparate     Reason = "probe_not_separate"
	ProbeWindow          Reason = "probe_window"
	NotClaimant          Reason = "not_claimant"
	OutcomeMismatch      Reason = "outcome_mismatch"
	IndependenceMismatch Reason = "independence_mismatch"
	ArtifactMismatch     Reason = "artifact_mismatch"
	OutcomeFailed        Reason = "outcome_failed"
	OutcomeUnobserved    Reason = "outcome_unobserved"
	OutcomeUnresolved    Reason = "outcome_unresolved"
	NotEnforced          Reason = "not_enforced"
)

// Why an attestation is not the one that was asked for.
const (
	SignerMismatch Reason = "signer_mismatch"
	TypeMismatch   Reason = "type_mismatch"
	StepFailed     Reason = "step_failed"
)

// What the journal and the log say, or fail to.
const (
	JournalMissing    Reason = "journal_missing"
	JournalIncomplete Reason = "journal_incomplete"
	JournalForked     Reason = "journal_forked"
	JournalRolledBack Reason = "journal_rolled_back"
	HeadStale         Reason = "head_stale"
	HeadRevoked       Reason = "head_revoked"
	ProofMissing      Reason = "proof_missing"
	ProofInvalid      Reason = "proof_invalid"
	WitnessMissing    Reason = "witness_missing"
	NotPublished      Reason = "not_published"
	BindingRetired    Reason = "binding_retired"
	Revoked           Reason = "revoked"
	VoidedByRestore   Reason = "voided_by_restore"
)

// Refusals by a running authority or gateway, which no single packet shows.
const (
	ActionSpent       Reason = "action_spent"
	ActionHeld        Reason = "action_held"
	ActionEscalated   Reason = "action_escalated"
	LimitExceeded     Reason = "limit_exceeded"
	Suspended         Reason = "suspended"
	ObjectionStands   Reason = "objection_stands"
	DecisionReplaced  Reason = "decision_replaced"
	DoctrineRefused   Reason = "doctrine_refused"
	EffectKeyTaken    Reason = "effect_key_taken"
	EffectCredited    Reason = "effect_credited"
	EffectConfirmed   Reason = "effect_confirmed"
	WorkNotOpen       Reason = "work_not_open"
	WorkNarrowed      Reason = "work_narrowed"
	StageMismatch     Reason = "stage_mismatch"
	ProfileChanged    Reason = "profile_changed"
	ArgumentsMismatch Reason = "arguments_mismatch"
	TargetNotListed   Reason = "target_not_listed"
	TargetRefused     Reason = "target_refused"
	LedgerRolledBack  Reason = "ledger_rolled_back"
	LedgerFrozen      Reason = "ledger_frozen"
	PolicyRefused     Reason = "policy_refused"
	Conflict          Reason = "conflict"
	Forbidden         Reason = "forbidden"
	BadInput          Reason = "bad_input"
	NotFound          Reason = "not_found"
	TooLarge          Reason = "too_large"
	Unavailable       Reason = "unavailable"
)

// What only an audit finds.
const (
	ExportIncomplete Reason = "export_incomplete"
	ExportPadded     Reason = "export_padded"
	LogMismatch      Reason = "log_mismatch"
	LogRewritten     Reason = "log_rewritten"
	LogRolledBack    Reason = "log_rolled_back"
	PacketMissing    Reason = "packet_missing"
	BudgetMiscounted Reason = "budget_miscounted"
	TargetBypassed   Reason = "target_bypassed"
	NothingAudited   Reason = "nothing_audited"
	AuditGap         Reason = "audit_gap"
	AuditOutdated    Reason = "audit_outdated"
)

// An Error is a refusal: a code for programs and a sentence for people.
type Error struct {
	Reason  Reason `json:"reason"`
	Message string `json:"message"`
	// Waiting is set if a decision or evidence that has yet to come would lift
	// the refusal.
	Waiting bool `json:"waiting,omitzero"`
}

func (e *Error) Error() string { return e.Message }

// Errorf returns an [*Error] with this reason.
func (r Reason) Errorf(message string, args ...any) error {
	return &Error{Reason: r, Message: fmt.Sprintf(message, args...)}
}

// ReasonOf returns the reason in err, or "" if err is nil. An error that has
// none counts as [BadInput].
func ReasonOf(err error) Reason {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Reason
	}
	switch {
	case err == nil:
		return ""
	case errors.Is(err, format.ErrLimit):
		return TooLarge
	case errors.Is(err, format.ErrUnsupported):
		return Unsupported
	}
	return BadInput
}
