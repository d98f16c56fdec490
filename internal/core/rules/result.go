package rules

import (
	"fmt"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
)

// A signer's latest result on a subject is the one that counts. The record of an
// attestation says, as its reason, whether it is a failure or is nothing new.

// Repeated is the reason of a record whose attestation the log already has, and
// that someone other than its signer brought again. It changes no result.
const Repeated = "repeated"

func resultKey(e format.Evidence) string {
	return key("failure", format.Sum(fmt.Appendf(nil, "%q %q %q", e.PredicateType, e.Signer, e.Subject)))
}

// NoteResult takes in the record of an attestation.
func NoteResult(s State, r *format.Record) {
	for _, e := range r.AllEvidence() {
		switch {
		case r.Reason == string(attest.StepFailed):
			s.Set(resultKey(e), string(e.Digest))
		case r.Reason == "" && Failure(s, e) != "":
			s.Set(resultKey(e), "")
		}
	}
}

// Failure returns the digest of the failure that is the latest result of the
// same signer, type and subject as e, or "".
func Failure(s State, e format.Evidence) attest.ID { return attest.ID(s.Get(resultKey(e))) }

// Uncontradicted checks that no failure is the latest word on any of some evidence.
func Uncontradicted(s State, evidence ...format.Evidence) error {
	for _, e := range evidence {
		if failure := Failure(s, e); failure != "" {
			return attest.EvidenceMissing.Errorf("the latest %s about %s from %s is a failure (%s), so it waits for a new one that passes",
				e.PredicateType, e.Subject, e.Signer, failure.Short())
		}
	}
	return nil
}
