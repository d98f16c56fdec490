package verify

import (
	"slices"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/revocation"
)

// A Verdict sums up a report.
type Verdict string

// The verdicts. Where several apply, the first in this list is given.
const (
	Invalid     Verdict = "invalid"     // something is forged, missing, revoked or against the rules
	Incomplete  Verdict = "incomplete"  // it cannot be told: no journal or proof, a stale head, a newer format
	Unconfirmed Verdict = "unconfirmed" // authentic, but the effect was not observed or the gate not enforced
	Valid       Verdict = "valid"
)

var precedence = []Verdict{Invalid, Incomplete, Unconfirmed, Valid}

func verdictOf(err error) Verdict {
	switch attest.KindOf(err) {
	case "":
		return Valid
	case attest.Unconfirmed:
		return Unconfirmed
	case attest.Incomplete:
		return Incomplete
	}
	return Invalid
}

// gravest returns the first error with the verdict that takes precedence.
func gravest(errs ...error) error {
	return slices.MinFunc(errs, func(a, b error) int {
		return slices.Index(precedence, verdictOf(a)) - slices.Index(precedence, verdictOf(b))
	})
}

// A Status is what came of one check.
type Status string

// The statuses.
const (
	Passed  Status = "passed"
	Failed  Status = "failed"
	Blocked Status = "blocked" // by an earlier failure
	NotRun  Status = "not_run" // there was nothing to compare
)

// A Check is one line of a report.
type Check struct {
	Name    string        `json:"name"`
	Status  Status        `json:"status"`
	Reason  attest.Reason `json:"reason,omitempty"`
	Message string        `json:"message,omitempty"`
}

// A Report is the verdict on a packet, and how it was reached.
type Report struct {
	Verdict Verdict `json:"verdict"`
	// Reason and Message are those of the failure that decided the verdict.
	Reason  attest.Reason `json:"reason,omitempty"`
	Message string        `json:"message,omitempty"`
	// Custody is set if Action is.
	Custody Custody `json:"custody,omitempty"`
	// AsOf is the date of the newest head, or of a witness's word if that is
	// earlier: later revocations are unknown. Stale says that this has expired.
	AsOf  time.Time `json:"asOf,omitzero"`
	Stale bool      `json:"stale,omitzero"`
	// Witnessed is set if a witness policy was given, and met.
	Witnessed *revocation.Witnessed `json:"witnessed,omitempty"`
	Checks    []Check               `json:"checks"`
	// Action is set if the signatures are authentic. It is what they say, and
	// is to be relied on only as far as the verdict allows.
	Action *Action `json:"action,omitempty"`
	// Attestation takes its place in the report on an attestation.
	Attestation *Attested `json:"attestation,omitempty"`
}

// Err returns nil for a valid packet, and otherwise the deciding failure.
func (r *Report) Err() error {
	if r.Verdict == Valid {
		return nil
	}
	return &attest.Error{Reason: r.Reason, Message: r.Message}
}

// check runs a check unless it is blocked, and reports whether it passed.
func (r *Report) check(name string, unblocked bool, run func() error) bool {
	c := Check{Name: name, Status: Blocked}
	if unblocked {
		c.Status = Passed
		if err := run(); err != nil {
			c.Status, c.Reason, c.Message = Failed, attest.ReasonOf(err), err.Error()
		}
	}
	r.Checks = append(r.Checks, c)
	return c.Status == Passed
}

func (r *Report) checkIf(applies bool, name string, unblocked bool, run func() error) {
	if applies {
		r.check(name, unblocked, run)
	} else {
		r.Checks = append(r.Checks, Check{Name: name, Status: NotRun})
	}
}

// checkAny is check for one that may have nothing to compare. It runs all the
// same, so that only a pass can turn into [NotRun].
func (r *Report) checkAny(name string, unblocked bool, run func() error, compared func() bool) {
	if r.check(name, unblocked, run) && !compared() {
		r.Checks[len(r.Checks)-1].Status = NotRun
	}
}

func (r *Report) conclude() {
	failures := []error{nil}
	for _, c := range r.Checks {
		if c.Status == Failed {
			failures = append(failures, &attest.Error{Reason: c.Reason, Message: c.Message})
		}
	}
	err := gravest(failures...)
	if r.Verdict = verdictOf(err); err != nil {
		r.Reason, r.Message = attest.ReasonOf(err), err.Error()
	}
}

// date returns up to when revocations are known, and whether that is too long ago.
func date(j *revocation.Journal, w *revocation.Witnessed, now time.Time) (asOf time.Time, stale bool) {
	asOf, stale = format.PredicateOf(j.Head()).(*format.Head).Time.Std(), j.Fresh(now) != nil
	if w != nil && w.Since.Before(asOf) {
		asOf = w.Since
	}
	return asOf, stale || w != nil && w.Stale
}
