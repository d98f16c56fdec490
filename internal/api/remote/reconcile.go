package remote

import (
	"context"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/transport/wire"
)

func (a authority) Branches(ctx context.Context) ([]api.Branch, error) {
	return wire.List[api.Branch](ctx, a.Client, wire.Branches, wire.Empty{})
}

func (a authority) Reconcile(ctx context.Context, history *attest.Set) (*api.Reconciled, error) {
	return wire.Call[api.Reconciled](ctx, a.Client, wire.History, history)
}
