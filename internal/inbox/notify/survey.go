package notify

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/client"
	"github.com/countersign/countersign/internal/client/ceremony"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/inbox/brief"
)

// survey returns every notice that is true now, sent or not.
func (n *Notifier) survey(ctx context.Context) ([]*Notice, error) {
	local := n.Authority.Watch()
	roster, err := local.Roster(ctx)
	if err != nil {
		return nil, err
	}
	published, err := ceremony.New(n.Root, roster)
	if err != nil {
		return nil, err
	}
	notices := certificates(published.Relied(), roster.Time)
	pending, err := local.Pending(ctx)
	if err != nil {
		return nil, err
	}
	spent, err := local.Recent(ctx, 0)
	if err != nil {
		return nil, err
	}
	reviews, err := n.Client.Reviews(ctx, append(pending, spent...))
	if err != nil {
		return nil, err
	}
	for _, r := range reviews {
		lapsing, err := n.lapsing(ctx, r, roster.Time)
		if err != nil {
			return nil, err
		}
		notices = append(append(notices, state(r)...), lapsing...)
	}
	return notices, nil
}

// notice is about an action, which some binding reaches: so the policy names its tool.
func notice(r *client.Review, event, about, text string, expires format.Time) *Notice {
	id := r.Action.ID()
	n := &Notice{
		Event: event, Action: id, Approvers: r.Status.Approvers, Expires: expires, about: id.Hex() + about,
		Message: fmt.Sprintf("%s by %s (%s) %s.", r.Action.Body.Tool, r.Action.By.Principal, id.Short(), text),
	}
	if warning := brief.BreakGlass(r); warning != "" {
		n.Message += " Break-glass. " + warning
	}
	return n
}

func state(r *client.Review) []*Notice {
	s := r.Status
	switch {
	case s.Landed():
		return []*Notice{notice(r, Landed, "", "has landed, although "+brief.Releasers(s.Release)+" had released it", 0)}
	case s.Freed():
		return []*Notice{notice(r, Released, "", "was released by "+brief.Releasers(s.Release), 0)}
	case s.State == format.Unresolved && s.Release != nil:
		text := "is unresolved, and its release, signed by " + brief.Releasers(s.Release) + ", is not yet complete"
		return []*Notice{notice(r, Unresolved, fmt.Sprint("/release/", len(s.Release.By)), text, 0)}
	case s.State == format.Unresolved:
		return []*Notice{notice(r, Unresolved, "", "is unresolved: the write is not confirmed, and may or may not have landed", 0)}
	case s.Setback != nil && !s.Setback.Cause.Waiting: // its message may quote a field
		reason := string(s.Setback.Cause.Reason)
		return []*Notice{notice(r, Stalled, "/"+reason, "is approved, but its gateway turned it back ("+reason+")", 0)}
	case s.State != api.Waiting || s.Obstacle.Reason == attest.EvidenceMissing:
		return nil
	case s.Obstacle.Reason == attest.ActionEscalated:
		return []*Notice{notice(r, Escalated, "", "was escalated to "+r.Bindings[0].Body.Gate.Escalation, 0)}
	}
	// It is news again each time that an approval lapses.
	lapsed := slices.DeleteFunc(slices.Clone(s.Decisions), func(d api.Decision) bool {
		return d.Lapsed == nil || d.Verdict != format.Admit || d.Standing.Actor != ""
	})
	text := "waits for a decision"
	if len(s.Approvers) > 0 {
		text += " from " + strings.Join(s.Approvers, ", ")
	}
	return []*Notice{notice(r, Pending, fmt.Sprint("/", len(lapsed)), text, 0)}
}

// ending reports whether something is in the last quarter of its life. A home
// that holds the root has renewed a certificate by then.
func ending(now, notBefore, notAfter format.Time) bool {
	return now < notAfter && notAfter-now <= (notAfter-notBefore)/4
}

// lapsing warns, in their last hour, of an action and of approvals that have not been used.
func (n *Notifier) lapsing(ctx context.Context, r *client.Review, now format.Time) (notices []*Notice, _ error) {
	if r.Status.State != api.Waiting && r.Status.State != api.Ready {
		return nil, nil
	}
	soon := now.Add(time.Hour)
	if end := r.Action.By.NotAfter; end <= soon && ending(now, r.Action.Body.Time, end) {
		notices = append(notices, notice(r, Expiring, "", "has not run, and expires at "+end.String(), end))
	}
	for _, d := range r.Status.Decisions {
		if d.Verdict != format.Admit || d.Lapsed != nil || d.NotAfter > soon || d.Approver == api.Doctrine {
			continue
		}
		e, err := n.Client.Resolve(ctx, string(d.ID), format.KindDecision)
		if err != nil {
			return nil, err
		}
		if body, ok := format.PredicateOf(e).(*format.Decision); ok && ending(now, body.NotBefore, body.NotAfter) {
			text := fmt.Sprintf("has not run, and the approval of %s ends at %s", d.Approver, d.NotAfter)
			notices = append(notices, notice(r, Expiring, "/"+d.ID.Hex(), text, d.NotAfter))
		}
	}
	return notices, nil
}

// certificates warns of each principal whose last certificate is ending.
func certificates(relied []*signed.Certificate, now format.Time) (notices []*Notice) {
	for _, c := range relied {
		if ending(now, c.NotBefore, c.NotAfter) {
			notices = append(notices, &Notice{
				Event: Expiring, Expires: c.NotAfter, about: c.ID().Hex(),
				Message: fmt.Sprintf("The certificate of %s (%s) ends at %s: the root's holders should run countersign key renew.", c.Principal, c.Role, c.NotAfter),
			})
		}
	}
	return notices
}
