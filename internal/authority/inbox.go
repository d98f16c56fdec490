package authority

import (
	"context"
	"fmt"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/authority/ledger"
)

// This file is for the inbox and the notifier, which run in the authority's process.

// Watch implements [api.Embedded].
func (a *Authority) Watch() api.Watcher { return a.Local() }

// WatchAs implements [api.Embedded].
func (a *Authority) WatchAs(key attest.ID) api.Watcher { return a.As(key) }

// Memos runs fn as one transaction.
func (a *Authority) Memos(ctx context.Context, fn func(api.Memos) error) error {
	return a.config.Ledger.Update(ctx, a.config.Now, func(t *ledger.Tx) error { return fn(t) })
}

// Pulse is cheap, and changes when an action's status may have: with each
// proposal, each first setback, each leaf of the log and each minute.
func (s Session) Pulse(ctx context.Context) (string, error) {
	return read(ctx, s, func(t *tx) (string, error) {
		return fmt.Sprintf("%d-%d-%d-%d", t.Size(), t.CountAllPending(), len(t.MemoNames(setbackMemos)), t.Now()/60), nil
	})
}
