package rules

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"testing"

	"github.com/countersign/countersign/internal/format"
)

// A counting state counts its reads.
type counting struct {
	Map
	reads int
}

func (c *counting) Get(key string) string {
	c.reads++
	return c.Map.Get(key)
}

func TestAMeterAgreesWithAPlainSum(t *testing.T) {
	type charge struct {
		at    format.Time
		cents int64
	}
	r := rand.New(rand.NewPCG(1, 0))
	s, m, now := &counting{Map: Map{}}, meter("m"), format.Time(1_800_000_000)
	var charges []charge
	for range 600 {
		now += format.Time(r.Int64N(1 << r.IntN(25)))
		c := charge{now, r.Int64N(10_000)}
		m.add(s, c.at, big.NewRat(c.cents, 100))
		charges = append(charges, c)
		if back := &charges[r.IntN(len(charges))]; r.IntN(4) == 0 {
			m.add(s, back.at, big.NewRat(-back.cents, 100))
			back.cents = 0
		}
		since := charges[r.IntN(len(charges))].at + format.Time(r.IntN(3)-1)
		var want int64
		for _, c := range charges {
			if c.at > since {
				want += c.cents
			}
		}
		s.reads = 0
		if got := m.after(s, since); got.Cmp(big.NewRat(want, 100)) != 0 || s.reads != meterLevels {
			t.Fatalf("after %d charges: %s in %d reads, want %s", len(charges), decimal(got), s.reads, fmt.Sprint(want, " cents"))
		}
	}
}
