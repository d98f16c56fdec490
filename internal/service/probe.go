package service

import (
	"context"
	"log/slog"
	"slices"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/gateway"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/core/chain"
	"github.com/countersign/countersign/internal/core/gate"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home"
	"github.com/countersign/countersign/internal/transport/wire"
)

type probeService struct{ *post[gateway.Prober] }

// Probe listens as a probe, with a home's key and targets. The principal may be
// empty if the home has the key of only one.
func Probe(h *home.Home, principal string, log *slog.Logger) (*Server, error) {
	p, err := newPost[gateway.Prober](wire.Probe, home.Who{Role: format.RoleProbe, Principal: principal}, h, log)
	if err != nil {
		return nil, err
	}
	p.equip = func(ctx context.Context, key *signed.Key) (gateway.Prober, error) {
		return h.Prober(ctx, key, p.separation)
	}
	handle(p.Server, wire.Observe, probeService{p}.observe)
	handle(p.Server, wire.Reconcile, probeService{p}.reconcile)
	return p.Server, nil
}

// observe answers only the gateway that the request is about. The prober
// checks all the rest.
func (p probeService) observe(ctx context.Context, caller *format.Certificate, request *attest.Set) (*attest.Set, error) {
	observation, err := p.look(ctx, caller, request)
	return observation, p.unlessShutOut(ctx, caller, err)
}

func (p probeService) look(ctx context.Context, caller *format.Certificate, request *attest.Set) (*attest.Set, error) {
	h, err := p.held()
	if err != nil {
		return nil, err
	}
	id, err := signed.Only(request, format.KindProbeRequest)
	if err != nil {
		return nil, err
	}
	claim, err := signed.Peek[format.Claim](request)
	if err != nil {
		return nil, err
	}
	view, err := h.Directory.Since(ctx, claim.Journal)
	if err != nil {
		return nil, err
	}
	c, err := chain.OpenRequest(view.Roots(), view.Gather(id, request), id)
	if err != nil {
		return nil, err
	}
	if c.Tool.Gateway != caller.Principal {
		return nil, forbidden("the request is about a write by the gateway %s, and not by %s", c.Tool.Gateway, caller.Principal)
	}
	return h.worker.Observe(ctx, c.Set())
}

// reconcile answers any caller, who learns no more than the log then shows.
func (p probeService) reconcile(ctx context.Context, caller *format.Certificate, r *api.ReconcileRequest) ([]*api.Reconciled, error) {
	h, err := p.held()
	if err != nil {
		return nil, err
	}
	view, err := h.Directory.Sync(ctx)
	if err != nil {
		return nil, err
	}
	hasPart := slices.ContainsFunc(view.InForce(), func(b *signed.Binding) bool {
		_, bound := b.Body.Tools[r.Tool]
		return bound && gate.ReadsBinding(caller, b.Body)
	})
	if caller.Role == format.RoleAssessor || !hasPart {
		return nil, forbidden("%s has no part in the tool %.80q, and cannot have it reconciled", caller.Principal, r.Tool)
	}
	return p.Home.ReconcileAs(ctx, h.key, r)
}
