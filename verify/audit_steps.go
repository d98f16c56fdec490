package verify

import (
	"strings"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/replay"
	"github.com/countersign/countersign/internal/format"
)

// apply replays one leaf, and files what came of it.
func (a *auditor) apply(s *replay.Step, evidence rechecked) {
	if a.folder.Over(a.dates.Of(s.Index, s.Time)) {
		a.tally.end(a.replay)
	}
	err := a.replay.Apply(s)
	if s.Leaf.Kind == format.KindState {
		a.except(checkJournal, s, err)
		return
	}
	if err != nil && s.Spends() != nil {
		err = admittedDespite(err)
	}
	if attest.ReasonOf(evidence.err) == attest.Unsupported {
		a.skipped = true
	}
	err = gravest(err, evidence.err)
	a.except(checkOf(s, err), s, err)
	a.follow(s)
	a.nameStep(s)
	if a.entries[s.Index] == nil {
		a.compared[checkPackets] = true
	}
	if !a.folder.Over(a.dates.Of(s.Index, s.Time)) && a.entries[s.Index] != nil {
		a.tally.inForce(a.replay.InForce(), a.folder.Holds(a.dates.Of(s.Index, s.Time)))
	}
	switch {
	case s.Err != nil:
		a.gaps = true
	case s.Leaf.Kind == format.KindManifest:
		a.sealed(s, err)
	case !a.folder.Holds(a.dates.Of(s.Index, s.Time)):
	case s.Chain != nil:
		a.spent(s, evidence.identities, err)
	case s.Record != nil:
		a.recorded(s, err)
	case s.Decision != nil:
		a.decided(s, err)
	case s.History != nil:
		a.reconciled(s, err)
	default:
		a.changed(s, err)
	}
	a.notePowers(s)
}

// admittedDespite words a refusal that was never made. Its advice was for an actor,
// and is of no use to an assessor.
func admittedDespite(err error) error {
	switch reason := attest.ReasonOf(err); reason {
	case attest.ActionSpent:
		return reason.Errorf("the action was spent a second time")
	case attest.EffectKeyTaken:
		holder, _, _ := strings.Cut(err.Error(), " already")
		return reason.Errorf("it was admitted although %s had already claimed the same effect", holder)
	default:
		return reason.Errorf("it was admitted although %v", err)
	}
}

// checkOf returns the check that a step's fault counts against.
func checkOf(s *replay.Step, err error) string {
	switch {
	case replay.Journaled(s.Leaf.Kind) || s.Leaf.Kind == format.KindChange:
		return checkChanges
	case s.Leaf.Kind == format.KindHistory:
		return checkReconciliation
	case s.Err != nil || s.Leaf.Kind == format.KindManifest:
		return checkPackets
	case s.Chain == nil:
		return checkAuthorization
	}
	switch attest.ReasonOf(err) {
	case attest.ActionSpent:
		return checkOnce
	case attest.BudgetExceeded, attest.LimitExceeded, attest.BudgetMiscounted, attest.EffectKeyTaken, attest.EffectKeyMismatch:
		return checkLimits
	case attest.ActionRefused, attest.ActionHeld, attest.ActionEscalated, attest.ObjectionStands, attest.DecisionReplaced, attest.WorkNotOpen, attest.Suspended, attest.Revoked, attest.BindingRetired, attest.VoidedByRestore:
		return checkObjections
	}
	return checkAuthorization
}

// reconciled takes in a probe's history of a branch, which broke a rule if err is set.
func (a *auditor) reconciled(s *replay.Step, err error) {
	if err != nil {
		return
	}
	h := s.History.Body
	if err := a.journal.Stands(s.History.By.Envelope(), s.Index); err != nil {
		a.except(checkReconciliation, s, attest.Revoked.Errorf("the history of %s was listed by the rules, but %v", h.Base, err))
	}
	for _, b := range s.Bypasses {
		a.except(checkReconciliation, s, b.Err(h.Repo, h.Base))
		a.tally.bypassed[h.Tool] = true
	}
	a.tally.bypasses += int64(len(s.Bypasses))
	// A first history only marks where the next begins.
	if h.Since != "" {
		a.tally.reconciled, a.compared[checkReconciliation] = true, true
	}
}
