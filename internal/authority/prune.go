package authority

import (
	"context"
	"fmt"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/authority/ledger"
	"github.com/countersign/countersign/internal/core/gate"
	"github.com/countersign/countersign/internal/core/rules"
	"github.com/countersign/countersign/internal/format"
)

// Pruned is what [Authority.Prune] did.
type Pruned struct {
	Actions int   `json:"actions"` // whose arguments it deleted
	Bytes   int64 `json:"bytes"`   // of those arguments
	Kept    int   `json:"kept"`    // actions as old, whose arguments are still needed
}

// One turn of the lock prunes at most this much.
const (
	pruneActions = 500
	pruneBytes   = 32 << 20
)

// Prune deletes the arguments of the actions from before a time that no rule
// will read again. No statement holds them, so the evidence stays whole.
func (a *Authority) Prune(ctx context.Context, before format.Time) (Pruned, error) {
	var all Pruned
	for after := attest.ID(""); ; {
		var some Pruned
		var last attest.ID
		err := a.config.Ledger.WithReserve(func() error {
			return a.Local().do(ctx, func(t *tx) error {
				some, last = t.prune(before, after)
				return nil
			})
		})
		if err != nil {
			return all, err
		}
		if last == "" {
			break
		}
		all, after = Pruned{all.Actions + some.Actions, all.Bytes + some.Bytes, all.Kept + some.Kept}, last
	}
	if err := a.config.Ledger.Compact(ctx); err != nil {
		return all, fmt.Errorf("the arguments are deleted, but the ledger's files may still hold their bytes, so prune again: %w", err)
	}
	return all, nil
}

// prune goes on from an id, and returns the last that it looked at, or "" at the end.
func (t *tx) prune(before format.Time, after attest.ID) (p Pruned, last attest.ID) {
	compared := t.comparedWith()
	var unneeded []attest.ID
	for _, row := range t.ActionsWithArguments(before, after, pruneActions) {
		last = row.ID
		if compared[row.ID] || t.live(&row) {
			p.Kept++
			continue
		}
		unneeded = append(unneeded, row.ID)
		p.Actions, p.Bytes = p.Actions+1, p.Bytes+row.ArgumentBytes
		if p.Bytes >= pruneBytes {
			break
		}
	}
	for _, id := range unneeded {
		t.DropArguments(id)
	}
	return p, last
}

// comparedWith returns the actions with whose arguments new ones are compared:
// those that an objection names, and the examples of standing decisions.
func (t *tx) comparedWith() map[attest.ID]bool {
	actions := map[attest.ID]bool{}
	for _, key := range t.Names(rules.ObjectionTable) {
		for _, o := range rules.ObjectionsAt(t.book(), key, t.Now()) {
			actions[o.Action] = true
		}
	}
	for _, d := range t.openDecisions(t.UnspentDecisions(t.Now())) {
		if d.Body.Standing.Example != "" && t.Index.Revocation(d.ID()) == nil {
			actions[d.Body.Standing.Example] = true
		}
	}
	return actions
}

// live reports whether an action may yet run, or a probe may yet need its arguments.
func (t *tx) live(row *ledger.Action) bool {
	switch row.Progress {
	case ledger.Closed:
		return false
	case ledger.Pending:
		return t.Now() < row.Expires
	case ledger.Released:
		if row.Since >= t.Now().Add(-watchTime) {
			return true
		}
		// However late a retry comes, the probe first looks again, and it needs the salt of any digests.
		c, err := t.latest(row)
		return err != nil || gate.DigestFields(c.Tool) != nil && rules.ActionOf(t, row.ID).Retry(t) == ""
	}
	return true
}
