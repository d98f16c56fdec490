package home

import (
	"context"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/gateway"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/api/remote"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/targets"
	"github.com/countersign/countersign/internal/targets/mux"
	"github.com/countersign/countersign/internal/transport/directory"
)

// A LocalGateway is a gateway in this process, with the home's key and targets.
type LocalGateway struct {
	*gateway.Gateway
	Authority api.Authority
	Directory *directory.Directory
	Targets   *mux.Mux

	principal string
	now       func() time.Time
}

// Gateway returns the gateway that a caller's requests go to: this process if
// the home has its key, and otherwise the service. The principal may be empty
// where there is only one. With a nil caller, it is whoever has this home.
func (h *Home) Gateway(ctx context.Context, caller attest.Signer, principal string) (api.Gateway, error) {
	a, err := h.Authority(ctx, caller)
	if err != nil {
		return nil, err
	}
	key, at, err := h.find(ctx, a, Who{Role: format.RoleGateway, Principal: principal}, false)
	if err != nil {
		return nil, err
	}
	if key != nil {
		return h.newGateway(ctx, key, format.Logical, false)
	}
	c, err := h.Dial(at.URL, at.Principal, caller)
	return remote.Gateway(c), err
}

// LocalGateway puts a gateway together from what the home holds.
func (h *Home) LocalGateway(ctx context.Context, principal string) (*LocalGateway, error) {
	key, err := h.Identity(ctx, Who{Role: format.RoleGateway, Principal: principal})
	if err != nil {
		return nil, err
	}
	return h.newGateway(ctx, key, format.Logical, false)
}

// ServedGateway is [Home.LocalGateway] for a service, which prefers a probe
// that is a service too.
func (h *Home) ServedGateway(ctx context.Context, key *signed.Key, separation string) (*LocalGateway, error) {
	return h.newGateway(ctx, key, separation, true)
}

func (h *Home) newGateway(ctx context.Context, key *signed.Key, separation string, served bool) (_ *LocalGateway, err error) {
	g := &LocalGateway{principal: key.Principal, now: h.Now}
	if g.Authority, err = h.Authority(ctx, key); err != nil {
		return nil, err
	}
	if g.Targets, err = h.Targets(); err != nil {
		return nil, err
	}
	shared := h.share(key, g.Authority, directory.Insist)
	g.Directory = shared.Directory()
	g.Gateway, err = gateway.New(gateway.Config{
		Root: h.Config.Root, Key: key, Authority: shared, Memory: h.Path(memoryFile),
		Target: g.Targets, Prober: &probes{home: h, key: key, authority: g.Authority, served: served}, Separation: separation, Now: h.Now,
	})
	return g, err
}

// Binding returns the binding in force that a request names.
func (g *LocalGateway) Binding(ctx context.Context, r *api.PlanRequest) (*format.Binding, error) {
	view, err := g.Directory.Sync(ctx)
	if err != nil {
		return nil, err
	}
	for _, b := range view.InForce() {
		if _, bound := b.Body.Tools[r.Tool]; bound && b.ID() == r.Binding {
			return b.Body, nil
		}
	}
	return nil, attest.BindingRetired.Errorf("no binding in force has that id and the tool %s: propose again", r.Tool)
}

// Plan implements [api.Gateway].
func (g *LocalGateway) Plan(ctx context.Context, r *api.PlanRequest) ([]byte, error) {
	b, err := g.Binding(ctx, r)
	if err != nil {
		return nil, err
	}
	return g.Targets.Plan(ctx, &targets.Proposal{Tool: r.Tool, Definition: b.Tools[r.Tool], Match: b.Match, Arguments: r.Arguments, Nonce: r.Nonce})
}

// Recover implements [api.Gateway].
func (g *LocalGateway) Recover(ctx context.Context, only attest.ID) ([]*gateway.Report, error) {
	return g.RecoverFunc(ctx, 0, func(u gateway.Unsettled) bool { return only == "" || u.Action == only })
}
