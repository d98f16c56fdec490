package wire

import (
	"context"

	"github.com/countersign/countersign/attest"
)

// A Cause is why a gateway did not claim an action.
type Cause struct {
	Action attest.ID     `json:"action"`
	Cause  *attest.Error `json:"cause"`
}

// Setback calls the route of that name.
func (l Ledger[_, _, _, _, _]) Setback(ctx context.Context, action attest.ID, cause *attest.Error) error {
	return Send(ctx, l.Client, Setback, Cause{action, cause})
}
