package bench

import (
	"fmt"
	"os"
	"testing"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/testkit/testenv"
	"github.com/countersign/countersign/verify"
)

// BenchmarkJournalSize gives a packet's size and its cost to verify, and the cost of
// a feed, as the journal grows. Half of it is revocations, which makes the longest proofs.
func BenchmarkJournalSize(b *testing.B) {
	for _, entries := range []int64{100, 1_000_000} {
		b.Run(fmt.Sprint(entries), func(b *testing.B) {
			s := grown(b, entries, entries, 5)
			path := s.Path("packet")
			sent := s.packet(s.act()).Bytes()
			must(b, os.WriteFile(path, sent, 0o600))
			check := func() {
				must(b, verify.Packet(testenv.Must(attest.Parse(sent)), verify.Options{Root: attest.ID(s.Root), Now: s.Now()}).Err())
			}
			spent := interleave(b, cpu, 50, check)
			reportTime(b, "verify", spent[0])
			b.ReportMetric(float64(len(sent)), "B/packet")
			b.ReportMetric(timed(func() { s.Must("journal", "publish", s.Path("feed")) }).Seconds(), "s-publish")
			b.ReportMetric(timed(func() { s.Must("refresh", path, "--from", s.Path("feed"), "--root", s.Root) }).Seconds(), "s-refresh")
		})
	}
}
