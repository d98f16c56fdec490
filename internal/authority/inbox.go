package authority

import (
	"context"
	"fmt"
	"path"
	"slices"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/authority/ledger"
	"github.com/countersign/countersign/internal/format"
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
// proposal, each leaf of the log and each minute.
func (s Session) Pulse(ctx context.Context) (string, error) {
	return read(ctx, s, func(t *tx) (string, error) {
		return fmt.Sprintf("%d-%d-%d", t.Size(), t.CountAllPending(), t.Now()/60), nil
	})
}

// releasedMemos is the folder that names each released action for a while after
// the last news of it, so that people can be told.
const releasedMemos = "released"

// Recent lists, of what the caller may read, every unresolved action, then up
// to n others that were decided on and no longer wait, and then those that were
// lately released or have landed since.
func (s Session) Recent(ctx context.Context, n int) ([]*api.Status, error) {
	return read(ctx, s, func(t *tx) (all []*api.Status, _ error) {
		rows := append(t.UnresolvedActions(), t.DecidedActions(n)...)
		for _, name := range t.MemoNames(releasedMemos) {
			if row := t.Action(attest.ID(path.Base(name))); row != nil {
				rows = append(rows, *row)
			}
		}
		for _, row := range rows {
			if slices.ContainsFunc(all, func(s *api.Status) bool { return s.Action == row.ID }) {
				continue
			}
			a, err := open[format.Action](t, row.ID)
			if err != nil {
				return nil, err
			}
			status, readable, err := t.status(&row, a)
			if err != nil {
				return nil, err
			}
			if readable {
				all = append(all, status)
			}
		}
		return all, nil
	})
}
