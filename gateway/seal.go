package gateway

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/chain"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/transport/directory"
)

// sealTimeout bounds the account of a write, which goes on after its caller has left.
const sealTimeout = 2 * time.Minute

// Seal has the probe look at the target, and enters the account of a claimed
// action in the log. Only whoever made the claim may say that the write was
// rejected or not sent. It never writes to the target. If it fails, the result
// is kept for [Gateway.Recover].
func (g *Gateway) Seal(ctx context.Context, action attest.ID, result Result) (*Report, error) {
	room, err := g.answers.reserve(action)
	if err != nil {
		return g.seal(ctx, action, result, nil) // the log is the only place left for it
	}
	defer room.close()
	return g.keepAndSeal(ctx, room, action, result, nil)
}

func (g *Gateway) keepAndSeal(ctx context.Context, room *slot, action attest.ID, result Result, a *account) (*Report, error) {
	room.keep(result)
	report, err := g.seal(ctx, action, result, a)
	room.owed = room.owed && owed(result, report, err)
	return report, err
}

// seal asks the authority for the account, unless it is given.
func (g *Gateway) seal(ctx context.Context, action attest.ID, result Result, a *account) (report *Report, err error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), sealTimeout)
	defer cancel()
	for range 3 { // recovery may be sealing the same claim
		if a == nil {
			if a, err = g.inquire(ctx, action); err != nil {
				return nil, err
			}
		}
		if report, err = a.give(ctx, result); attest.ReasonOf(err) != attest.Conflict {
			break
		}
		a = nil
	}
	return report, err
}

// An account is a claim of this gateway's, and what has been said of it so far.
type account struct {
	*Gateway
	inquiry *Inquiry
	view    *directory.View
	key     *signed.Key
	claim   *chain.Chain
	last    *chain.Chain // of the latest manifest, or nil
}

// quickWrite is how long after a claim its probe request and its view of the
// journal still serve. It leaves the request time enough for a slow probe.
const quickWrite = time.Minute

// accountOf returns the account of a claim that was just made, or nil if the authority must be asked.
func (g *Gateway) accountOf(t *Ticket) *account {
	c := t.claimed
	if c.Tool.Probe != "" && t.inquiry.Request == "" || g.now() > c.ClaimedAt().Time.Add(quickWrite) {
		return nil
	}
	key, err := t.view.Key(g.config.Key, format.RoleGateway, g.now())
	if err != nil {
		return nil
	}
	return &account{Gateway: g, inquiry: t.inquiry, view: t.view, key: key, claim: c}
}

func (g *Gateway) inquire(ctx context.Context, action attest.ID) (*account, error) {
	inquiry, err := g.config.Authority.Inquire(ctx, action)
	if err != nil {
		return nil, err
	}
	view, key, err := g.directory.Identity(ctx, g.config.Key, format.RoleGateway)
	if err != nil {
		return nil, err
	}
	a := &account{Gateway: g, inquiry: inquiry, view: view, key: key}
	if a.claim, err = chain.OpenClaim(view.Roots(), view.Gather(inquiry.Claim, inquiry.Statements), inquiry.Claim); err != nil {
		return nil, err
	}
	if a.claim.Action.ID() != action {
		return nil, attest.LinkMismatch.Errorf("the authority returned the claim of another action")
	}
	if inquiry.Manifest == "" {
		return a, nil
	}
	if a.last, err = chain.OpenManifest(view.Roots(), view.Gather(inquiry.Manifest, inquiry.Statements), inquiry.Manifest); err != nil {
		return nil, err
	}
	if a.last.Claim.ID() != a.claim.Claim.ID() {
		return nil, attest.LinkMismatch.Errorf("the authority returned the manifest of another claim")
	}
	return a, a.last.CheckManifest()
}

// give seals what is now known, if that is more than the last manifest says.
func (a *account) give(ctx context.Context, result Result) (*Report, error) {
	report := newReport(a.claim, result)
	dispatch, reason, place := string(report.Dispatch), result.code(), result.StoppedAt
	if a.last != nil {
		last := a.last.Manifest.Body
		if last.Dispatch != format.DispatchUnknown || last.StoppedAt > 0 {
			dispatch, reason, place = last.Dispatch, attest.Reason(last.Reason), last.StoppedAt
		}
		if a.last.Settled() && last.Dispatch == dispatch && last.StoppedAt == place {
			return report.of(a.last), nil
		}
	}
	a.claim = stoppedAt(a.claim, place)
	c := a.claim
	if c.Tool.Probe != "" && c.Outcome(dispatch) == format.Unresolved {
		if observed, err := a.observe(ctx, a.view, a.inquiry); err != nil {
			report.Message, report.unheard = cmp.Or(report.Message, "the probe did not answer: "+err.Error()), true
		} else {
			c = stoppedAt(observed, place)
		}
	}
	if reason == attest.EffectCredited {
		reason = "" // whether that still holds is for the authority to say again
	}
	err := a.enter(ctx, c, dispatch, reason, report)
	if attest.ReasonOf(err) == attest.EffectCredited {
		// What the probe saw is no evidence about this write, so the account leaves it out.
		report.Message = err.Error()
		err = a.enter(ctx, a.claim, dispatch, attest.EffectCredited, report)
	}
	if err != nil {
		return nil, err
	}
	return report, nil
}

// enter seals a manifest of c unless it would add nothing, and has the report say what stands.
func (a *account) enter(ctx context.Context, c *chain.Chain, dispatch string, reason attest.Reason, report *Report) error {
	m := c.NewManifest(a.key.Certificate.Certificate, dispatch, a.config.Separation)
	m.Signer, m.Supersedes, m.Limitations, m.Reason = a.key.ID(), a.inquiry.Manifest, limitations(c), string(reason)
	if !a.adds(c, m) {
		if report.of(a.last); c.Observation != nil && m.Outcome == report.Outcome {
			report.Seen = c.Seen()
		}
		return nil
	}
	manifest, err := signed.Sign(m, a.key)
	if err != nil {
		return err
	}
	if err := a.config.Authority.Seal(ctx, attest.NewSet(append(c.Account().Statements, manifest)...)); err != nil {
		return err
	}
	report.Manifest, report.Outcome, report.Dispatch, report.Seen = manifest.ID(), m.Outcome, Dispatch(dispatch), c.Seen()
	return nil
}

// adds reports whether a manifest of c says more than the last, and takes nothing back.
func (a *account) adds(c *chain.Chain, m *format.Manifest) bool {
	if a.last == nil {
		return true
	}
	last := a.last.Manifest.Body
	switch {
	case last.Outcome == format.Confirmed || last.Outcome == format.Failed:
		return m.Outcome == last.Outcome
	case m.Outcome != last.Outcome || m.Dispatch != last.Dispatch || m.StoppedAt != last.StoppedAt:
		return true
	case c.Observation != nil:
		return a.inquiry.Wanted || a.last.Observation == nil || !slices.Equal(c.Files(m.Dispatch), a.last.Files(m.Dispatch))
	}
	return m.Reason == string(attest.EffectCredited) && (a.inquiry.Wanted || m.Reason != last.Reason)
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
		"state_not_cause": c.Observation != nil && !c.Tool.Merges(), // a merge's commits hold its nonce

		format.NoCompareAndSwap: c.Tool.Target.Kind == format.ImageKind,
	} {
		if applies {
			codes = append(codes, code)
		}
	}
	slices.Sort(codes)
	return codes
}
