// Package remote is package api's interfaces over HTTP.
package remote

import (
	"context"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/gateway"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/transport/wire"
)

type ledger = wire.Ledger[gateway.Granted, gateway.ClaimRequest, gateway.Claimed, gateway.Inquiry, gateway.Unsettled]

type authority struct{ ledger }

// Authority returns the authority that c calls.
func Authority(c *wire.Client) api.Authority { return authority{ledger{Client: c}} }

func (a authority) Propose(ctx context.Context, p *api.Proposal) (*api.Status, error) {
	return wire.Call[api.Status](ctx, a.Client, wire.Propose, p)
}

func (a authority) Count(ctx context.Context, action attest.ID) (*api.Status, error) {
	return wire.Call[api.Status](ctx, a.Client, wire.Count, wire.Action{Action: action})
}

func (a authority) Note(ctx context.Context, n *api.Note) error {
	return wire.Send(ctx, a.Client, wire.Note, n)
}

func (a authority) Attest(ctx context.Context, in *api.Attestation) (*api.Intake, error) {
	return wire.Call[api.Intake](ctx, a.Client, wire.Attest, in)
}

func (a authority) Status(ctx context.Context, action attest.ID) (*api.Status, error) {
	return wire.Call[api.Status](ctx, a.Client, wire.Status, wire.Action{Action: action})
}

func (a authority) Pending(ctx context.Context) ([]*api.Status, error) {
	return api.AllPages(ctx, func(ctx context.Context, p *api.Page) ([]*api.Status, error) {
		return wire.List[*api.Status](ctx, a.Client, wire.Pending, p)
	})
}

func (a authority) Work(ctx context.Context, id string) (*api.Work, error) {
	return wire.Call[api.Work](ctx, a.Client, wire.Work, wire.Name{ID: id})
}

func (a authority) Lookup(ctx context.Context, digits string) (*attest.Set, error) {
	return wire.Call[attest.Set](ctx, a.Client, wire.Lookup, wire.Name{ID: digits})
}

func (a authority) Roster(ctx context.Context) (*api.Roster, error) {
	return wire.Call[api.Roster](ctx, a.Client, wire.Roster, api.RosterRequest{})
}

func (a authority) Excerpt(ctx context.Context, c *api.Concern) (*api.Roster, error) {
	return wire.Call[api.Roster](ctx, a.Client, wire.Roster, api.RosterRequest{Concern: c})
}

func (a authority) Impact(ctx context.Context, r *api.Revocation) (*api.Impact, error) {
	return wire.Call[api.Impact](ctx, a.Client, wire.Impact, r)
}

func (a authority) Vouch(ctx context.Context, indexes []int64) (*attest.Set, error) {
	return wire.Call[attest.Set](ctx, a.Client, wire.Vouch, wire.Leaves{Indexes: indexes})
}

func (a authority) Head(ctx context.Context, indexes []int64) (*attest.Set, error) {
	return wire.Call[attest.Set](ctx, a.Client, wire.Head, wire.Leaves{Indexes: indexes})
}

func (a authority) Tile(ctx context.Context, t *api.Tile) ([]byte, error) {
	return wire.List[byte](ctx, a.Client, wire.Tile, t)
}

func (a authority) Witnessing(ctx context.Context, r *api.WitnessRequest) (*api.Witnessing, error) {
	return wire.Call[api.Witnessing](ctx, a.Client, wire.Witnessing, r)
}

func (a authority) Log(ctx context.Context, from int64) (*api.LogPage, error) {
	return wire.Call[api.LogPage](ctx, a.Client, wire.Log, wire.From{From: from})
}

func (a authority) Original(ctx context.Context, digest attest.ID) ([]byte, error) {
	return wire.List[byte](ctx, a.Client, wire.Original, wire.Digest{Digest: digest})
}

func (a authority) Announce(ctx context.Context, url string) error {
	return wire.Send(ctx, a.Client, wire.Announce, wire.Address{URL: url})
}

func (a authority) Locate(ctx context.Context, p *wire.Peer) (*wire.Location, error) {
	return wire.Call[wire.Location](ctx, a.Client, wire.Locate, p)
}

type prober struct{ *wire.Client }

// Prober returns the probe that c calls.
func Prober(c *wire.Client) gateway.Prober { return prober{c} }

func (p prober) Observe(ctx context.Context, request *attest.Set) (*attest.Set, error) {
	return wire.Call[attest.Set](ctx, p.Client, wire.Observe, request)
}
