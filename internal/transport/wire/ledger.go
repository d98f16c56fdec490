package wire

import (
	"context"

	"github.com/countersign/countersign/attest"
)

// Ledger calls the routes that make up gateway.Authority. Its parameters are
// that package's types, which this one cannot import.
type Ledger[Granted, ClaimRequest, Claimed, Inquiry, Open any] struct{ *Client }

// Journal calls the route of that name.
func (l Ledger[_, _, _, _, _]) Journal(ctx context.Context, n int64) (*attest.Set, error) {
	return Call[attest.Set](ctx, l.Client, Journal, After{n})
}

// Submit calls the route of that name. It is how a probe shows a journal that the authority has lost.
func (l Ledger[_, _, _, _, _]) Submit(ctx context.Context, statements *attest.Set) error {
	return Send(ctx, l.Client, Submit, statements)
}

// Grant calls the route of that name.
func (l Ledger[Granted, _, _, _, _]) Grant(ctx context.Context, action attest.ID) (*Granted, error) {
	return Call[Granted](ctx, l.Client, Grant, Action{action})
}

// Claim calls the route of that name.
func (l Ledger[_, ClaimRequest, Claimed, _, _]) Claim(ctx context.Context, r *ClaimRequest) (*Claimed, error) {
	return Call[Claimed](ctx, l.Client, Claim, r)
}

// Inquire calls the route of that name.
func (l Ledger[_, _, _, Inquiry, _]) Inquire(ctx context.Context, action attest.ID) (*Inquiry, error) {
	return Call[Inquiry](ctx, l.Client, Inquire, Action{action})
}

// Seal calls the route of that name.
func (l Ledger[_, _, _, _, _]) Seal(ctx context.Context, manifest *attest.Set) error {
	return Send(ctx, l.Client, Seal, manifest)
}

// Unsettled calls the route of that name.
func (l Ledger[_, _, _, _, Open]) Unsettled(ctx context.Context) ([]Open, error) {
	return List[Open](ctx, l.Client, Unsettled, Empty{})
}

// Packet calls the route of that name.
func (l Ledger[_, _, _, _, _]) Packet(ctx context.Context, action attest.ID) (*attest.Set, error) {
	return Call[attest.Set](ctx, l.Client, Packet, Action{action})
}
