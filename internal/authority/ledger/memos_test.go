package ledger

import (
	"strings"
	"testing"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
)

func testMemos(t *testing.T, place maker) {
	l, now := created(t, place(t)), time.Unix(1_800_000_000, 0)
	update := func(fn func(*Tx)) {
		t.Helper()
		check(t, l.Update(t.Context(), func() time.Time { return now }, func(tx *Tx) error { fn(tx); return nil }))
	}
	var value, names string
	update(func(tx *Tx) {
		for _, name := range []string{"a/1", "a/2", "a/3", "a", "ab/1"} {
			tx.PutMemo(name, "old", tx.Now()+60)
		}
		tx.PutMemo("a/2", "new\x00", tx.Now()+61)
		tx.DropMemo("a/3")
		names = strings.Join(tx.MemoNames("a"), " ")
	})
	equal(t, names, "a/1 a/2")
	now = now.Add(time.Minute)
	var expired bool
	update(func(tx *Tx) {
		tx.Memo("a/2", &value)
		expired, names = !tx.Memo("a/1", &value), strings.Join(tx.MemoNames("a"), " ")
	})
	equal(t, expired, true)
	equal(t, value+names, "new\x00a/2")

	var lists [2][]Action
	var pending int
	update(func(tx *Tx) {
		for i, progress := range []string{Pending, Unsettled, Closed} {
			id := format.Sum([]byte(progress))
			tx.PutAction(&Action{ID: id, Progress: progress, Since: format.Time(i), Expires: tx.Now() + 1, Receipt: attest.ID("r")})
			tx.FileDecision(id, int64(i), id, format.Never)
		}
		lists, pending = [2][]Action{tx.DecidedActions(1), tx.UnresolvedActions()}, tx.CountAllPending()
	})
	equal(t, [3]int{len(lists[0]), len(lists[1]), pending}, [3]int{1, 1, 1})
	equal(t, lists[0][0].Progress+" "+lists[1][0].Progress, Closed+" "+Unsettled)
}
