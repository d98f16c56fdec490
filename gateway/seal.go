package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/chain"
	"github.com/countersign/countersign/internal/directory"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/signed"
)

// A Report is what came of an action.
type Report struct {
	Action   attest.ID `json:"action"`
	Dispatch Dispatch  `json:"dispatch"`
	Outcome  string    `json:"outcome"` // confirmed, failed, unresolved or unobserved
	Enforced bool      `json:"enforced"`
	// Manifest is empty for a call that is only counted, which leaves no packet.
	Manifest attest.ID `json:"manifest,omitempty"`
	// Reason, Message and Reply are the target's; Message may also say why the
	// probe did not answer.
	Reason  attest.Reason `json:"reason,omitempty"`
	Message string        `json:"message,omitempty"`
	Reply   []byte        `json:"reply,omitempty"`
}

// Err returns nil if the gate was enforced, and the effect was confirmed or,
// for a tool with no probe, acknowledged.
func (r *Report) Err() error {
	err := chain.Finding{Outcome: r.Outcome, Dispatch: string(r.Dispatch)}.Err()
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

func (r Result) dispatch() Dispatch {
	if slices.Contains([]Dispatch{Acknowledged, Rejected, NotSent}, r.Dispatch) {
		return r.Dispatch
	}
	return DispatchUnknown
}

// newReport reports a result that no probe has looked at.
func newReport(c *chain.Chain, result Result) *Report {
	r := &Report{
		Action: c.Action.ID(), Dispatch: result.dispatch(), Outcome: format.Unobserved, Enforced: c.Enforced() == nil,
		Reason: result.Reason, Message: result.Message, Reply: result.Reply,
	}
	if c.Outcome(string(r.Dispatch)) == format.Failed {
		r.Outcome = format.Failed
	}
	return r
}

// sealTimeout bounds the account of a write, which goes on after its caller has left.
const sealTimeout = 2 * time.Minute

// Seal has the probe look at the target, and enters the account of a claimed
// action in the log. Only whoever made the claim may say that the write was
// rejected or not sent. It never writes to the target.
func (g *Gateway) Seal(ctx context.Context, action attest.ID, result Result) (report *Report, err error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), sealTimeout)
	defer cancel()
	for range 3 { // recovery may be sealing the same claim
		if report, err = g.seal(ctx, action, result); attest.ReasonOf(err) != attest.Conflict {
			break
		}
	}
	return report, err
}

func (g *Gateway) seal(ctx context.Context, action attest.ID, result Result) (*Report, error) {
	inquiry, err := g.config.Authority.Inquire(ctx, action)
	if err != nil {
		return nil, err
	}
	view, key, err := g.directory.Identity(ctx, g.config.Key, format.RoleGateway)
	if err != nil {
		return nil, err
	}
	c, err := chain.OpenClaim(view.Roots(), view.Gather(inquiry.Claim, inquiry.Statements), inquiry.Claim)
	if err != nil {
		return nil, err
	}
	if c.Action.ID() != action {
		return nil, attest.LinkMismatch.Errorf("the authority returned the claim of another action")
	}
	report := newReport(c, result)
	last := new(format.Manifest)
	if inquiry.Manifest != "" {
		sealed, err := chain.OpenManifest(view.Roots(), view.Gather(inquiry.Manifest, inquiry.Statements), inquiry.Manifest)
		if err != nil {
			return nil, err
		}
		if err := sealed.CheckManifest(); err != nil || sealed.Claim.ID() != c.Claim.ID() {
			return nil, cmp.Or(err, attest.LinkMismatch.Errorf("the authority returned the manifest of another claim"))
		}
		last = sealed.Manifest.Body
		if last.Outcome != format.Unresolved || last.Dispatch != format.DispatchUnknown {
			report.Dispatch = Dispatch(last.Dispatch)
		}
		if report.Manifest, report.Outcome = inquiry.Manifest, last.Outcome; last.Outcome != format.Unresolved {
			return report, nil
		}
	}
	if c.Outcome(string(report.Dispatch)) == format.Unresolved {
		if observed, err := g.observe(ctx, view, inquiry); err != nil {
			report.Message = cmp.Or(report.Message, "the probe did not answer: "+err.Error())
		} else {
			c = observed
		}
	}
	m := c.NewManifest(key.Certificate.Certificate, string(report.Dispatch), g.config.Separation)
	if m.Outcome == last.Outcome && m.Dispatch == last.Dispatch {
		return report, nil // nothing new to say
	}
	m.Signer, m.Supersedes, m.Limitations = key.ID(), inquiry.Manifest, limitations(c)
	if format.IsName(string(result.Reason)) {
		m.Reason = string(result.Reason)
	}
	manifest, err := signed.Sign(m, key)
	if err != nil {
		return nil, err
	}
	if err := g.config.Authority.Seal(ctx, attest.NewSet(append(c.Account().Statements, manifest)...)); err != nil {
		return nil, err
	}
	report.Manifest, report.Outcome = manifest.ID(), m.Outcome
	return report, nil
}

// observe returns the claim's chain with a new observation.
func (g *Gateway) observe(ctx context.Context, view *directory.View, inquiry *Inquiry) (*chain.Chain, error) {
	if g.config.Prober == nil {
		return nil, errors.New("this gateway is configured with none")
	}
	request := view.Gather(inquiry.Request, inquiry.Statements)
	reply, err := g.config.Prober.Observe(ctx, request)
	if err != nil {
		return nil, err
	}
	id, err := signed.Only(reply, format.KindObservation)
	if err != nil {
		return nil, err
	}
	c, err := chain.OpenObservation(view.Roots(), view.Gather(id, request, reply), id)
	if err != nil {
		return nil, err
	}
	if c.Request.ID() != inquiry.Request || c.Claim.ID() != inquiry.Claim {
		return nil, attest.LinkMismatch.Errorf("it answered another request")
	}
	return c, c.CheckProbe(g.now())
}

// limitations names what a reader might otherwise take the packet to show.
func limitations(c *chain.Chain) []string {
	var codes []string
	for code, applies := range map[string]bool{
		"break_glass":     c.Binding.Body.BreakGlass,
		"not_enforced":    c.Shadow(),
		"no_observation":  c.Observation == nil,
		"observed_once":   c.Observation != nil,
		"state_not_cause": c.Observation != nil && c.Action.Body.Fields["merge_commit"] == "",
	} {
		if applies {
			codes = append(codes, code)
		}
	}
	slices.Sort(codes)
	return codes
}

// Recover settles this gateway's claims that have no final outcome. It only
// ever reads. A claim with no manifest is left to its claimant until it is
// as old as patience.
func (g *Gateway) Recover(ctx context.Context, patience time.Duration) ([]*Report, error) {
	unsettled, err := g.config.Authority.Unsettled(ctx)
	if err != nil {
		return nil, err
	}
	var reports []*Report
	var faults []error
	for _, u := range unsettled {
		if err := ctx.Err(); err != nil {
			return reports, err
		}
		if !u.Sealed && patience > 0 && g.config.Now().Sub(u.ClaimedAt) < patience {
			continue
		}
		if report, err := g.Seal(ctx, u.Action, Result{Dispatch: DispatchUnknown}); err != nil {
			faults = append(faults, fmt.Errorf("action %s: %w", u.Action.Short(), err))
		} else {
			reports = append(reports, report)
		}
	}
	return reports, errors.Join(faults...)
}
