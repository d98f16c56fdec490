package gateway

import (
	"context"
	"strings"

	"github.com/countersign/countersign/attest"
)

// Setbacks is what an [Authority] may also implement, to learn why a gateway
// did not claim an action that had a grant, and tell those who wait for it.
type Setbacks interface {
	// Setback spends nothing, and keeps no later run from succeeding.
	Setback(ctx context.Context, action attest.ID, cause *attest.Error) error
}

// setBack passes on why the target cannot take an action. One that does not
// answer has said nothing about the action.
func (g *Gateway) setBack(ctx context.Context, action attest.ID, cause error) {
	authority, listens := g.config.Authority.(Setbacks)
	kind := attest.KindOf(cause)
	if !listens || kind == attest.Unreachable {
		return
	}
	message := strings.ToValidUTF8(cause.Error(), "\uFFFD")
	// The caller gets the cause whether or not the authority does.
	_ = authority.Setback(ctx, action, &attest.Error{Reason: attest.ReasonOf(cause), Message: message, Waiting: kind == attest.Waiting})
}
