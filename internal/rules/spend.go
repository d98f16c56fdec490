package rules

import (
	"cmp"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/chain"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/gate"
)

// Spent is a claim, or a call that is only counted.
type Spent struct {
	Chain *chain.Chain
	Time  format.Time
	// Step and Check fill in what the claim must say.
	Budgets   []format.Budget
	EffectKey attest.ID
}

// Check is [Step] with nothing changed.
func (e *Spent) Check(s State) error {
	c := e.Chain
	a := ActionOf(s, c.Action.ID())
	if err := cmp.Or(a.Unspent(), Reachable(s, c.Binding.Body, c.Action)); err != nil {
		return err
	}
	if err := a.Objection(c.Binding.Body, c.Decisions, e.Time); err != nil && !c.Shadow() {
		return err
	}
	for _, d := range c.Decisions {
		if err := Unbroken(s, d); err != nil {
			return err
		}
	}
	return e.Possible(s)
}

// Possible is the part of [Spent.Check] that no further decision could change:
// the Rule of Two, the budgets and the effect key.
func (e *Spent) Possible(s State) (err error) {
	c := e.Chain
	if err := apart(s, c); err != nil && !c.Shadow() {
		return err
	}
	e.Budgets = nil
	for _, l := range c.Limits() {
		n := load[int64](s, e.budgetKey(l.ID)) + 1
		if err := l.Allows(n); err != nil && l.ID == c.Binding.ID() {
			return attest.BudgetExceeded.Errorf("binding %s allows %d effects in one work item, and %q has had them", c.Binding.Body.Name, l.Max, c.Action.Body.Work)
		} else if err != nil {
			return err
		}
		e.Budgets = append(e.Budgets, format.Budget{ID: l.ID, Count: n})
	}
	if e.EffectKey, err = gate.EffectKey(c.Tool, c.Action.Body); err != nil || e.EffectKey == "" {
		return err
	}
	if holder := attest.ID(s.Get(key("effect", e.EffectKey))); holder != "" {
		return attest.EffectKeyTaken.Errorf("action %s already holds the same %q: propose again from the present state, or, if that write will never land, have an approver `countersign release` it", holder.Short(), c.Tool.EffectKey)
	}
	return nil
}

// budgetKey counts a binding's effects by its name, so that a new version does
// not refill the budget of work that is under way.
func (e *Spent) budgetKey(id attest.ID) string {
	if c := e.Chain; id == c.Binding.ID() {
		return bindingBudget(c.Binding.Body.Name, c.Action.Body.Work)
	}
	return key("budget", id)
}

func bindingBudget(name, work string) string {
	return key("budget", format.Sum([]byte(name)).Hex()+"/"+work)
}

// Effects returns how many effects a standing decision has had.
func Effects(s State, decision attest.ID) int64 { return load[int64](s, key("budget", decision)) }

// BindingEffects returns how many effects a binding has had in one work item.
func BindingEffects(s State, name, work string) int64 {
	return load[int64](s, bindingBudget(name, work))
}

func (e *Spent) apply(s State) error {
	if err := e.Check(s); err != nil {
		return err
	}
	e.charge(s)
	return nil
}

func (e *Spent) charge(s State) {
	action := e.Chain.Action
	for _, b := range e.Budgets {
		store(s, e.budgetKey(b.ID), b.Count)
	}
	if e.EffectKey != "" {
		s.Set(key("effect", e.EffectKey), string(action.ID()))
	}
	store(s, key("action", action.ID()), Action{Spent: true, Owner: e.Chain.Binding.Body.Owner, EffectKey: e.EffectKey})
	expose(s, e.Chain)
	if action.Body.Tool == format.AdvanceTool {
		w := WorkOf(s, action.Body.Work)
		w.Stage, w.Visit = action.Body.Fields["to"], action.ID()
		store(s, key("work", action.Body.Work), w)
	}
	if e.Chain.Tool.Merges() {
		noteMerge(s, action)
	}
}
