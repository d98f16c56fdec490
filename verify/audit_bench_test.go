package verify_test

import (
	"crypto/ed25519"
	"flag"
	"os"
	"runtime"
	"runtime/metrics"
	"sync"
	"testing"
	"time"

	"github.com/countersign/countersign/internal/audittest"
	"github.com/countersign/countersign/internal/export"
	"github.com/countersign/countersign/internal/keytest"
	"github.com/countersign/countersign/verify"
)

var (
	benchActions = flag.Int("audit.actions", 2000, "how many actions BenchmarkAudit generates")
	benchKeep    = flag.String("audit.keep", "", "a new folder to move that export to afterwards")
)

// BenchmarkAudit reports an audit's time over that of its signatures alone on
// every core, and the most heap that it had in use.
func BenchmarkAudit(b *testing.B) {
	dir, o := generate(b, *benchActions)
	runtime.GC()
	var peak uint64
	heap := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	o.Progress = func(_, _ int64) {
		metrics.Read(heap)
		peak = max(peak, heap[0].Value.Uint64())
	}
	for b.Loop() {
		r, err := verify.Audit(b.Context(), os.DirFS(dir), o)
		if err != nil || r.Verdict != verify.Valid || r.Actions != int64(*benchActions) {
			b.Fatalf("%v: %+v", err, r)
		}
	}
	each := b.Elapsed() / time.Duration(b.N)
	b.ReportMetric(float64(each.Microseconds())/float64(*benchActions), "µs/action")
	b.ReportMetric(float64(each)/float64(floor(*benchActions*audittest.SignaturesPerMerge)), "x-floor")
	b.ReportMetric(float64(peak)/(1<<20), "MiB-heap")
	if *benchKeep != "" {
		b.Log(o.Root, o.Now, os.Rename(dir, *benchKeep))
	}
}

func generate(b *testing.B, actions int) (string, verify.AuditOptions) {
	f := audittest.New(b)
	for n := range actions {
		f.Advance(time.Second)
		f.Merge(n + 1)
		f.Forget()
	}
	return f.Export(export.Period{}), verify.AuditOptions{Root: f.Root, Now: f.Now.Std()}
}

// floor times so many Ed25519 checks of a message of a statement's usual length.
func floor(signatures int) time.Duration {
	key, message := keytest.Ed25519("floor"), make([]byte, 800)
	public, signature := key.Public().(ed25519.PublicKey), ed25519.Sign(key, message)
	var all sync.WaitGroup
	start, cores := time.Now(), runtime.GOMAXPROCS(0)
	for range cores {
		all.Go(func() {
			for range signatures / cores {
				ed25519.Verify(public, message, signature)
			}
		})
	}
	all.Wait()
	return time.Since(start)
}
