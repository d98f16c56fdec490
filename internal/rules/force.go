package rules

import (
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/gate"
)

// Force spends the action whether or not that was allowed. It is for an audit,
// which must judge later leaves against what happened. A budget that its claim
// counts higher than the log does takes the claim's count, so that one gap is
// not found again in every claim after it.
func (e *Spent) Force(s State, said []format.Budget) {
	e.Budgets = nil
	for i, l := range e.Chain.Limits() {
		n := load[int64](s, e.budgetKey(l.ID)) + 1
		if i < len(said) && said[i].ID == l.ID {
			n = max(n, said[i].Count)
		}
		e.Budgets = append(e.Budgets, format.Budget{ID: l.ID, Count: n})
	}
	e.EffectKey, _ = gate.EffectKey(e.Chain.Tool, e.Chain.Action.Body) // then it takes none
	e.charge(s)
}
