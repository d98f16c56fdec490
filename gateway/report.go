package gateway

import (
	"fmt"
	"slices"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/chain"
	"github.com/countersign/countersign/internal/format"
)

// A Report is what came of an action.
type Report struct {
	Action   attest.ID `json:"action"`
	Dispatch Dispatch  `json:"dispatch"`
	Outcome  string    `json:"outcome"` // confirmed, failed, unresolved or unobserved
	Enforced bool      `json:"enforced"`
	// Seen says how what the probe saw differs from the effect, if it looked.
	Seen string `json:"seen,omitempty"`
	// Released is set by [Gateway.Recover] for a claim that people had closed.
	// If it is confirmed, the write has landed after all.
	Released bool `json:"released,omitzero"`
	// Manifest is empty for a call that is only counted, which leaves no packet.
	Manifest attest.ID `json:"manifest,omitempty"`
	// Reason, Message and Reply are the target's; Message may also say why the
	// probe did not answer.
	Reason  attest.Reason `json:"reason,omitempty"`
	Message string        `json:"message,omitempty"`
	Reply   []byte        `json:"reply,omitempty"`

	unheard bool // the probe was asked, and did not answer
}

// Err returns nil if the gate was enforced, and the effect was confirmed or,
// for a tool with no probe, acknowledged.
func (r *Report) Err() error {
	err := chain.Finding{Outcome: r.Outcome, Dispatch: string(r.Dispatch), Seen: r.Seen}.Err()
	switch {
	case err == nil || r.Outcome == format.Unobserved && r.Dispatch == Acknowledged:
		if !r.Enforced {
			return attest.NotEnforced.Errorf("it ran under a binding in shadow, so its gate was not enforced")
		}
		return nil
	case r.Message != "":
		return fmt.Errorf("%w: %s", err, r.Message)
	}
	return err
}

// newReport reports a result on the target's word alone.
func newReport(c *chain.Chain, result Result) *Report {
	r := &Report{
		Action: c.Action.ID(), Dispatch: result.dispatch(), Outcome: format.Unobserved, Enforced: c.Enforced() == nil,
		Reason: result.Reason, Message: result.Message, Reply: result.Reply,
	}
	if r.Dispatch == Rejected || r.Dispatch == NotSent || result.StoppedAt > 0 {
		c = stoppedAt(c, result.StoppedAt)
		r.Outcome = c.Outcome(string(r.Dispatch)) // where there is a probe, a rejection alone is no failure
	}
	return r
}

// stoppedAt returns c for an account in which its set stopped at a place.
func stoppedAt(c *chain.Chain, place int64) *chain.Chain {
	stopped := *c
	stopped.StoppedAt = place
	return &stopped
}

// of sets the report to what a manifest says.
func (r *Report) of(sealed *chain.Chain) *Report {
	f := sealed.Finding()
	r.Manifest, r.Outcome, r.Dispatch, r.Seen = sealed.Manifest.ID(), f.Outcome, Dispatch(f.Dispatch), f.Seen
	return r
}

func (r Result) dispatch() Dispatch {
	if slices.Contains([]Dispatch{Acknowledged, Rejected, NotSent}, r.Dispatch) {
		return r.Dispatch
	}
	return DispatchUnknown
}

// code returns the reason, if it is fit for a manifest.
func (r Result) code() attest.Reason {
	if !format.IsName(string(r.Reason)) {
		return ""
	}
	return r.Reason
}
