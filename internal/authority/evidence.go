package authority

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/core/rules"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/evidence"
	"github.com/countersign/countersign/internal/format"
)

// A witness is a signer whose attestation the authority would take in.
type witness struct {
	requirement format.Requirement
	actor       *signed.Certificate // nil for an outsider
	trustedRoot []byte
	evidence    []format.Evidence // once its signature is checked
}

// Attest implements [api.Authority]. An attestation can be large, so its
// signature is checked between two transactions, and not under the lock.
func (s Session) Attest(ctx context.Context, a *api.Attestation) (*api.Intake, error) {
	if err := s.config.Ledger.CheckRoom(len(a.Original)); err != nil {
		return nil, err
	}
	o, err := evidence.Read(a.Original)
	if err != nil {
		return nil, err
	}
	witnesses, err := read(ctx, s, func(t *tx) ([]*witness, error) { return t.witnesses(o.Statement.PredicateType, a.TrustedRoot) })
	if err != nil {
		return nil, err
	}
	if witnesses, err = signersOf(o, witnesses); err != nil {
		return nil, err
	}
	digest, failure := o.Digest(), o.Succeeded()
	return answer(ctx, s, func(t *tx) (*api.Intake, error) {
		held := t.Object(digest) != nil
		t.Put(digest, o.Original)
		intake := new(api.Intake)
		if witnesses[0].actor == nil {
			t.refusal = failure // it is on record, and closes gates, but is no evidence to import
		}
		for _, w := range witnesses {
			if err := t.takeIn(o, w, t.result(w, failure, held), intake); err != nil {
				return nil, err
			}
			if failure == nil {
				t.file(w, intake)
			}
		}
		return intake, nil
	})
}

// witnesses returns the signers that the bindings in force name for a predicate
// type, after the caller, who may put anything of its own on record.
func (t *tx) witnesses(predicateType string, trustedRoot []byte) (found []*witness, _ error) {
	var wanted []format.Requirement
	for _, b := range t.InForce() {
		for _, r := range b.Body.Evidence {
			if r.PredicateType == predicateType && !slices.ContainsFunc(wanted, func(w format.Requirement) bool {
				return w.Signer == r.Signer && bytes.Equal(w.Trust, r.Trust)
			}) {
				wanted = append(wanted, r)
			}
		}
	}
	for _, c := range t.holders(format.RoleActor) {
		own := format.Requirement{PredicateType: predicateType, Signer: format.PrincipalSigner(c.Principal)}
		if c.ID() == t.callerID || slices.ContainsFunc(wanted, func(r format.Requirement) bool { return r.Signer == own.Signer }) {
			found = append(found, &witness{requirement: own, actor: c})
		}
	}
	var names []string
	for _, r := range wanted {
		names = append(names, r.Signer)
		key, isKey := strings.CutPrefix(r.Signer, "key:")
		// A certified key counts only as its principal: or else it would outlive
		// its revocation, and an actor could vouch for itself.
		if strings.HasPrefix(r.Signer, format.PrincipalSigner("")) || isKey && t.RoleOf(attest.ID(key)) != "" {
			continue
		}
		w := &witness{requirement: r, trustedRoot: trustedRoot}
		if pinned := evidence.TrustedRoot(r); pinned != "" && format.Sum(trustedRoot) != pinned {
			w.trustedRoot = t.Object(pinned)
		}
		found = append(found, w)
	}
	switch {
	case len(found) > 0:
		return found, nil
	case len(wanted) > 0:
		return nil, attest.SignerMismatch.Errorf("nobody can sign as %s: a principal needs a current actor key, and a certified key must be named by its principal", strings.Join(names, " or "))
	}
	return nil, attest.SignerMismatch.Errorf("no binding in force asks for evidence of the type %.200q", predicateType)
}

// signersOf returns those of the witnesses who signed o.
func signersOf(o *evidence.Original, witnesses []*witness) (signers []*witness, _ error) {
	var faults []string
	var unchecked error
	for _, w := range witnesses {
		var err error
		if w.actor != nil {
			w.evidence, err = o.ByActor(w.actor)
		} else {
			w.evidence, err = o.ByOutsider(w.requirement, w.trustedRoot)
		}
		switch {
		case err == nil:
			signers = append(signers, w)
		case attest.KindOf(err) != attest.Refused || attest.ReasonOf(err) == attest.StatementMalformed:
			unchecked = err
		default:
			faults = append(faults, err.Error())
		}
	}
	if len(signers) > 0 {
		return signers, nil
	}
	return nil, cmp.Or(unchecked, attest.SignerMismatch.Errorf("it is from no signer that a binding in force names: %s", strings.Join(faults, "; ")))
}

// result returns the reason for an attestation's record. Only its signer can
// make an old one their latest word. An outsider's leaves the same record each
// time, and so is logged once.
func (t *tx) result(w *witness, failure error, held bool) string {
	switch {
	case held && w.actor != nil && w.actor.Principal != t.caller.Principal:
		return rules.Repeated
	case failure != nil:
		return string(attest.StepFailed)
	}
	return ""
}

// takeIn logs an attestation. One of our own actors' is placed in the log by
// its record, so that a revocation can be ordered before or after it.
func (t *tx) takeIn(o *evidence.Original, w *witness, result string, intake *api.Intake) error {
	r := format.Record{Event: format.EventEvidence, Reason: result, Type: format.KindRecord.Type()}
	r.SetEvidence(w.evidence)
	if w.actor == nil {
		if pinned := evidence.TrustedRoot(w.requirement); pinned != "" {
			t.Put(pinned, w.trustedRoot)
		}
		return t.record(r)
	}
	r.Actor, r.Statement, r.Time = w.actor.Principal, o.Envelope.ID(), t.Now()
	line, err := format.Marshal(r)
	if err != nil {
		return err
	}
	// The same record may be there from before its signer was revoked, in this very second.
	if err := t.stands(w.actor.Envelope(), w.actor); err != nil {
		return err
	}
	if err := t.record(r); err != nil {
		return err
	}
	proof := attest.NewSet(w.actor.Envelope())
	format.LinesOf(proof).Add(line)
	at, _ := t.Place(format.Sum(line))
	intake.Proof, err = t.complete(proof, at.Index)
	return err
}

func (t *tx) file(w *witness, intake *api.Intake) {
	for _, e := range w.evidence {
		t.PutEvidence(w.requirement, e)
	}
	if len(intake.Evidence) == 0 || intake.Evidence[0].Signer != w.requirement.Signer {
		intake.Evidence = append(intake.Evidence, w.evidence...)
	}
}
