package api

import (
	"context"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
)

// History is the part of an [Authority] that finds things. Each answer holds
// only what the caller may read.
type History interface {
	// Actions returns a page of actions, without their arguments.
	Actions(ctx context.Context, q *Query) (*Listing, error)
	// Tally counts the actions that have not run, and those whose outcome is open.
	Tally(ctx context.Context, f *Filter) (*Tally, error)
	// Standing lists the standing decisions that have not run out, and those that
	// did in the last month, newest first. One that admits nothing more has Lapsed set.
	Standing(ctx context.Context) ([]Decision, error)
	// Works returns a page of the work items, by id.
	Works(ctx context.Context, p *Page) (*Works, error)
}

// The conditions that say more than an action's state. Any other action's condition is its state.
const (
	// Stalled is approved, but its gateway turned it back: see [Status.Setback].
	Stalled = "stalled"
	// Stranded needs more approvers than there now are.
	Stranded = "stranded"
	// Overtaken lost its effect to another action.
	Overtaken = "overtaken"
	// Revoked was revoked itself, or its actor's certificate was.
	Revoked = "revoked"
	// Stopped belongs to work that was stopped.
	Stopped = "stopped"
	// Expired outlived its actor's certificate.
	Expired = "expired"
	// Blocked is kept from running by a rule, and not by anyone's decision.
	Blocked = "blocked"
)

// Conditions lists every [Status.Condition].
var Conditions = []string{
	Waiting, Ready, Stalled, Stranded, Refused, Overtaken, Revoked, Stopped, Expired, Blocked,
	Claimed, Counted, format.Confirmed, format.Failed, format.Unobserved, format.Unresolved, Released,
}

// PendingConditions are those of the actions that [Authority.Pending] lists.
var PendingConditions = []string{Waiting, Ready, Stalled, Stranded}

// A Setback is a gateway's word on why it did not claim an action that had a grant.
// It spends nothing and stops nothing: a later run tries again.
type Setback struct {
	Gateway string        `json:"gateway"`
	Time    format.Time   `json:"time"`
	Cause   *attest.Error `json:"cause"`
}

// A Filter picks the actions that meet every part of it that is set.
type Filter struct {
	// Since and Until bound [Status.Time]. Until is the first time that is left out.
	Since format.Time `json:"since,omitzero"`
	Until format.Time `json:"until,omitzero"`
	Actor string      `json:"actor,omitempty"`
	// Approver has decided on the action, or made a standing decision that it rests on.
	Approver string `json:"approver,omitempty"`
	// Awaits is someone whose decision the action waits for.
	Awaits string            `json:"awaits,omitempty"`
	Tool   string            `json:"tool,omitempty"`
	Work   string            `json:"work,omitempty"`
	Fields map[string]string `json:"fields,omitempty"`
	// Conditions holds some of [Conditions], of which the action has one.
	Conditions []string `json:"conditions,omitempty"`
	// Text is words, each of which is somewhere in the action's id, tool, actor,
	// work or fields, or in a decision's approver or reason, in any case.
	Text string `json:"text,omitempty"`
	// Under is a decision that the action was claimed or counted under.
	Under attest.ID `json:"under,omitempty"`
}

// A Query asks for a page of actions: of all of them, newest first, unless Pending is set.
type Query struct {
	Filter
	// Pending lists, oldest first, those that may yet run: by default, those with [PendingConditions].
	Pending bool `json:"pending,omitzero"`
	// After is the [Listing.Next] of the page before.
	After string `json:"after,omitempty"`
	// Limit is the most that the page may hold. It is at most, and by default, 200.
	Limit int `json:"limit,omitzero"`
}

// A Listing is a page of actions. One request looks at only so many, so a page
// can be short, or even empty, although the list goes on.
type Listing struct {
	Actions []*Status `json:"actions"`
	Next    string    `json:"next,omitempty"` // absent at the end of the list
}

// Search asks for pages until it has q.Limit actions, or all if that is 0. It
// makes at most so many requests, unless that is 0.
func Search(ctx context.Context, h History, q Query, requests int) (*Listing, error) {
	found, wanted := new(Listing), q.Limit
	for made := 1; ; made++ {
		page, err := h.Actions(ctx, &q)
		if err != nil {
			return nil, err
		}
		if page.Next != "" && page.Next == q.After {
			return nil, attest.Unavailable.Errorf("the authority sent the same page twice")
		}
		found.Actions, found.Next = append(found.Actions, page.Actions...), page.Next
		if page.Next == "" || made == requests || wanted > 0 && len(found.Actions) >= wanted {
			return found, nil
		}
		q.After, q.Limit = page.Next, max(0, wanted-len(found.Actions))
	}
}

// A Tally counts actions.
type Tally struct {
	Conditions map[string]int64 `json:"conditions"`
	// Yours is how many wait for the caller's decision.
	Yours int64 `json:"yours"`
	// Partial is set if there were too many to look at, so that each count is a least.
	Partial bool `json:"partial,omitzero"`
	// Unattainable are the gates that any action would be stranded at, whatever the filter.
	Unattainable []Unattainable `json:"unattainable"`
}

// Unattainable is a binding whose current approvers are too few for its gate.
type Unattainable struct {
	Binding string `json:"binding"`
	Owner   string `json:"owner"`
	Lacks   string `json:"lacks"` // if they all approved
}

// Works is a page of work items. They come without their bindings.
type Works struct {
	Items []Work `json:"items"`
	Next  string `json:"next,omitempty"` // the next page's [Page.After]
}
