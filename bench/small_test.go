package bench

import (
	"fmt"
	"os"
	"runtime/debug"
	"testing"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/testkit/testenv"
	"github.com/countersign/countersign/verify"
)

// BenchmarkJournalSize gives a packet's size and its cost to verify, and the cost of
// a feed, as the journal grows. Half of it is revocations, which makes the longest proofs.
func BenchmarkJournalSize(b *testing.B) {
	var checks []func()
	for _, entries := range []int64{100, 1_000_000} {
		b.Run(fmt.Sprint(entries), func(b *testing.B) {
			s := grown(b, entries, entries, 5)
			path, sent, o := s.Path("packet"), s.packet(s.act()).Bytes(), verify.Options{Root: attest.ID(s.Root), Now: s.Now()}
			must(b, os.WriteFile(path, sent, 0o600))
			checks = append(checks, func() { testenv.Must(0, verify.Packet(testenv.Must(attest.Parse(sent)), o).Err()) })
			b.ReportMetric(timed(func() { s.Must("journal", "publish", s.Path("feed")) }).Seconds(), "s-publish")
			for b.Loop() {
				s.Must("refresh", path, "--from", s.Path("feed"), "--root", s.Root)
			}
			b.ReportMetric(float64(len(sent)), "B/packet")
		})
	}
	// By now the ledgers are closed, so the collector does not charge their memory to the packets.
	b.Run("verify", func(b *testing.B) {
		debug.FreeOSMemory()
		spent := interleave(b, cpu, 50, checks...)
		reportTime(b, "100", spent[0])
		reportTime(b, "1000000", spent[1])
	})
}
