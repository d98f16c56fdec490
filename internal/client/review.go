package client

import (
	"cmp"
	"context"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/core/gate"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/transport/directory"
)

// A Review is an action as an approver must see it.
type Review struct {
	Status   *api.Status
	Action   *signed.Action
	Bindings []*signed.Binding // none if nothing reaches the action any more
	// Arguments are the ones that the action commits to, or nil if the caller
	// may not read them.
	Arguments []byte

	view *directory.View
}

// Review fetches an action, and checks it and its arguments.
func (c *Client) Review(ctx context.Context, id attest.ID) (*Review, error) {
	status, err := c.Authority.Status(ctx, id)
	if err != nil {
		return nil, err
	}
	view, err := c.Directory.Sync(ctx)
	if err != nil {
		return nil, err
	}
	return review(view, id, status)
}

// Pending returns the actions that wait or are ready, without their arguments.
func (c *Client) Pending(ctx context.Context) ([]*Review, error) {
	statuses, err := c.Authority.Pending(ctx)
	if err != nil {
		return nil, err
	}
	return c.Reviews(ctx, statuses)
}

func review(view *directory.View, id attest.ID, status *api.Status) (_ *Review, err error) {
	r := &Review{Status: status, view: view}
	if r.Action, err = signed.Open[format.Action](view.Roots(), view.Gather(id, status.Statements), id); err != nil {
		return nil, err
	}
	for _, id := range status.Bindings {
		b, err := signed.Open[format.Binding](view.Roots(), view.Gather(id, status.Statements), id)
		if err != nil {
			return nil, err
		}
		r.Bindings = append(r.Bindings, b)
	}
	if status.Arguments == nil {
		return r, nil
	}
	if r.Arguments = status.Arguments.Data; len(r.Bindings) > 0 {
		return r, gate.CheckArguments(r.Tool(), r.Action.Body, *status.Arguments)
	}
	return r, gate.CheckCommitment(r.Action.Body, *status.Arguments)
}

// Tool returns the action's tool, as its first binding defines it.
func (r *Review) Tool() format.Tool {
	if len(r.Bindings) == 0 {
		return format.Tool{}
	}
	return r.Bindings[0].Body.Tools[r.Action.Body.Tool]
}

// ReadableBy reports whether someone is entitled to see the action.
func (r *Review) ReadableBy(c *format.Certificate) bool {
	var bindings []*format.Binding
	for _, b := range r.Bindings {
		bindings = append(bindings, b.Body)
	}
	return gate.ReadsAction(c, r.Action.By.Principal, r.Action.Body.Tool, bindings)
}

// Binding returns the binding to decide under: the one with this name, or with
// none the first that is not break-glass, which must be asked for.
func (r *Review) Binding(name string) (*signed.Binding, error) {
	if err := r.undecided(); err != nil {
		return nil, err
	}
	return PickBinding(r.Bindings, name)
}

// PickBinding is [Review.Binding] for any list.
func PickBinding(bindings []*signed.Binding, name string) (*signed.Binding, error) {
	var names []string
	for _, b := range bindings {
		if b.Body.Name == name || name == "" && !b.Body.BreakGlass {
			return b, nil
		}
		names = append(names, b.Body.Name)
	}
	return nil, attest.BadInput.Errorf("name the binding with --binding: one of %q", names)
}

// DefaultLife is how long a decision lasts if nobody says, and the binding allows.
const DefaultLife = 24 * time.Hour

// Terms are what an approver chooses.
type Terms struct {
	Verdict string
	Reason  string
	Life    time.Duration // by default, DefaultLife for an approval, and no end for anything else
}

// Decision returns an exact decision for an approver to sign.
func (r *Review) Decision(b *signed.Binding, approver *signed.Certificate, t Terms, now time.Time) (*format.Decision, error) {
	if t.Verdict == format.Admit && r.Arguments == nil {
		if err := gate.Eligible(b.Body, approver.Certificate, r.Action.By.Certificate); err != nil {
			return nil, err
		}
		return nil, attest.Forbidden.Errorf("the authority withheld the arguments, and nobody should approve what they cannot read")
	}
	d, err := decision(r.view, b, approver, t, format.At(now))
	if err != nil {
		return nil, err
	}
	d.Action, d.Work, d.Visit = r.Action.ID(), r.Action.Body.Work, r.Status.Visit
	for _, o := range r.Status.Objections {
		d.Despite = append(d.Despite, o.Decision)
	}
	for _, a := range r.Status.Allowances {
		if a.Over && a.Binding == b.ID() && t.Verdict == format.Admit {
			d.Over = append(d.Over, a.Limit.ID())
		}
	}
	for _, e := range r.Status.Evidence {
		d.Evidence = append(d.Evidence, e.Digest)
	}
	return d, nil
}

func decision(view *directory.View, b *signed.Binding, approver *signed.Certificate, t Terms, now format.Time) (*format.Decision, error) {
	life, limit := format.Seconds(cmp.Or(t.Life, DefaultLife)), b.Body.MaxDuration
	switch {
	case life < 1:
		return nil, attest.BadInput.Errorf("a decision must last at least a second")
	case t.Verdict != format.Admit && t.Life == 0:
		life = int64(format.Never - now)
	case t.Verdict != format.Admit:
	case limit > 0 && life > limit && t.Life != 0:
		return nil, attest.DecisionTooLong.Errorf("binding %s lets a decision last at most %v", b.Body.Name, time.Duration(limit)*time.Second)
	case limit > 0:
		life = min(life, limit)
	}
	return &format.Decision{
		Binding: b.ID(), Combination: b.Body.Combination, Verdict: t.Verdict, Reason: t.Reason,
		NotBefore: now, NotAfter: now + format.Time(life), Epoch: view.Epoch(), Nonce: format.Nonce(), Signer: approver.ID(),
	}, nil
}
