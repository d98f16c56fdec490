package rules

import (
	"testing"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
)

func TestOnlyAVersion1LogLetsAWildcardClimb(t *testing.T) {
	docs := format.Match{"order": {Pattern: "docs/**"}}
	for want, limit := range map[attest.Reason]func(*world) []*signed.Decision{
		attest.OutsideMatch: func(w *world) []*signed.Decision { w.binding.Body.Match = docs; return nil },
		attest.WorkNarrowed: func(w *world) []*signed.Decision {
			work := WorkOf(w, "w")
			work.Narrowings = []format.Narrowing{{Match: docs}}
			store(w, key("work", "w"), work)
			return nil
		},
		attest.DecisionMismatch: func(w *world) []*signed.Decision {
			d := format.Decision{Verdict: format.Admit, Standing: format.Standing{Actor: "agent", Profile: "clerk", Match: docs}}
			decision, decide := w.decision(d)
			w.must(t, decide, "")
			return []*signed.Decision{decision}
		},
	} {
		w := newWorld(t, 0)
		c := w.chain(w.action("read", "docs/../key"), limit(w)...)
		if err := Spendable(w.log(), c, 0); err != nil {
			t.Errorf("a log of version 1 no longer replays: %v", err)
		}
		Upgrade(w)
		if err := Spendable(w.log(), c, 0); attest.ReasonOf(err) != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
