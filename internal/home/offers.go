package home

import (
	"context"
	"maps"
	"slices"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/client"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/format/match"
	"github.com/countersign/countersign/internal/targets/mux"
	"github.com/countersign/countersign/internal/targets/upstream"
)

// Targets returns the home's drivers. They are made once, since some keep a
// server running until the home is closed.
func (h *Home) Targets() (_ *mux.Mux, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.targets == nil {
		if h.targets, err = mux.New(h.Config.Targets, h.Dir); err == nil && h.Log != nil {
			h.targets.MCP().Log = h.Log
		}
	}
	return h.targets, err
}

// Offers implements [api.Gateway].
func (g *LocalGateway) Offers(ctx context.Context, r *api.OffersRequest) ([]api.Offer, error) {
	view, err := g.Directory.Sync(ctx)
	if err != nil {
		return nil, err
	}
	actor, err := view.Certificate(r.Actor, format.At(g.now()))
	if err != nil {
		return nil, err
	}
	if actor.Role != format.RoleActor {
		return nil, attest.Forbidden.Errorf("tools are offered only to an actor")
	}
	work, err := g.Authority.Work(ctx, r.Work)
	if err != nil {
		return nil, err
	}
	var offers []api.Offer
	reach, describe := client.Reach(view.InForce(), work, actor.Certificate), g.Targets.MCP().Describer(ctx)
	for _, name := range slices.Sorted(maps.Keys(reach)) {
		tool := reach[name][0].Body.Tools[name]
		spec := upstream.SpecOf(tool)
		if spec == nil || tool.Gateway != g.principal {
			continue
		}
		entries, err := describe(spec)
		offer := api.Offer{Tool: name, Withdrawn: api.AsError(err)}
		for _, e := range entries {
			if !spec.Resources || mayRead(reach[name], work, e.Name) {
				offer.Definitions = append(offer.Definitions, e.Definition)
			}
		}
		offers = append(offers, offer)
	}
	return offers, nil
}

// mayRead keeps the name of a resource from an actor who could not read it.
func mayRead(bindings []*signed.Binding, work *api.Work, uri string) bool {
	fields := map[string]string{upstream.URIField: uri}
	within := func(m format.Match) bool { return match.Check(m, fields) == nil && match.Confined(m, fields) == nil }
	return slices.ContainsFunc(bindings, func(b *signed.Binding) bool { return within(b.Body.Match) }) &&
		!slices.ContainsFunc(work.Narrowings, func(n format.Narrowing) bool { return !within(n.Match) })
}
