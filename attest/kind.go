package attest

import "errors"

// A Kind says what a caller can do about an error, whatever its [Reason].
type Kind string

// The kinds. A nil error has the kind "".
const (
	Refused     Kind = "refused"     // a definite no
	Mistaken    Kind = "mistaken"    // the input was wrong
	Waiting     Kind = "waiting"     // a decision or evidence that has yet to come would lift it
	Unconfirmed Kind = "unconfirmed" // it is authentic, and the effect is not confirmed
	Incomplete  Kind = "incomplete"  // there is too little to tell
	Unreachable Kind = "unreachable" // a ledger, service or target did not answer
)

// KindOf returns the kind of an error.
func KindOf(err error) Kind {
	if e, ok := errors.AsType[*Error](err); ok && e.Waiting {
		return Waiting
	}
	if err == nil {
		return ""
	}
	switch ReasonOf(err) {
	case BadInput, NotFound, TooLarge:
		return Mistaken
	case OutcomeFailed, OutcomeUnobserved, OutcomeUnresolved, NotEnforced, NothingAudited:
		return Unconfirmed
	case Unsupported, JournalMissing, JournalIncomplete, JournalRolledBack, HeadStale, HeadRevoked, ProofMissing, WitnessMissing,
		ExportIncomplete, LogRolledBack, AuditGap, AuditOutdated, PacketMissing:
		return Incomplete
	case Unavailable:
		return Unreachable
	}
	return Refused
}

var exitCodes = map[Kind]int{Refused: 1, Mistaken: 2, Waiting: 3, Unconfirmed: 4, Incomplete: 5, Unreachable: 6}

// ExitCode returns the status with which a command ends on err: 0 for nil, and
// then 1 to 6 for the kinds in their order.
func ExitCode(err error) int { return exitCodes[KindOf(err)] }
