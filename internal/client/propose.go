package client

import (
	"cmp"
	"context"
	"errors"
	"maps"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/core/gate"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/targets"
	"github.com/countersign/countersign/internal/transport/directory"
)

// A Planner is the part of a gateway that completes arguments.
type Planner interface {
	Plan(ctx context.Context, r *api.PlanRequest) ([]byte, error)
}

// A Request is what an actor wants.
type Request struct {
	Tool      string
	Work      string // by default, format.Default
	Arguments []byte // a JSON object
}

// A Draft is an action that has yet to be signed.
type Draft struct {
	Action    *format.Action
	Arguments format.Opening
	Binding   *signed.Binding // the first that governs it
}

// Propose drafts an action, signs it and hands it in.
func (c *Client) Propose(ctx context.Context, key attest.Signer, planner Planner, r Request) (*api.Status, error) {
	// A client that has proposed before most often still knows enough, and the authority says if not.
	if view, work := c.Directory.Last(), c.work.Load(); view != nil && work != nil && work.ID == cmp.Or(r.Work, format.Default) {
		if d, err := c.draft(ctx, view, work, key, offline{}, r); err == nil {
			status, err := c.hand(ctx, d, key, &api.Assumption{Journal: view.Tip, Visit: work.Visit})
			if attest.ReasonOf(err) != attest.Conflict {
				return status, err
			}
		}
	}
	d, err := c.Draft(ctx, key, planner, r)
	if attest.KindOf(err) == attest.Refused {
		// The refusal stands whether or not it can be logged.
		_ = c.Authority.Note(ctx, &api.Note{Event: format.EventRefusal, Tool: r.Tool, Reason: attest.ReasonOf(err)})
	}
	if err != nil {
		return nil, err
	}
	return c.hand(ctx, d, key, nil)
}

// offline is the planner of a draft that must ask nobody.
type offline struct{}

func (offline) Plan(context.Context, *api.PlanRequest) ([]byte, error) {
	return nil, errors.ErrUnsupported
}

func (c *Client) hand(ctx context.Context, d *Draft, key attest.Signer, assumes *api.Assumption) (*api.Status, error) {
	action, err := signed.Sign(d.Action, key)
	if err != nil {
		return nil, err
	}
	return c.Authority.Propose(ctx, &api.Proposal{Action: attest.NewSet(action), Arguments: d.Arguments, Assumes: assumes})
}

// Draft works out the action that a request comes to. It only reads.
func (c *Client) Draft(ctx context.Context, signer attest.Signer, planner Planner, r Request) (*Draft, error) {
	view, _, err := c.Directory.Identity(ctx, signer, format.RoleActor)
	if err != nil {
		return nil, err
	}
	work, err := c.Authority.Work(ctx, cmp.Or(r.Work, format.Default))
	if err != nil {
		return nil, err
	}
	c.work.Store(work)
	return c.draft(ctx, view, work, signer, planner, r)
}

func (c *Client) draft(ctx context.Context, view *directory.View, work *api.Work, signer attest.Signer, planner Planner, r Request) (*Draft, error) {
	arguments, err := format.CanonicalArguments(r.Arguments)
	if err != nil {
		return nil, err
	}
	key, err := view.Key(signer, format.RoleActor, format.At(c.Now()))
	if err != nil {
		return nil, err
	}
	if err := work.Open(work.ID); err != nil {
		return nil, err
	}
	reaching := func() ([]*signed.Binding, error) {
		return work.Admitting(view.InForce(), r.Tool, func(b *format.Binding) error {
			return MayPlan(b, key.Certificate.Certificate, r.Tool, arguments)
		})
	}
	bindings, err := reaching()
	if err != nil {
		return nil, err
	}
	a := &format.Action{Tool: r.Tool, Work: work.ID, Nonce: format.Nonce(), Epoch: view.Epoch(), Signer: key.ID(), Time: format.At(c.Now())}
	if bindings[0].Body.Tools[r.Tool].Gateway != "" {
		if arguments, err = c.plan(ctx, planner, bindings[0], a, arguments); err != nil {
			return nil, err
		}
		if arguments, err = format.CanonicalArguments(arguments); err != nil {
			return nil, err
		}
		if bindings, err = reaching(); err != nil {
			return nil, err
		}
	}
	d := &Draft{a, format.Commit(arguments), bindings[0]}
	a.Arguments = d.Arguments.Commitment()
	a.Fields, err = format.DeriveFields(d.Binding.Body.Tools[r.Tool].Fields, arguments)
	if err != nil {
		return nil, err
	}
	governing, err := work.Admitting(bindings, r.Tool, func(b *format.Binding) error {
		return work.Strictest(view.InForce(), b, key.Certificate.Certificate, a)
	})
	if err != nil {
		return nil, err
	}
	d.Binding = governing[0]
	return d, nil
}

// plan asks the gateway only if the target must be read. A team's own gateway
// need not be a service that could be asked.
func (c *Client) plan(ctx context.Context, planner Planner, b *signed.Binding, a *format.Action, arguments []byte) ([]byte, error) {
	tool := b.Body.Tools[a.Tool]
	if plan := c.Kinds.Named(tool.Target.Kind).PlanOffline; plan != nil {
		return plan(&targets.Proposal{Tool: a.Tool, Definition: tool, Arguments: arguments, Nonce: a.Nonce})
	}
	return planner.Plan(ctx, &api.PlanRequest{Binding: b.ID(), Tool: a.Tool, Arguments: arguments, Nonce: a.Nonce})
}

// MayPlan checks as much of a request as is known before the target is read,
// so that an actor cannot have the gateway read what the policy keeps from it.
func MayPlan(b *format.Binding, actor *format.Certificate, tool string, arguments []byte) error {
	if err := gate.Offers(b, actor, tool); err != nil {
		return err
	}
	given := maps.Clone(b.Tools[tool].Fields)
	for name, f := range given {
		f.Optional = true
		given[name] = f
	}
	fields, err := format.DeriveFields(given, arguments)
	if err != nil {
		return err
	}
	known := maps.Clone(b.Match)
	maps.DeleteFunc(known, func(name string, _ format.Rule) bool {
		_, ok := fields[name]
		return !ok
	})
	if err := gate.Within(b, known, fields); err != nil {
		return err
	}
	return gate.Confined(b, known, fields)
}
