package remote

import (
	"context"
	"fmt"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/gateway"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/transport/wire"
)

type remoteGateway struct{ client *wire.Client }

// Gateway returns the gateway that c calls.
func Gateway(c *wire.Client) api.Gateway { return remoteGateway{c} }

func (g remoteGateway) Plan(ctx context.Context, r *api.PlanRequest) ([]byte, error) {
	planned, err := wire.Call[wire.Arguments](ctx, g.client, wire.Plan, r)
	if err != nil {
		return nil, err
	}
	return planned.Arguments, nil
}

func (g remoteGateway) Offers(ctx context.Context, r *api.OffersRequest) ([]api.Offer, error) {
	return wire.List[api.Offer](ctx, g.client, wire.Offers, r)
}

func (g remoteGateway) Run(ctx context.Context, action attest.ID) (*gateway.Report, error) {
	report, err := wire.Call[gateway.Report](ctx, g.client, wire.Run, wire.Action{Action: action})
	if attest.ReasonOf(err) == attest.Unavailable {
		return nil, fmt.Errorf("%w; `countersign show %s` says whether the action was spent, and running it again cannot write twice", err, action.Short())
	}
	return report, err
}

// A Recovery asks for [api.Gateway.Recover].
type Recovery struct {
	Action attest.ID `json:"action,omitempty"` // by default, every open claim
}

// Recovered is what came of [api.Gateway.Recover], which can settle some claims
// and fail at others.
type Recovered struct {
	Reports []*gateway.Report `json:"reports"`
	Error   *attest.Error     `json:"error,omitempty"`
}

func (g remoteGateway) Recover(ctx context.Context, only attest.ID) ([]*gateway.Report, error) {
	r, err := wire.Call[Recovered](ctx, g.client, wire.Recover, Recovery{only})
	switch {
	case err != nil:
		return nil, err
	case r.Error != nil:
		return r.Reports, r.Error
	}
	return r.Reports, nil
}
