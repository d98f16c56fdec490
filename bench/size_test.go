package bench

import (
	"os"
	"path/filepath"
	"testing"
)

// BenchmarkLedgerSize reports what a confirmed refund on one exact decision adds
// to an SQLite ledger, before and after its arguments are pruned.
func BenchmarkLedgerSize(b *testing.B) {
	const actions = 200
	s := newShop(b, refunds(b, "https://payments.example.com"))
	size := func(before string) float64 {
		s.Must("ledger", "prune", "--before", before) // which also empties the write-ahead log
		info, err := os.Stat(filepath.Join(s.Dir, "ledger.db"))
		must(b, err)
		return float64(info.Size())
	}
	empty := size("2001-01-01")
	for range actions {
		s.act()
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric((size("2001-01-01")-empty)/actions, "B/action")
	b.ReportMetric((size("2999-01-01")-empty)/actions, "B/pruned")
}
