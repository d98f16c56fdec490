package client

import (
	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/gateway"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/core/chain"
	"github.com/countersign/countersign/internal/core/rules"
	"github.com/countersign/countersign/internal/format"
)

// Shadow reports whether the binding that admits the action is not enforced.
func (r *Review) Shadow() bool {
	return len(r.Bindings) > 0 && r.Bindings[0].Body.Enforcement == format.Shadow
}

// Finding returns what the action's latest manifest concludes. A release is
// people's word and no observation, so it leaves that as open as it was.
func (r *Review) Finding() chain.Finding {
	s := r.Status
	f := chain.Finding{Outcome: s.State, Dispatch: s.Dispatch, Seen: s.Seen}
	if s.State != api.Released {
		return f
	}
	if f.Outcome = format.Unresolved; r.Tool().Probe == "" {
		f.Outcome = format.Unobserved
	}
	return f
}

// Report returns the action's latest manifest as its gateway would report it,
// or nil if it has none.
func (r *Review) Report() *gateway.Report {
	s, f := r.Status, r.Finding()
	if s.Manifest == "" {
		return nil
	}
	return &gateway.Report{
		Action: s.Action, Manifest: s.Manifest, Dispatch: gateway.Dispatch(f.Dispatch), Outcome: f.Outcome, Seen: f.Seen,
		Enforced: !r.Shadow(), Released: s.Release != nil && s.Release.Done,
	}
}

// Releasable checks that a release could still change anything, so that nobody
// is asked to sign one in vain.
func (r *Review) Releasable() error {
	s := r.Status
	a := rules.Action{ID: s.Action, Spent: s.Spent(), Counted: s.State == api.Counted, Manifest: s.Manifest, Outcome: s.State, Released: s.Freed()}
	if err := a.Releasable(); attest.ReasonOf(err) != attest.OutcomeUnresolved {
		return err
	}
	return nil // a claim with no manifest is for the root to release
}
