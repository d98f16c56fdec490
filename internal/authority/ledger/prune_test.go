//go:build unix

package ledger

import (
	"slices"
	"testing"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
)

func testPrune(t *testing.T, place maker) {
	p, ctx := place(t), t.Context()
	check(t, Create(ctx, p))
	l, err := Open(ctx, p)
	check(t, err)
	defer l.Close()
	update := func(fn func(*Tx)) {
		check(t, l.Update(ctx, time.Now, func(tx *Tx) error { fn(tx); return nil }))
	}
	update(func(tx *Tx) {
		for i, expires := range []format.Time{tx.Now() - 1, format.Never, format.Never} {
			tx.PutAction(&Action{ID: id(i), Actor: "agent", Progress: Pending, Since: format.Time(i + 1), Expires: expires, ArgumentBytes: 7, FieldBytes: 2})
			tx.PutArguments(id(i), format.Opening{Salt: []byte("salt"), Data: []byte("private")})
			tx.FileDecision(id(i), int64(i), id(10+i), format.Never)
		}
		tx.FileDecision(id(9), 3, id(13), LastStanding)
	})
	update(func(tx *Tx) {
		equal(t, tx.CountPending("agent"), Backlog{2, 14, 4})
		equal(t, len(slices.Collect(tx.PendingActions("agent", *tx.Action(id(1))))), 1)
		equal(t, slices.Equal(tx.UnspentDecisions(tx.Now()), []attest.ID{id(11), id(12), id(13)}), true)
		equal(t, len(tx.ActionsWithArguments(3, "", 10)), 2)
		tx.DropArguments(id(0))
	})
	check(t, l.Compact(ctx))
	check(t, l.CheckWritable(ctx))
	update(func(tx *Tx) {
		equal(t, tx.HasArguments(id(0)), false)
		equal(t, len(tx.Arguments(id(0)).Data), 0)
		equal(t, string(tx.Arguments(id(1)).Data), "private")
	})
}
