package client

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/core/gate"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/policy"
)

// A Class is the calls that an approver would admit with one standing decision.
type Class struct {
	Work    string // by default, format.Default
	Binding string // may be left out if only one fits
	Actor   string // may be left out if there is only one
	Tool    string // by default, every tool of the binding
	Match   format.Match
	Count   int64 // zero is no limit
	Limits  []format.Limit
	// Example is the action whose private arguments every call must have, if there is one.
	Example *Review
}

// A Scope is a class that has been resolved against the journal.
type Scope struct {
	Class
	Binding *signed.Binding
	Actor   *signed.Certificate
	// Tools are those of the binding that the class lets the actor call.
	Tools []string

	work *Work
}

// Scope finds the actor and the binding that a class means. It refuses a
// class that could admit nothing, since whoever signed it would believe otherwise.
func (c *Client) Scope(ctx context.Context, class Class) (*Scope, error) {
	work, err := c.Work(ctx, class.Work)
	if err != nil {
		return nil, err
	}
	if err := work.Open(work.ID); err != nil {
		return nil, err
	}
	e := &Scope{Class: class, work: work}
	if e.Actor, err = work.Actor(class.Actor); err != nil {
		return nil, err
	}
	if e.Binding, err = work.standingBinding(class, e.Actor); err != nil {
		return nil, err
	}
	e.Work, e.Tools = work.ID, work.toolsFor(e.Binding, class.Tool, e.Actor)
	fields := slices.Sorted(maps.Keys(class.Match))
	for _, l := range class.Limits {
		if err := policy.CheckLimit(l); err != nil {
			return nil, attest.BadInput.Errorf("%v", err)
		}
		if l.Hard {
			return nil, attest.BadInput.Errorf("only a binding's limit can be hard: past a standing decision's, the call waits for the gate")
		}
		fields = append(fields, policy.LimitFields(l)...)
	}
	for _, name := range fields {
		e.Tools = slices.DeleteFunc(e.Tools, func(tool string) bool {
			_, has := e.Binding.Body.Tools[tool].Fields[name]
			return !has
		})
		if len(e.Tools) == 0 {
			return nil, attest.BadInput.Errorf("no tool that this would admit has the field %q, so it would match nothing", name)
		}
	}
	return e, nil
}

// toolsFor returns the tools that b offers an actor: the one named, or else all.
func (w *Work) toolsFor(b *signed.Binding, only string, actor *signed.Certificate) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(b.Body.Tools)), func(tool string) bool {
		return only != "" && tool != only || !offers(w.Published, w.Work, b, actor.Certificate, tool)
	})
}

func (w *Work) standingBinding(class Class, actor *signed.Certificate) (*signed.Binding, error) {
	var names []string
	var found, exact *signed.Binding
	for _, b := range w.Published {
		named := b.Body.Name == class.Binding || class.Binding == "" && !b.Body.BreakGlass
		switch {
		case !named || len(w.toolsFor(b, class.Tool, actor)) == 0:
		case b.Body.Gate.Standing:
			found, names = b, append(names, b.Body.Name)
		default:
			exact = b
		}
	}
	switch {
	case len(names) == 1:
		return found, nil
	case len(names) > 1:
		return nil, attest.BadInput.Errorf("name the binding with --binding: one of %q", names)
	case exact != nil:
		return nil, attest.DecisionMismatch.Errorf("binding %s takes only exact decisions: its gate needs `decisions: standing`", exact.Body.Name)
	}
	return nil, attest.NotFound.Errorf("no such binding offers %s to %s in stage %s: see `countersign work show %s`",
		cmp.Or(class.Tool, "a tool"), actor.Principal, w.Stage, w.ID)
}

// Decision returns the standing decision for an approver to sign.
func (e *Scope) Decision(approver *signed.Certificate, t Terms) (*format.Decision, error) {
	if err := gate.Eligible(e.Binding.Body, approver.Certificate, e.Actor.Certificate); err != nil {
		return nil, err
	}
	d, err := decision(e.work.view, e.Binding, approver, t, e.work.now)
	if err != nil {
		return nil, err
	}
	d.Work, d.Visit = e.Work, e.work.Visit
	d.Standing = format.Standing{Actor: e.Actor.Principal, Profile: e.Actor.Profile, Tool: e.Tool, Match: e.Match, MaxEffects: e.Count, Limits: e.Limits}
	if r := e.Example; r != nil {
		d.Standing.Example, d.Standing.Private = r.Action.ID(), gate.CommitPrivate(e.Binding.Body.Tools[e.Tool], *r.Status.Arguments)
	}
	return d, nil
}

// Class returns the class of which the action is an example: one call with the
// same arguments, or for a merge the same head on whatever base.
func (r *Review) Class() (Class, error) {
	// That another merge took the base first is just what such a class is for.
	if overtaken := r.Status.Obstacle != nil && r.Status.Obstacle.Reason == attest.EffectKeyTaken; !overtaken {
		if err := r.undecided(); err != nil {
			return Class{}, err
		}
	}
	if r.Status.Pruned {
		return Class{}, api.ErrPruned(r.Action.ID())
	}
	if r.Arguments == nil {
		return Class{}, attest.Forbidden.Errorf("the arguments of action %s are not yours to read, so it cannot be your example", r.Action.ID().Short())
	}
	a := r.Action.Body
	class := Class{Work: a.Work, Actor: r.Action.By.Principal, Tool: a.Tool, Match: format.Match{}, Count: 1, Example: r}
	for name, value := range a.Fields {
		if !gate.Incidental(r.Tool(), name) {
			class.Match[name] = format.Rule{Equals: []string{value}}
		}
	}
	if i := slices.IndexFunc(r.Bindings, func(b *signed.Binding) bool { return b.Body.Gate.Standing && !b.Body.BreakGlass }); i >= 0 {
		class.Binding = r.Bindings[i].Body.Name
	}
	return class, nil
}

// Again returns a request for an action of the same [Review.Class].
func (r *Review) Again() (_ Request, err error) {
	var arguments map[string]jsontext.Value
	if r.Status.Pruned {
		return Request{}, api.ErrPruned(r.Action.ID())
	}
	if len(r.Bindings) == 0 && r.Status.Obstacle != nil {
		return Request{}, r.Status.Obstacle
	}
	if json.Unmarshal(r.Arguments, &arguments) != nil {
		return Request{}, attest.Forbidden.Errorf("the arguments of action %s are not yours to read", r.Action.ID().Short())
	}
	maps.DeleteFunc(arguments, func(name string, _ jsontext.Value) bool { return gate.Incidental(r.Tool(), name) })
	again := Request{Tool: r.Action.Body.Tool, Work: r.Action.Body.Work}
	again.Arguments, err = json.Marshal(arguments)
	return again, err
}

// undecided checks that a decision could still change what becomes of the action.
func (r *Review) undecided() error {
	switch r.Status.State {
	case api.Waiting, api.Ready:
		return nil
	case api.Refused:
		return r.Status.Obstacle
	}
	return attest.ActionSpent.Errorf("the action is spent, so no decision can change what becomes of it")
}
