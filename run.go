package countersign

import (
	"context"
	"errors"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/gateway"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/client"
	"github.com/countersign/countersign/internal/core/rules"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home"
	"github.com/countersign/countersign/internal/inbox/brief"
	"github.com/countersign/countersign/internal/text/visible"
)

// Who makes a write.
const (
	// ByGateway is a gateway, which holds the credential and leaves the evidence.
	ByGateway = "gateway"
	// ByHost is the actor's own host. The log shows that the call was admitted, and
	// nothing but the actor's word shows what was done.
	ByHost = "host"
)

// A Result is what came of a call.
type Result struct {
	Action
	By string `json:"by"` // [ByGateway] or [ByHost]
	// Outcome is empty until the action is spent. It is "confirmed" only if a
	// probe saw the effect. A target's own yes is "unobserved", and the host's is
	// "succeeded". The others are "failed" and "unresolved".
	Outcome string `json:"outcome,omitempty"`
	// Repeated says that the call had run before, and that nothing ran now.
	Repeated bool `json:"repeated,omitzero"`
	// Reply is the target's, or the guarded function's. It enters no evidence.
	Reply []byte `json:"-"`
	// Report is all that the gateway said, if one ran the call.
	Report *gateway.Report `json:"-"`
}

// with completes a result from a gateway's report.
func (r *Result) with(report *gateway.Report) (*Result, error) {
	r.Report, r.Outcome, r.Reply = report, report.Outcome, report.Reply
	err := report.Err()
	if err != nil {
		r.Reason, r.Message = attest.ReasonOf(err), err.Error()
	}
	return r, err
}

// Run has a gateway take an approved action: it claims it, writes once, and has
// the probe look. If the write was made and the error is not nil, that is an
// [ErrUnconfirmed], and the result comes with it.
//
// With a time to wait, it waits for the approvals, and then for an outcome that
// is final or released. It outlasts a restart of the services, and never writes
// twice. That time does not cut short a write that is under way.
func (c *Client) Run(ctx context.Context, id string, wait time.Duration) (_ *Result, err error) {
	defer classify(&err)
	p, patience := &pursuit{Client: c, id: id, patient: wait > 0, interval: time.Second}, c.patience(wait)
	for {
		report, err := p.step(ctx)
		if why := p.unfinished(report, err); why != nil && patience.Again(ctx, why) {
			continue
		}
		if err != nil {
			return nil, err
		}
		state := report.Outcome
		if report.Manifest == "" {
			state = api.Counted
		}
		return (&Result{Action: Action{ID: string(report.Action), State: state, Condition: state}, By: ByGateway}).with(report)
	}
}

// A pursuit follows one action from its gate to its outcome. It asks for a run
// only while the action is unspent, and after that only ever for a look.
type pursuit struct {
	*Client
	id      string
	patient bool
	begun   bool            // the action has been seen without an outcome
	last    *gateway.Report // the gateway's latest
	// Each look reads the target, so they grow rarer than the other steps.
	nextLook time.Time
	interval time.Duration
}

// unfinished returns why another step might come to more, or nil.
func (p *pursuit) unfinished(report *gateway.Report, err error) error {
	switch {
	case err == nil && report.Outcome == format.Unresolved && !report.Released:
		return report.Err()
	case passing(err), errors.Is(err, errUnsealed):
		return err
	case attest.ReasonOf(err) == attest.ActionSpent && p.begun:
		return errUnsealed // another caller's run came first
	}
	return nil
}

var errUnsealed = attest.OutcomeUnresolved.Errorf("the gateway has claimed the action, and has not said what happened")

func (p *pursuit) step(ctx context.Context) (*gateway.Report, error) {
	session, action, err := p.find(ctx, p.id)
	if err != nil {
		return nil, err
	}
	p.id = string(action)
	review, err := session.Review(ctx, action)
	if err != nil {
		return nil, err
	}
	s := review.Status
	p.begun = p.begun || !s.Spent() || s.Unsettled()
	switch {
	case !p.patient:
		return p.runOnce(ctx, session, review)
	case !p.begun:
		return nil, rules.Action{Spent: true, Counted: s.State == api.Counted}.Unspent()
	case s.State == api.Waiting:
		return nil, s.Obstacle
	case !s.Spent():
		p.last, err = p.runOnce(ctx, session, review)
		if s.State == api.Refused && attest.ReasonOf(err) == attest.Unavailable {
			return nil, s.Obstacle // no gateway is worth waiting for
		}
		return p.last, err
	case s.Unsettled() && !time.Now().Before(p.nextLook):
		p.nextLook, p.interval = time.Now().Add(p.interval), min(2*p.interval, time.Minute)
		// A gateway that is down settles its claims when it is back.
		if report, _ := session.Look(ctx, review); report != nil {
			p.last = report
			return report, nil
		}
	case s.Freed():
		p.options.Log("The action was released by " + visible.Line(brief.Release(s.Release)) + ".")
	}
	return recorded(review, p.last)
}

func errNoGateway(tool string) error {
	return attest.GrantAudience.Errorf("no gateway runs %s: the agent's own host does, under `countersign hook` or `countersign guard`, when the agent makes the call again", tool)
}

func (c *Client) runOnce(ctx context.Context, s *home.Session, review *client.Review) (*gateway.Report, error) {
	if review.Status.State == api.Ready && review.Tool().Gateway == "" {
		return nil, errNoGateway(review.Action.Body.Tool)
	}
	g, err := s.Gateway(ctx, review.Tool().Gateway)
	if err != nil {
		return nil, review.Status.ObstacleOr(err)
	}
	if warning := brief.BreakGlass(review); warning != "" {
		c.options.Log("Warning: Break-glass. " + warning)
	}
	return g.Run(ctx, review.Action.ID())
}

// recorded returns what the authority holds of a spent action, or the gateway's
// last report if that is of the same manifest, since it also has the target's message.
func recorded(review *client.Review, last *gateway.Report) (*gateway.Report, error) {
	s, report := review.Status, review.Report()
	switch {
	case s.State == api.Claimed:
		return nil, errUnsealed
	case report == nil:
		return nil, attest.OutcomeUnobserved.Errorf("%s", brief.Situation(review))
	case !s.Freed() && last != nil && last.Manifest == report.Manifest:
		return last, nil
	}
	return report, nil
}
