package bench

import (
	"context"
	"strconv"
	"testing"
	"time"

	"github.com/countersign/countersign/gateway"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/authority/ledger"
	"github.com/countersign/countersign/internal/core/journal"
	"github.com/countersign/countersign/internal/format"
)

// BenchmarkClaim compares the authority's claim, and the whole action around
// it, on a log of 1,000 entries and on one of 1,000,000 with 100,000 revocations.
func BenchmarkClaim(b *testing.B) {
	shops := []*shop{grown(b, 1_000, 0, 0), grown(b, 1_000_000, 100_000, 10)}
	shops[0].act()
	cold := timed(func() { shops[1].act() }) // in which each role reads the journal
	var claims, actions [2][]time.Duration
	for b.Loop() {
		for i, s := range shops {
			actions[i] = append(actions[i], timed(func() { s.act() }))
			claims[i] = append(claims[i], s.authority.lastClaim)
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(cold.Seconds(), "s-first-action")
	reportTime(b, "small", percentile(claims[0], 50))
	reportTime(b, "large", percentile(claims[1], 50))
	reportRatio(b, "claim", percentile(claims[1], 50), percentile(claims[0], 50))
	reportRatio(b, "action", percentile(actions[1], 50), percentile(actions[0], 50))
}

// A stopwatch is an authority that times its claims.
type stopwatch struct {
	api.Authority
	lastClaim time.Duration
}

func (s *stopwatch) Claim(ctx context.Context, r *gateway.ClaimRequest) (c *gateway.Claimed, err error) {
	s.lastClaim = timed(func() { c, err = s.Authority.Claim(ctx, r) })
	return c, err
}

// grown returns a shop whose log has been filled up to a size, and ends in so many
// entries of the journal, some of them revocations. The filling is real
// rows and hashes, about statements that nobody signed.
func grown(b *testing.B, size, entries, revocationsInTen int64) *shop {
	s := newShop(b, refunds(b, "https://payments.example.com"))
	l, err := ledger.Open(b.Context(), ledger.Place{Address: s.Path("home/ledger.db")})
	must(b, err)
	defer l.Close()
	var added []journal.Traced
	for full := false; !full; {
		must(b, l.Update(b.Context(), time.Now, func(t *ledger.Tx) error {
			for end := min(t.Size()+50_000, size); t.Size() < end; {
				id := format.Sum([]byte(strconv.FormatInt(t.Size(), 10)))
				if t.Size() < size-entries {
					t.Put(id, make([]byte, 1000))
					t.Append(format.KindAction, id)
					continue
				}
				// A retirement is filed where a certificate would be, and needs no statement.
				e := &format.Entry{Op: format.OpRetire, Target: format.Sum([]byte(id)), Type: format.KindEntry.Type(), ID: id, Previous: t.Tip().Hash, Time: t.Now()}
				if t.Size()%10 < revocationsInTen {
					e.Op, e.Reason = format.OpRevoke, "compromised"
				}
				e.Index = t.Append(format.KindChange, id)
				line, err := format.Marshal(e)
				if err != nil {
					return err
				}
				t.AppendEntry(t.Tip().Length+1, line)
				added = append(added, journal.Traced{Entry: e, Line: line})
			}
			if full = t.Size() >= size; full {
				journal.Tree{Pages: t}.Add(t.Tip().Length-int64(len(added)), added...)
			}
			return nil
		}))
	}
	return s
}
