package client

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/core/gate"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/transport/directory"
)

// A Work is a work item, as the authority tells it, among the verified bindings.
type Work struct {
	*api.Work
	Published []*signed.Binding // of every shape and stage

	view *directory.View
	now  format.Time
}

// Work fetches a work item, which need not be open. By default it is format.Default.
func (c *Client) Work(ctx context.Context, id string) (*Work, error) {
	id = cmp.Or(id, format.Default)
	if !format.IsName(id) {
		return nil, attest.BadInput.Errorf("%.80q cannot be a work item's id, which has 1 to 128 printable ASCII characters and no space", id)
	}
	view, err := c.Directory.Sync(ctx)
	if err != nil {
		return nil, err
	}
	w, err := c.Authority.Work(ctx, id)
	if err != nil {
		return nil, err
	}
	return &Work{w, view.InForce(), view, format.At(c.Now())}, nil
}

// Actors returns, by name, the latest current certificate of each actor.
func (w *Work) Actors() map[string]*signed.Certificate {
	actors := map[string]*signed.Certificate{}
	for _, c := range w.view.Holders(w.view.Roots(), w.view, format.RoleActor, w.now) {
		if other := actors[c.Principal]; other == nil || c.NotBefore >= other.NotBefore {
			actors[c.Principal] = c
		}
	}
	return actors
}

// Actor returns the actor with this name, or with none the only one.
func (w *Work) Actor(name string) (*signed.Certificate, error) {
	actors := w.Actors()
	names := slices.Sorted(maps.Keys(actors))
	if name == "" && len(names) == 1 {
		name = names[0]
	}
	if actors[name] == nil {
		return nil, attest.NotFound.Errorf("name a current actor with --actor: one of %q", names)
	}
	return actors[name], nil
}

// ShapeNamed completes a shape's name, whose version may be left out if only
// one is published. With no name it is the work's own, or the only one.
func (w *Work) ShapeNamed(name string) (string, error) {
	name = cmp.Or(name, w.Shape)
	shapes := map[string]bool{}
	for _, b := range w.Published {
		shapes[b.Body.Attach.Shape] = true
	}
	all := slices.Sorted(maps.Keys(shapes))
	found := slices.DeleteFunc(slices.Clone(all), func(s string) bool { return name != "" && s != name && !strings.HasPrefix(s, name+"@") })
	if len(found) != 1 {
		return "", attest.BadInput.Errorf("name a published shape with --shape: one of %q", all)
	}
	return found[0], nil
}

// Warrant returns a binding of a shape that lets an approver change its work.
func (w *Work) Warrant(shape string, approver *format.Certificate) (*signed.Binding, error) {
	for _, b := range w.Published {
		if b.Body.Attach.Shape == shape && gate.DecidesFor(b.Body, approver) == nil {
			return b, nil
		}
	}
	return nil, attest.ApproverNotEligible.Errorf("%s decides for no scope that owns a binding of %s", approver.Principal, shape)
}

// CheckNarrowing refuses a name that the work's shape does not know. A narrowing
// is for good, and a misspelt one would take everything away.
func (w *Work) CheckNarrowing(n format.Narrowing) error {
	tools, fields := map[string]bool{}, map[string]bool{}
	for _, b := range w.Published {
		for name, tool := range b.Body.Tools {
			if b.Body.Attach.Shape != w.Shape || name == format.AdvanceTool {
				continue
			}
			tools[name] = true
			for field := range tool.Fields {
				fields[field] = fields[field] || len(n.Tools) == 0 || slices.Contains(n.Tools, name)
			}
		}
	}
	for _, name := range n.Tools {
		if !tools[name] {
			return attest.BadInput.Errorf("%s has no tool %.80q: its tools are %q", w.Shape, name, slices.Sorted(maps.Keys(tools)))
		}
	}
	for name := range n.Match {
		if !fields[name] {
			return attest.BadInput.Errorf("no tool that would be left has the field %q, so nothing would match", name)
		}
	}
	return nil
}

// Next returns the stage that a transition from the present one leads to: the
// one named, or with none the only one.
func (w *Work) Next(to string) (string, error) {
	if err := w.Open(w.ID); err != nil {
		return "", err
	}
	var stages []string
	for _, b := range w.Published {
		if _, moves := b.Body.Tools[format.AdvanceTool]; moves && w.Under(b.Body) {
			stages = append(stages, b.Body.Match["to"].Equals...)
		}
	}
	switch {
	case slices.Contains(stages, to):
		return to, nil
	case len(stages) == 0:
		return "", attest.StageMismatch.Errorf("the work %q is in stage %s of %s, from which no transition leads", w.ID, w.Stage, w.Shape)
	case to != "":
		return "", attest.StageMismatch.Errorf("the work %q is in stage %s, which leads only to %q", w.ID, w.Stage, stages)
	case len(stages) > 1:
		return "", attest.BadInput.Errorf("name the next stage with --to: one of %q", stages)
	}
	return stages[0], nil
}

// ProposeOnce is [Client.Propose], unless the actor already has a pending action
// with the same fields. A second one would lose the decisions on the first.
func (c *Client) ProposeOnce(ctx context.Context, key *signed.Key, planner Planner, r Request) (*api.Status, error) {
	pending, err := c.Pending(ctx)
	if err != nil {
		return nil, err
	}
	var given map[string]any
	if err := json.Unmarshal(r.Arguments, &given); err != nil {
		return nil, err
	}
	for _, p := range pending {
		a := p.Action.Body
		if a.Tool == r.Tool && a.Work == r.Work && p.Action.By.Principal == key.Principal &&
			maps.EqualFunc(a.Fields, given, func(field string, argument any) bool { return argument == field }) {
			return p.Status, nil
		}
	}
	return c.Propose(ctx, key, planner, r)
}
