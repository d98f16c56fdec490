package verify

import (
	"slices"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/journal"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/revocation"
)

// Expected is what an attestation must say. Each member that is set must fit.
type Expected struct {
	Signer        string // a principal
	PredicateType string
	// Subject is a digest such as "sha512:…", or a git commit.
	Subject string
}

// An Attested is what a certified actor said about some artifacts.
type Attested struct {
	ID            attest.ID `json:"id"`
	Signer        string    `json:"signer"`
	Job           *Job      `json:"job,omitempty"` // if the signer's key was one job's
	PredicateType string    `json:"predicateType"`
	Subjects      []Subject `json:"subjects"`
	LoggedAt      time.Time `json:"loggedAt"`
	// Predicate is JSON. It is the signer's word, and nothing in it was checked.
	Predicate []byte `json:"-"`
}

// A Subject is a file, a folder or a commit.
type Subject struct {
	Name   string            `json:"name,omitempty"`
	Digest map[string]string `json:"digest"`
}

// Attestation checks what `countersign attest` wrote: that a certified actor
// signed it, and that its key stood where the attestation entered the log. Of
// several in one file, it reports on the one that fares best.
//
// [Valid] means only that the actor said so. That an action was authorized is
// for [Packet] to say.
func Attestation(file *attest.Set, want Expected, o Options) *Report {
	v := &verifier{Options: o, packet: file, set: new(attest.Set)}
	rootErr, journalErr := v.openRoots(), error(nil)
	if rootErr == nil {
		journalErr = v.openJournal()
	}
	intakes := signed.Intakes(file)
	if len(intakes) == 0 || len(intakes) > format.MaxStatements {
		intakes = []signed.Intake{{}}
	}
	var best *Report
	var bestRank []int64
	for _, in := range intakes {
		a := &attestation{verifier: v, Intake: in, want: want}
		r := a.report(rootErr, journalErr)
		// Anyone can add a record, so one that the log holds outranks any other.
		if rank := []int64{min(a.index, 1), int64(slices.Index(precedence, r.Verdict))}; slices.Compare(rank, bestRank) > 0 {
			best, bestRank = r, rank
		}
	}
	return best
}

type attestation struct {
	*verifier
	signed.Intake
	want  Expected
	by    *signed.Certificate
	body  *format.Attestation
	index int64 // of its record, once that is proved
}

func (a *attestation) report(rootErr, journalErr error) *Report {
	r := new(Report)
	rooted := r.check("root", true, func() error { return rootErr })
	authentic := r.check("signature", rooted, a.open)
	r.checkIf(a.want != Expected{} || a.compares(), "expectation", authentic, a.expected)
	whole := r.check("journal", rooted, func() error { return journalErr })
	a.checkState(r, whole)
	r.check("inclusion", authentic && whole, a.included)
	r.check("certificate", authentic, func() error { return a.by.ValidAt(a.Time) })
	r.check("revocation", a.index > 0, func() error { return a.journal.Stands(a.by.Envelope(), a.index) })
	a.checkWitnesses(r, whole)
	r.checkAny("outcome", authentic, a.succeeded, func() bool { return a.body.HasResult() })
	r.conclude()
	if authentic {
		r.Attestation = &Attested{ID: a.Statement.ID(), Signer: a.by.Principal, Job: jobOf(a.by), PredicateType: a.body.PredicateType, LoggedAt: a.Time.Std(), Predicate: a.body.Predicate}
		for _, s := range a.body.Subject {
			r.Attestation.Subjects = append(r.Attestation.Subjects, Subject{s.Name, s.Digest})
		}
	}
	if rooted && whole {
		r.AsOf, r.Stale = date(a.journal, r.Witnessed, a.Now)
	}
	return r
}

func (a *attestation) open() (err error) {
	if a.Statement == nil {
		return attest.StatementMissing.Errorf("this should hold from 1 to %d attestations with their log records: it was altered, or is not what `countersign attest` wrote", format.MaxStatements)
	}
	a.by, err = signed.OpenCertificate(a.roots, a.set, a.Certificate)
	if err == nil {
		a.body, err = signed.Attested(a.Statement, a.by)
	}
	return err
}

func (a *attestation) expected() error {
	switch want := a.want; {
	case want.Signer != "" && want.Signer != a.by.Principal:
		return attest.SignerMismatch.Errorf("it is signed by %s, and not by %s", a.by.Principal, want.Signer)
	case want.PredicateType != "" && want.PredicateType != a.body.PredicateType:
		return attest.TypeMismatch.Errorf("its predicate type is %.200q, and not %s", a.body.PredicateType, want.PredicateType)
	case want.Subject != "" && !slices.Contains(format.DigestValues(a.body.Subject), want.Subject):
		return attest.ArtifactMismatch.Errorf("none of its subjects is %s", want.Subject)
	}
	if missing := a.notAmong(format.DigestValues(a.body.Subject)); missing != "" {
		return attest.ArtifactMismatch.Errorf("none of its subjects is %s", missing)
	}
	return nil
}

// included finds the record's place in the log. A proof under a stale head
// gives the place too, so that staleness does not hide a revocation.
func (a *attestation) included() error {
	fault := attest.ProofMissing.Errorf("nothing proves that the log holds attestation %s: %s", a.Statement.ID().Short(), journal.Refresh)
	tried := map[int64]bool{}
	for _, p := range format.LinesOf(a.set).Proofs {
		if tried[p.Index] {
			continue
		}
		tried[p.Index] = true
		switch err := a.includes(revocation.Inclusion{Record: a.ID, Index: p.Index, Time: a.Time.Std()}); attest.ReasonOf(err) {
		case "", attest.HeadStale:
			a.index = p.Index
			return err
		case attest.HeadRevoked:
			fault = err
		}
	}
	return fault
}

func (a *attestation) succeeded() error {
	if failure := a.body.Failure(); failure != "" {
		return attest.OutcomeFailed.Errorf("%s", failure)
	}
	return nil
}
