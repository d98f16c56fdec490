package directory_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/testkit/clitest"
	"github.com/countersign/countersign/internal/transport/directory"
)

type sourceFunc func(context.Context, int64) (*attest.Set, error)

func (f sourceFunc) Journal(ctx context.Context, n int64) (*attest.Set, error) { return f(ctx, n) }

func TestACallerSharesNoFetchFromBeforeItCame(t *testing.T) {
	h := clitest.Init(t, "--approver", "alice")
	authority, err := h.Open().Authority(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	var fetches atomic.Int64
	read, deliver := make(chan struct{}), make(chan struct{})
	d := directory.New(attest.ID(h.Root), sourceFunc(func(ctx context.Context, n int64) (*attest.Set, error) {
		set, err := authority.Journal(ctx, n)
		if fetches.Add(1) == 1 {
			close(read)
			<-deliver
		}
		return set, err
	}), h.Now)
	var wg sync.WaitGroup
	lengths := make([]int64, 8)
	for i := range lengths {
		wg.Go(func() {
			if view, err := d.Sync(t.Context()); err == nil {
				lengths[i] = view.Tip.Length
			}
		})
		if <-read; i == 0 {
			h.Must("revoke", "alice", "--reason", "retired")
		}
	}
	time.Sleep(20 * time.Millisecond) // so that they likely wait together; they need not
	close(deliver)
	wg.Wait()
	for _, n := range lengths[1:] {
		if n != lengths[0]+1 {
			t.Fatalf("callers who came after a revocation saw journals of %v entries", lengths)
		}
	}
}
