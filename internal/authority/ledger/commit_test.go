//go:build unix

package ledger

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
)

// together makes calls that form one group, in this order, and returns their errors.
func together(t *testing.T, l *Ledger, calls ...func(tx *Tx, leave func()) error) []error {
	defer func(queue chan request, limit time.Duration) { l.queue, l.groupTime = queue, limit }(l.queue, l.groupTime)
	queue := make(chan request, len(calls))
	l.queue, l.groupTime = queue, time.Hour
	errs := make([]error, len(calls))
	var wg sync.WaitGroup
	for i, call := range calls {
		wg.Go(func() {
			defer func() {
				if r := recover(); r != nil {
					errs[i] = fmt.Errorf("panic: %v", r)
				}
			}()
			ctx, leave := context.WithCancel(t.Context())
			defer leave()
			errs[i] = l.Update(ctx, time.Now, func(tx *Tx) error { return call(tx, leave) })
		})
		for len(queue) <= i {
			runtime.Gosched()
		}
	}
	c := l.serveGroup(nil, <-queue, queue)
	defer hangUp(&c)
	if len(queue) > 0 {
		t.Fatalf("%d calls were left out of the group", len(queue))
	}
	wg.Wait()
	return errs
}

func write(tx *Tx, n int) {
	tx.Append(format.KindRecord, id(n))
	tx.AppendEntry(tx.Tip().Length+1, []byte{byte(n)})
	tx.Set("log", tx.Get("log")+fmt.Sprint(n))
}

func writes(n int, then func(tx *Tx, leave func()) error) func(*Tx, func()) error {
	return func(tx *Tx, leave func()) error {
		if write(tx, n); then == nil {
			return nil
		}
		return then(tx, leave)
	}
}

func testGroup(t *testing.T, place maker) {
	l := created(t, place(t))
	errs := together(t, l,
		writes(0, nil),
		writes(1, func(*Tx, func()) error { return errChanged }),
		writes(2, func(tx *Tx, _ func()) error { tx.Append(format.KindRecord, id(0)); tx.send(); return nil }), // the database objects
		writes(3, func(tx *Tx, leave func()) error { leave(); tx.Logged(id(9)); return nil }),
		writes(4, func(*Tx, func()) error { panic("a bug") }),
		writes(5, nil),
		func(tx *Tx, _ func()) error { tx.Get("a\x00"); return nil },
		writes(7, func(tx *Tx, _ func()) error {
			return l.Read(t.Context(), time.Now, always(func(tx *Tx) { equal(t, tx.Size(), 0) })) // nothing is committed yet
		}),
	)
	for i, want := range []attest.Reason{"", attest.BadInput, attest.Unavailable, attest.Unavailable, attest.BadInput, "", attest.BadInput, ""} {
		if attest.ReasonOf(errs[i]) != want {
			t.Errorf("call %d: %v", i, errs[i])
		}
	}
	if writes, commits := l.Commits(); writes != 3 || commits != 1 {
		t.Errorf("%d writes shared %d commits", writes, commits)
	}
	update(t, l, func(tx *Tx) {
		equal(t, tx.Get("log"), "057")
		equal(t, tx.Tip(), format.Tip{Length: 3, Hash: format.Sum([]byte{7})})
		equal(t, tx.TreeHash(tx.Size()), treeHash(tx.Leaves(0, 10)))
	})
}

// If the commit fails, so does every call that made or saw a write.
func testLostCommit(t *testing.T, place maker) {
	l := created(t, place(t))
	errs := together(t, l,
		func(tx *Tx, _ func()) error { tx.Get("log"); return nil },
		writes(0, nil),
		func(tx *Tx, _ func()) error { equal(t, tx.Get("log"), "0"); return nil },
		func(*Tx, func()) error { return attest.ActionSpent.Errorf("by a write that is about to be lost") },
		func(tx *Tx, _ func()) error { tx.conn.end(errChanged); return nil },
	)
	check(t, errs[0])
	for _, err := range errs[1:] {
		refused(t, err, attest.Unavailable, "unavailable")
	}
	update(t, l, func(tx *Tx) { equal(t, tx.Size(), 0) })
}
