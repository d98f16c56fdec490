package rules

import (
	"slices"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/chain"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
)

// spend judges a claim, or a call that is only counted.
func spend(l Log, e *Entry) error {
	c := e.Chain
	if err := proposed(l, c.Action); err != nil {
		return err
	}
	if err := Spendable(l, c, e.Time); err != nil {
		return err
	}
	if err := c.Admit(l.Index, e.Point); err != nil {
		return err
	}
	if err := governed(l, c); err != nil {
		return err
	}
	if c.Claim != nil {
		if err := checkClaim(l, c, e.Point); err != nil {
			return err
		}
	}
	charge(l, c, e.Time)
	return nil
}

// governed checks that no other binding displaces c's, and that its decisions are in the log.
func governed(l Log, c *chain.Chain) error {
	a := c.Action.Body
	governing := WorkOf(l, a.Work).InForce(l.InForce(), a.Tool)
	if !slices.ContainsFunc(governing, func(b *signed.Binding) bool { return b.ID() == c.Binding.ID() }) {
		return attest.BindingRetired.Errorf("binding %s no longer governs this action", c.Binding.Body.Name)
	}
	if err := NotDisplaced(l, c.Binding.Body, c.Action); err != nil {
		return err
	}
	for _, d := range c.Decisions {
		if _, logged := l.Place(d.ID()); !logged {
			return notLogged(d)
		}
	}
	return nil
}

func notLogged(d *signed.Decision) error {
	return attest.NotPublished.Errorf("the decision of %s is not in the log", d.By.Principal)
}

// checkClaim checks what a claim says of the log.
func checkClaim(l Log, c *chain.Chain, at chain.Point) error {
	claim := c.Claim.Body
	for i, b := range Budgets(l, c) {
		if claim.Budgets[i] != b {
			return attest.BudgetMiscounted.Errorf("by the log this is effect %d under %s, and the claim says otherwise", b.Count, b.ID.Short())
		}
	}
	if c.ClaimedAt() != at {
		return attest.ProofInvalid.Errorf("the claim says that it is entry %d of %s, and the log has it as entry %d of %s", claim.Index, claim.Time, at.Index, at.Time)
	}
	if claim.Journal != l.Index.TipAt(at.Index) {
		return attest.JournalForked.Errorf("the claim saw another journal than the one that came before it")
	}
	return nil
}

// Spendable checks an action and its decisions against the state alone.
func Spendable(s Log, c *chain.Chain, now format.Time) error {
	a := ActionOf(s, c.Action.ID())
	if err := a.Unspent(); err != nil {
		return err
	}
	if err := Reachable(s, c.Binding.Body, c.Action); err != nil {
		return err
	}
	if err := c.CheckConfined(); err != nil && Upgraded(s) {
		return err
	}
	if err := a.unopposed(s, c, now); err != nil && !c.Shadow() {
		return err
	}
	for _, d := range c.Decisions {
		if err := NotLapsed(s, d); err != nil {
			return err
		}
	}
	if err := WithinLimits(s, c); err != nil {
		return err
	}
	if err := withinWindows(s, c, now); err != nil && !c.Shadow() {
		return err
	}
	return NotSuspended(s, c.Binding.Body, c.Action)
}

// unopposed checks c's decisions against all that has been said since or against them.
func (a Action) unopposed(l Log, c *chain.Chain, now format.Time) error {
	if err := a.Objection(c.Binding.Body, c.Decisions, now); err != nil {
		return err
	}
	if err := Uncontradicted(l, c.EvidenceByFile()...); err != nil {
		return err
	}
	objections := ObjectionsTo(l, c.Tool, c.Action, now)
	for _, d := range c.Decisions {
		if err := a.LastWord(l, d); err != nil {
			return err
		}
		if err := objections.Outweighed(d); err != nil {
			return err
		}
	}
	return objections.Answered(l, c.Binding.Body, c.Decisions)
}

// WithinLimits is the part of [Spendable] that no further decision could change:
// the Rule of Two, the budgets and the effect key.
func WithinLimits(s State, c *chain.Chain) error {
	if err := checkRuleOfTwo(s, c); err != nil && !c.Shadow() {
		return err
	}
	limits := c.Ceilings()
	for i, b := range Budgets(s, c) {
		if err := limits[i].Allows(b.Count); err != nil && i == 0 {
			return attest.BudgetExceeded.Errorf("binding %s allows %d effects in one work item, and %q has had them", c.Binding.Body.Name, limits[i].Max, c.Action.Body.Work)
		} else if err != nil {
			return err
		}
	}
	return keysFree(s, c)
}

// Budgets returns what spending c's action brings each of its limits to.
func Budgets(s State, c *chain.Chain) []format.Budget {
	budgets := []format.Budget{{ID: c.Binding.ID(), Count: BindingEffects(s, c.Binding.Body.Name, c.Action.Body.Work) + 1}}
	for _, l := range c.Ceilings()[1:] {
		budgets = append(budgets, format.Budget{ID: l.ID, Count: Effects(s, l.ID) + 1})
	}
	return budgets
}

// Effects returns how many effects a standing decision has had.
func Effects(s State, decision attest.ID) int64 { return load[int64](s, key("budget", decision)) }

// BindingEffects returns how many effects a binding has had in one work item.
// They are counted by name, so that a new version refills nothing.
func BindingEffects(s State, name, work string) (n int64) {
	for _, name := range namesOf(s, "binding", name) {
		n = max(n, load[int64](s, bindingBudget(name, work)))
	}
	return n
}

func bindingBudget(name, work string) string {
	return key("budget", format.Sum([]byte(name)).Hex()+"/"+work)
}

// charge spends an action.
func charge(s State, c *chain.Chain, now format.Time) {
	action := c.Action
	for i, b := range Budgets(s, c) {
		// A forced claim that counts higher than the log is believed, so that one
		// gap is not found again in every claim after it.
		if c.Claim != nil && i < len(c.Claim.Body.Budgets) && c.Claim.Body.Budgets[i].ID == b.ID {
			b.Count = max(b.Count, c.Claim.Body.Budgets[i].Count)
		}
		if i == 0 {
			store(s, bindingBudget(c.Binding.Body.Name, action.Body.Work), b.Count)
		} else {
			store(s, key("budget", b.ID), b.Count)
		}
	}
	spendLimits(s, c, now, 1)
	noteUse(s, UsedBindings, c.Binding.Body.Name)
	a := Action{
		ID: action.ID(), Spent: true, Counted: c.Claim == nil, EscalatedBy: ActionOf(s, action.ID()).EscalatedBy,
		Owner: c.Binding.Body.Owner, Binding: c.Binding.ID(), Actor: action.Body.Signer, Tool: action.Body.Tool,
	}
	a.takeKeys(s, c)
	a.takeFiles(s, c)
	a.save(s)
	noteExposure(s, c)
	resolveEscalations(s, c.Tool, action, c.Decisions)
	if action.Body.Tool == format.AdvanceTool {
		w := WorkOf(s, action.Body.Work)
		w.Stage, w.Visit = action.Body.Fields["to"], action.ID()
		store(s, key("work", action.Body.Work), w)
	}
	if c.Tool.Merges() {
		noteMerge(s, action)
	}
}
