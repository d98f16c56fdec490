package remote

import (
	"context"

	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/transport/wire"
)

func (a authority) Actions(ctx context.Context, q *api.Query) (*api.Listing, error) {
	return wire.Call[api.Listing](ctx, a.Client, wire.Actions, q)
}

func (a authority) Tally(ctx context.Context, f *api.Filter) (*api.Tally, error) {
	return wire.Call[api.Tally](ctx, a.Client, wire.Tally, f)
}

func (a authority) Standing(ctx context.Context) ([]api.Decision, error) {
	return wire.List[api.Decision](ctx, a.Client, wire.Standing, wire.Empty{})
}

func (a authority) Works(ctx context.Context, p *api.Page) (*api.Works, error) {
	return wire.Call[api.Works](ctx, a.Client, wire.Works, p)
}
