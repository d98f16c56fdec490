// Package client is what an actor or an approver does, wherever the authority
// is. It believes nothing that it can check against the pinned root.
package client

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/targets"
	"github.com/countersign/countersign/internal/transport/directory"
)

// A Client speaks to one authority as one caller.
type Client struct {
	Authority api.Authority
	Directory *directory.Directory
	Now       func() time.Time
	// Kinds lets the client plan what reads no target. Without it, every plan is asked of a gateway.
	Kinds targets.Kinds

	work atomic.Pointer[api.Work] // the last that an action was drafted in
}

// New returns a client that trusts a pin.
func New(pin attest.ID, authority api.Authority, now func() time.Time) *Client {
	return &Client{Authority: authority, Directory: directory.New(pin, authority, now), Now: now}
}

// Submit signs a statement and hands it in.
func (c *Client) Submit(ctx context.Context, p format.Predicate, key attest.Signer) (attest.ID, error) {
	e, err := signed.Sign(p, key)
	if err != nil {
		return "", err
	}
	return e.ID(), c.Authority.Submit(ctx, attest.NewSet(e))
}

// ActionID completes the id of an action.
func (c *Client) ActionID(ctx context.Context, text string) (attest.ID, error) {
	if id, err := attest.ParseID(text); err == nil && strings.HasPrefix(text, "sha256:") {
		return id, nil
	}
	e, err := c.Resolve(ctx, text, format.KindAction)
	if err != nil {
		return "", err
	}
	return e.ID(), nil
}

// Resolve completes an id that may be shortened, among statements of these kinds.
func (c *Client) Resolve(ctx context.Context, text string, kinds ...format.Kind) (*attest.Envelope, error) {
	digits := strings.ToLower(strings.TrimPrefix(strings.TrimSpace(text), "sha256:"))
	set, err := c.Authority.Lookup(ctx, digits)
	if err != nil {
		return nil, err
	}
	found := slices.DeleteFunc(slices.Collect(set.All()), func(e *attest.Envelope) bool {
		return !slices.Contains(kinds, format.KindOf(e)) || !strings.HasPrefix(e.ID().Hex(), digits)
	})
	switch len(found) {
	case 0:
		return nil, attest.NotFound.Errorf("no %s has the id %s, of those that you may read: see `countersign pending`", kinds[0], digits)
	case 1:
		return found[0], nil
	}
	return nil, attest.BadInput.Errorf("the id %s could be %s or %s: give more of it", digits, found[0].ID().Short(), found[1].ID().Short())
}
