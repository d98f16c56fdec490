package service

import (
	"context"
	"log/slog"
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/gateway"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/api/remote"
	"github.com/countersign/countersign/internal/client"
	"github.com/countersign/countersign/internal/core/gate"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home"
	"github.com/countersign/countersign/internal/transport/wire"
)

type gatewayService struct {
	*post[*home.LocalGateway]
	landed   prometheus.Counter
	outcomes *prometheus.CounterVec
}

// Gateway listens as a gateway, with a home's key and targets. The principal
// may be empty if the home has the key of only one.
func Gateway(h *home.Home, principal string, log *slog.Logger) (*Server, error) {
	p, err := newPost[*home.LocalGateway](wire.Gateway, home.Who{Role: format.RoleGateway, Principal: principal}, h, log)
	if err != nil {
		return nil, err
	}
	p.equip = func(ctx context.Context, key *signed.Key) (*home.LocalGateway, error) {
		return h.ServedGateway(ctx, key, p.separation)
	}
	g := &gatewayService{post: p}
	g.outcomes = p.metrics.NewCounterVec(prometheus.CounterOpts{Name: "countersign_runs_total", Help: "Actions run, by dispatch record and outcome."}, []string{"dispatch", "outcome"})
	g.landed = p.metrics.NewCounter(prometheus.CounterOpts{Name: "countersign_landed_after_release_total", Help: "Released writes that recovery found to have landed."})
	handle(p.Server, wire.Plan, g.plan)
	handle(p.Server, wire.Offers, g.offers)
	handle(p.Server, wire.Run, g.run)
	handle(p.Server, wire.Recover, g.recover)
	p.Go(g.recovery())
	return p.Server, nil
}

// plan reads the target only for an actor whom the policy lets reach it.
func (g *gatewayService) plan(ctx context.Context, actor *format.Certificate, r *api.PlanRequest) (out wire.Arguments, _ error) {
	h, err := g.held()
	if err != nil {
		return out, err
	}
	b, err := h.worker.Binding(ctx, r)
	if err != nil {
		return out, err
	}
	if b.Tools[r.Tool].Gateway != h.key.Principal {
		return out, attest.GrantAudience.Errorf("%s is not run by the gateway %s", r.Tool, h.key.Principal)
	}
	if r.Arguments, err = format.CanonicalArguments(r.Arguments); err != nil {
		return out, err
	}
	if err := client.MayPlan(b, actor, r.Tool, r.Arguments); err != nil {
		return out, err
	}
	out.Arguments, err = h.worker.Plan(ctx, r)
	return out, err
}

func (g *gatewayService) offers(ctx context.Context, actor *format.Certificate, r *api.OffersRequest) ([]api.Offer, error) {
	h, err := g.held()
	if err != nil {
		return nil, err
	}
	r.Actor = actor.Key.ID()
	return h.worker.Offers(ctx, r)
}

func (g *gatewayService) run(ctx context.Context, caller *format.Certificate, in *wire.Action) (*gateway.Report, error) {
	h, err := g.held()
	if err != nil {
		return nil, err
	}
	// A caller who hangs up must not cut a write short.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), wire.Run.Timeout)
	defer cancel()
	ticket, isActor, err := g.ticket(ctx, h, caller, in.Action)
	if err != nil {
		return nil, err
	}
	report, err := h.worker.Perform(ctx, ticket)
	if err != nil {
		return nil, err
	}
	g.outcomes.WithLabelValues(string(report.Dispatch), report.Outcome).Inc()
	g.Log.Info("ran", "action", report.Action, "dispatch", report.Dispatch, "outcome", report.Outcome)
	if !isActor {
		report.Reply = nil
	}
	return report, nil
}

// ticket returns a checked grant, if the caller is the action's actor or one of
// its approvers. Anyone else learns nothing of why there is none.
func (g *gatewayService) ticket(ctx context.Context, h *holder[*home.LocalGateway], caller *format.Certificate, action attest.ID) (_ *gateway.Ticket, isActor bool, _ error) {
	granted, obstacle := h.Authority.Grant(ctx, action)
	var ticket *gateway.Ticket
	if obstacle == nil {
		ticket, obstacle = h.worker.Check(ctx, granted)
	}
	if obstacle == nil && ticket.Action() != action {
		return nil, false, attest.LinkMismatch.Errorf("the authority granted another action")
	}
	if view := h.Directory.Last(); obstacle == nil && view != nil {
		a, err := signed.Open[format.Action](view.Roots(), view.Gather(action, granted.Statements), action)
		current, fallen := view.Certificate(caller.Key.ID(), format.At(g.Home.Now()))
		if err == nil && fallen == nil && acts(current.Certificate, a) {
			return ticket, true, nil
		}
	}
	caller, err := g.identify(ctx, wire.Caller, caller.Key.ID(), g.Home.Config.Root)
	if err != nil {
		return nil, false, unauthenticated(err)
	}
	review, err := h.Review(ctx, action)
	if err != nil {
		return nil, false, err
	}
	decides := func(b *signed.Binding) bool {
		return gate.Eligible(b.Body, caller, review.Action.By.Certificate) == nil
	}
	if isActor = acts(caller, review.Action); !isActor && !slices.ContainsFunc(review.Bindings, decides) {
		return nil, false, forbidden("an action is run by its actor or by one of its approvers, and %s is neither", caller.Principal)
	}
	return ticket, isActor, obstacle
}

func acts(caller *format.Certificate, a *signed.Action) bool {
	return caller.Role == format.RoleActor && caller.Principal == a.By.Principal
}

func (g *gatewayService) recover(ctx context.Context, caller *format.Certificate, in *remote.Recovery) (*remote.Recovered, error) {
	h, err := g.held()
	if err != nil {
		return nil, err
	}
	reports, err := h.worker.Recover(ctx, in.Action)
	g.recovered(reports)
	reports = slices.DeleteFunc(reports, func(r *gateway.Report) bool {
		review, err := h.Review(ctx, r.Action)
		return err != nil || !review.ReadableBy(caller)
	})
	return &remote.Recovered{Reports: reports, Error: api.AsError(err)}, nil
}
