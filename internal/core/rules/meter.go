package rules

import (
	"fmt"
	"math/big"

	"github.com/countersign/countersign/internal/format"
)

// A meter adds up amounts by the second. It is a tree of pages over time, in which
// each page has the totals of its 64 parts. So a charge, a refund and the total since
// any second each touch one page of each level, however much has been charged.
type meter string

const (
	meterLevels = 5 // the parts of the top one are 194 days each
	meterBits   = 6
)

// page returns the key of the page of a level that holds a time, and which part of it does.
func (m meter) page(level int, at format.Time) (_ string, part int64) {
	part = int64(at) >> (level * meterBits)
	if level == meterLevels-1 {
		return key("meter", m), part
	}
	return key("meter", fmt.Sprintf("%s/%d/%d", m, level, part>>meterBits)), part % (1 << meterBits)
}

func (m meter) add(s State, at format.Time, amount *big.Rat) {
	for level := range meterLevels {
		name, part := m.page(level, at)
		totals := load[map[int64]string](s, name)
		if totals == nil {
			totals = map[int64]string{}
		}
		if total := new(big.Rat).Add(stored(totals[part]), amount); total.Sign() > 0 {
			totals[part] = decimal(total)
		} else {
			delete(totals, part)
		}
		store(s, name, totals)
	}
}

// after returns the total of all that is dated later than a time.
func (m meter) after(s State, since format.Time) *big.Rat {
	total := new(big.Rat)
	for level := range meterLevels {
		name, first := m.page(level, max(since, 0))
		for part, amount := range load[map[int64]string](s, name) {
			if part > first {
				total.Add(total, stored(amount))
			}
		}
	}
	return total
}

// stored reads what [decimal] wrote.
func stored(text string) *big.Rat {
	if text == "" {
		return new(big.Rat)
	}
	amount, ok := parseAmount(text, 4*maxAmountLength)
	if !ok {
		panic(Corrupt{fmt.Errorf("a limit's total is %.40q", text)})
	}
	return amount
}

// decimal writes a sum of decimals exactly.
func decimal(r *big.Rat) string {
	digits, _ := r.FloatPrec()
	return r.FloatString(digits)
}
