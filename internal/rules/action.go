package rules

import (
	"cmp"
	"maps"
	"slices"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/chain"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/gate"
	"github.com/countersign/countersign/internal/signed"
)

// An Action is all that has happened to one action.
type Action struct {
	RefusedBy   string                 `json:"refusedBy,omitempty"`
	EscalatedBy string                 `json:"escalatedBy,omitempty"`
	Holds       map[string]format.Time `json:"holds,omitempty"` // until when, by principal
	Spent       bool                   `json:"spent,omitzero"`
	Owner       string                 `json:"owner,omitempty"`     // of the binding that admitted it
	EffectKey   attest.ID              `json:"effectKey,omitempty"` // while it holds one
	Manifest    attest.ID              `json:"manifest,omitempty"`
	Dispatch    string                 `json:"dispatch,omitempty"`
	Outcome     string                 `json:"outcome,omitempty"`
}

// ActionOf returns the state of an action.
func ActionOf(s State, id attest.ID) Action { return load[Action](s, key("action", id)) }

// Unspent checks that the action has not been claimed or counted.
func (a Action) Unspent() error {
	if a.Spent {
		return attest.ActionSpent.Errorf("the action is spent: it runs at most once, and `countersign export` gives its packet again")
	}
	return nil
}

// Objection returns the refusal, hold or escalation that these approvers'
// decisions do not overcome.
func (a Action) Objection(b *format.Binding, approvers []*format.Certificate, now format.Time) error {
	if a.RefusedBy != "" {
		return attest.ActionRefused.Errorf("%s refused the action", a.RefusedBy)
	}
	for _, who := range slices.Sorted(maps.Keys(a.Holds)) {
		if now < a.Holds[who] {
			return attest.ActionHeld.Errorf("%s holds the action until %s, or until they decide again", who, a.Holds[who])
		}
	}
	if a.EscalatedBy != "" && !slices.ContainsFunc(approvers, func(c *format.Certificate) bool {
		return gate.Resolves(b, c) && c.Principal != a.EscalatedBy
	}) {
		return attest.ActionEscalated.Errorf("%s escalated the action, so it needs an approval from the role %s", a.EscalatedBy, b.Gate.Escalation)
	}
	return nil
}

// Decided is an eligible approver's decision.
type Decided struct{ Decision *signed.Decision }

func (e Decided) apply(s State) error {
	d, who := e.Decision.Body, e.Decision.By.Principal
	if err := InVisit(s, e.Decision); err != nil || d.IsStanding() {
		return err
	}
	a := ActionOf(s, d.Action)
	if err := a.Unspent(); err != nil {
		return err
	}
	if a.RefusedBy != "" {
		return attest.ActionRefused.Errorf("%s refused the action, which ends it", a.RefusedBy)
	}
	if _, held := a.Holds[who]; !held && d.Verdict == format.Admit {
		return nil
	}
	delete(a.Holds, who)
	switch d.Verdict {
	case format.Refuse:
		a.RefusedBy = who
	case format.Escalate:
		a.EscalatedBy = cmp.Or(a.EscalatedBy, who)
	case format.Hold:
		if a.Holds == nil {
			a.Holds = map[string]format.Time{}
		}
		a.Holds[who] = d.NotAfter
	}
	store(s, key("action", d.Action), a)
	return nil
}

// Spent is a claim, or a call that is only counted.
type Spent struct {
	Chain *chain.Chain
	Time  format.Time
	// Step and Check fill in what the claim must say.
	Budgets   []format.Budget
	EffectKey attest.ID
}

// Check is [Step] with nothing changed.
func (e *Spent) Check(s State) (err error) {
	c := e.Chain
	a := ActionOf(s, c.Action.ID())
	if err := cmp.Or(a.Unspent(), Reachable(s, c.Binding.Body, c.Action)); err != nil {
		return err
	}
	if err := a.Objection(c.Binding.Body, gate.Signers(c.Decisions), e.Time); err != nil && !c.Shadow() {
		return err
	}
	for _, d := range c.Decisions {
		if err := InVisit(s, d); err != nil {
			return err
		}
	}
	e.Budgets = nil
	for _, l := range c.Limits() {
		n := load[int64](s, e.budgetKey(l.ID)) + 1
		if err := l.Allows(n); err != nil {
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
	if action.Body.Tool == format.AdvanceTool {
		w := WorkOf(s, action.Body.Work)
		w.Stage, w.Visit = action.Body.Fields["to"], action.ID()
		store(s, key("work", action.Body.Work), w)
	}
	if e.Chain.Tool.Merges() {
		noteMerge(s, action)
	}
}

// Sealed is a manifest.
type Sealed struct{ Manifest *signed.Manifest }

func (e Sealed) apply(s State) error {
	m := e.Manifest.Body
	a := ActionOf(s, m.Action)
	switch {
	case !a.Spent:
		return attest.LinkMismatch.Errorf("action %s was never claimed", m.Action.Short())
	case m.Supersedes != a.Manifest:
		return attest.Conflict.Errorf("another manifest of action %s was sealed first", m.Action.Short())
	case a.Manifest != "" && a.Outcome != format.Unresolved:
		return attest.Conflict.Errorf("the outcome %s is final", a.Outcome)
	case a.Manifest != "" && a.Dispatch != format.DispatchUnknown && a.Dispatch != m.Dispatch:
		return attest.Conflict.Errorf("the dispatch record %s is final", a.Dispatch)
	}
	a.Manifest, a.Dispatch, a.Outcome = e.Manifest.ID(), m.Dispatch, m.Outcome
	if m.Outcome == format.Failed {
		a.release(s)
	}
	store(s, key("action", m.Action), a)
	return nil
}

func (a *Action) release(s State) {
	if a.EffectKey != "" {
		s.Set(key("effect", a.EffectKey), "")
		a.EffectKey = ""
	}
}
