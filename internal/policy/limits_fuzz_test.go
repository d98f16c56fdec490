package policy

import (
	"fmt"
	"math/big"
	"testing"
)

// A limit that is read from a flag bounds something, and is the one that approvers are shown.
func FuzzLimit(f *testing.F) {
	f.Add("sum=amount,max=500.25,per=24h")
	f.Add("count=3, per=P1W2DT3S, by=actor")
	f.Fuzz(func(t *testing.T, text string) {
		l, err := ParseLimit(text)
		if err != nil {
			return
		}
		shown := fmt.Sprintf("count=%s,per=%s", l.Most(), l.Window())
		if l.Sum != "" {
			shown = fmt.Sprintf("sum=%s,max=%s,per=%s", l.Measure(), l.Most(), l.Window())
		}
		if l.By != "" {
			shown += ",by=" + l.By
		}
		if again, err := ParseLimit(shown); err != nil || again != l {
			t.Errorf("%q is shown as %q, which is %v: %v", text, shown, again, err)
		}
		if most, ok := new(big.Rat).SetString(l.Most()); !ok || most.Sign() < 0 || l.Per < 1 {
			t.Errorf("%q is read as %+v", text, l)
		}
	})
}
