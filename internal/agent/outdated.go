package agent

import (
	"context"
	"slices"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/client"
	"github.com/countersign/countersign/internal/core/gate"
	"github.com/countersign/countersign/internal/format"
)

// A call says "merge this branch", and its action "merge this commit onto that
// one". This file finds out when the two have come apart.

// outdates reports whether an error means that the target has moved on from what an action fixed.
func (a *Agent) outdates(tool format.Tool, err error) bool {
	return slices.Contains(a.Kinds.Named(tool.Target.Kind).Outdated, attest.ReasonOf(err))
}

// outdated reports whether a call no longer asks for its action. Whatever it
// cannot find out leaves the action in place.
func (a *Agent) outdated(ctx context.Context, n *note, status *api.Status, p client.Planner) bool {
	tool, err := a.Tool(ctx, n.call.Tool)
	if err != nil || a.Kinds.Named(tool.Target.Kind).Outdated == nil {
		return false
	}
	switch {
	case status.State == api.Ready:
		return status.Setback != nil && a.outdates(tool, status.Setback.Cause)
	case status.State == api.Waiting:
		return a.unrunnable(ctx, tool, n.Action, p)
	case status.State == api.Refused, status.State == format.Confirmed && n.Until != 0:
		return a.asksForAnother(ctx, tool, n, p)
	}
	return false
}

// unrunnable reports whether an action that waits could not run even if it were approved.
func (a *Agent) unrunnable(ctx context.Context, tool format.Tool, action attest.ID, p client.Planner) bool {
	r, err := a.Review(ctx, action)
	if err != nil || len(r.Bindings) == 0 {
		return false
	}
	_, err = p.Plan(ctx, &api.PlanRequest{Binding: r.Bindings[0].ID(), Tool: r.Action.Body.Tool, Arguments: r.Arguments, Nonce: r.Action.Body.Nonce})
	if !a.outdates(tool, err) {
		return false
	}
	// What moved the target may be this very action, which someone else has just run.
	status, err := a.Authority.Status(ctx, action)
	return err == nil && status.State == api.Waiting
}

// asksForAnother reports whether a call now comes to another thing than the one
// that was refused or done. A new commit is another thing, and a new base is not.
func (a *Agent) asksForAnother(ctx context.Context, tool format.Tool, n *note, p client.Planner) bool {
	r, err := a.Review(ctx, n.Action)
	if err != nil {
		return false
	}
	d, err := a.Draft(ctx, a.Key, p, client.Request{Tool: n.call.Tool, Work: a.Work, Arguments: n.call.Arguments})
	return err == nil && gate.Subject(tool, d.Action) != gate.Subject(tool, r.Action.Body)
}
