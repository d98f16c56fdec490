package countersign

import (
	"context"
	"maps"
	"slices"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/client"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/inbox/brief"
)

// Pending lists the actions that may yet run and that the home may read, oldest first.
func (c *Client) Pending(ctx context.Context) (actions []*Action, err error) {
	defer classify(&err)
	s, err := c.reader(ctx)
	if err != nil {
		return nil, err
	}
	statuses, err := s.Authority.Pending(ctx)
	for _, status := range statuses {
		actions = append(actions, actionOf(status))
	}
	return actions, err
}

// A Review is an action as an approver must see it. Its tool, actor, fields and
// arguments have been checked against the actor's signature.
type Review struct {
	Action
	Tool, Actor string
	Fields      map[string]string
	Arguments   []byte // JSON
	// Text is all that `countersign approve` shows, warnings included. It is safe to print.
	Text string

	review  *client.Review
	binding *signed.Binding
}

// Review fetches an action that the home's approver can still decide on.
func (c *Client) Review(ctx context.Context, id string) (_ *Review, err error) {
	defer classify(&err)
	s, err := c.session(ctx, format.RoleApprover)
	if err != nil {
		return nil, err
	}
	action, err := s.ActionID(ctx, id)
	if err != nil {
		return nil, err
	}
	r, err := s.Review(ctx, action)
	if err != nil {
		return nil, err
	}
	binding, err := r.Binding("")
	if err != nil {
		return nil, err
	}
	return &Review{
		Action: *actionOf(r.Status), Tool: r.Action.Body.Tool, Actor: r.Action.By.Principal, Fields: maps.Clone(r.Action.Body.Fields),
		Arguments: slices.Clone(r.Arguments), Text: brief.Of(r, binding).Text(false), review: r, binding: binding,
	}, nil
}

// Approve signs that exactly the reviewed action may happen, once, within a day
// or the binding's limit. It overrides no refusal or limit that the review did
// not show. The reason enters the evidence.
func (c *Client) Approve(ctx context.Context, r *Review, reason string) (*Action, error) {
	return c.decide(ctx, r, client.Terms{Verdict: format.Admit, Reason: reason})
}

// Refuse signs that the reviewed action must not happen, which ends it.
func (c *Client) Refuse(ctx context.Context, r *Review, reason string) (*Action, error) {
	return c.decide(ctx, r, client.Terms{Verdict: format.Refuse, Reason: reason})
}

func (c *Client) decide(ctx context.Context, r *Review, terms client.Terms) (_ *Action, err error) {
	defer classify(&err)
	if r == nil || r.review == nil {
		return nil, attest.BadInput.Errorf("a decision takes a review that Client.Review returned")
	}
	s, err := c.session(ctx, format.RoleApprover)
	if err != nil {
		return nil, err
	}
	decision, err := r.review.Decision(r.binding, s.Key.Certificate, terms, c.options.Now())
	if err != nil {
		return nil, err
	}
	if _, err := s.Submit(ctx, decision, s.Key); err != nil {
		return nil, err
	}
	status, err := s.Authority.Status(ctx, decision.Action)
	if err != nil {
		return nil, err
	}
	return actionOf(status), nil
}
