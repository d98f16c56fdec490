package remote

import (
	"context"

	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/transport/wire"
)

func (a authority) Restraints(ctx context.Context) (*api.Restrained, error) {
	return wire.Call[api.Restrained](ctx, a.Client, wire.Restraints, wire.Empty{})
}
