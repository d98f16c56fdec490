package cli

import (
	"errors"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/gateway"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/client"
	"github.com/countersign/countersign/internal/core/rules"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/inbox/brief"
	"github.com/countersign/countersign/internal/text/visible"
)

// A waiter paces the tries of a command that was told to wait. A nil one gives up at once.
type waiter struct {
	*app
	deadline time.Time // zero for none
	pause    time.Duration
	said     string
}

func (a *app) waiter(o runOptions) *waiter {
	if !o.wait {
		return nil
	}
	w := &waiter{app: a, pause: 100 * time.Millisecond}
	if o.timeout > 0 {
		w.deadline = time.Now().Add(o.timeout)
	}
	return w
}

// again says why it waits and pauses, or reports that the time is up.
func (w *waiter) again(why error) bool {
	if w == nil {
		return false
	}
	pause := w.pause
	if !w.deadline.IsZero() {
		pause = min(pause, time.Until(w.deadline))
	}
	if pause <= 0 {
		return false
	}
	if why.Error() != w.said {
		w.said = why.Error()
		w.Say("Waiting: %s.", visible.Line(w.said))
	}
	w.pause = min(2*w.pause, 2*time.Second)
	select {
	case <-time.After(pause):
		return true
	case <-w.ctx.Done():
		return false
	}
}

// A pursuit follows one action from its gate to its outcome. It asks for a run
// only while the action is unspent, and after that only ever for a look.
type pursuit struct {
	*app
	session *session
	action  attest.ID
	begun   bool            // the action has been seen without an outcome
	last    *gateway.Report // the gateway's latest

	// Each look reads the target, so they grow rarer than the other steps.
	nextLook time.Time
	interval time.Duration
}

// pursue returns an action's report once that is final, or as it is when the time is up.
func (a *app) pursue(s *session, action attest.ID, w *waiter) (*gateway.Report, error) {
	p := &pursuit{app: a, session: s, action: action, interval: time.Second}
	for {
		report, err := p.step()
		why := p.unfinished(report, err)
		if why == nil || !w.again(why) {
			return report, err
		}
	}
}

// unfinished returns why another step might come to more, or nil.
func (p *pursuit) unfinished(report *gateway.Report, err error) error {
	switch reason := attest.ReasonOf(err); {
	case err == nil && report.Outcome == format.Unresolved && !report.Released:
		return report.Err()
	case reason == attest.Unavailable, attest.KindOf(err) == attest.Waiting, errors.Is(err, errUnsealed):
		return err
	case reason == attest.ActionSpent && p.begun:
		return errUnsealed // another caller's run came first
	}
	return nil
}

var errUnsealed = attest.OutcomeUnresolved.Errorf("the gateway has claimed the action, and has not said what happened")

func (p *pursuit) step() (*gateway.Report, error) {
	review, err := p.session.Review(p.ctx, p.action)
	if err != nil {
		return nil, err
	}
	s := review.Status
	p.begun = p.begun || !s.Spent() || s.Unsettled()
	switch {
	case !p.begun:
		return nil, rules.Action{Spent: true, Counted: s.State == api.Counted}.Unspent()
	case s.State == api.Waiting:
		return nil, s.Obstacle
	case !s.Spent():
		p.last, err = p.runOnce(p.session, review)
		if s.State == api.Refused && attest.ReasonOf(err) == attest.Unavailable {
			return nil, s.Obstacle // no gateway is worth waiting for
		}
		return p.last, err
	case s.Unsettled() && !time.Now().Before(p.nextLook):
		p.nextLook, p.interval = time.Now().Add(p.interval), min(2*p.interval, time.Minute)
		// A gateway that is down settles its claims when it is back.
		if report, _ := p.look(p.session, review); report != nil {
			p.last = report
			return report, nil
		}
	}
	return p.recorded(review)
}

// recorded returns what the authority holds of a spent action.
func (p *pursuit) recorded(review *client.Review) (*gateway.Report, error) {
	s, report := review.Status, review.Report()
	switch {
	case s.State == api.Claimed:
		return nil, errUnsealed
	case report == nil:
		return nil, attest.OutcomeUnobserved.Errorf("%s", brief.Situation(review))
	case s.Freed():
		p.Say("The action was released by %s.", visible.Line(brief.Release(s.Release)))
	case p.last != nil && p.last.Manifest == report.Manifest:
		return p.last, nil // it also has the target's message
	}
	return report, nil
}
