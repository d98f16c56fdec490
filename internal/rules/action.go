package rules

import (
	"cmp"
	"maps"
	"slices"

	"github.com/countersign/countersign/attest"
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

// ResolvedBy reports whether the action's escalation goes to this approver.
func (a Action) ResolvedBy(b *format.Binding, approver *format.Certificate) bool {
	return gate.Resolves(b, approver) && approver.Principal != a.EscalatedBy
}

// Objection returns the refusal, hold or escalation that these approvals do not
// overcome. An escalation asks someone to look at this action, so no standing
// decision answers it.
func (a Action) Objection(b *format.Binding, approvals []*signed.Decision, now format.Time) error {
	if a.RefusedBy != "" {
		return attest.ActionRefused.Errorf("%s refused the action", a.RefusedBy)
	}
	for _, who := range slices.Sorted(maps.Keys(a.Holds)) {
		if now < a.Holds[who] {
			return attest.ActionHeld.Errorf("%s holds the action until %s, or until they decide again", who, a.Holds[who])
		}
	}
	if a.EscalatedBy != "" && !slices.ContainsFunc(approvals, func(d *signed.Decision) bool {
		return !d.Body.IsStanding() && a.ResolvedBy(b, d.By.Certificate)
	}) {
		return attest.ActionEscalated.Errorf("%s escalated the action, so it needs an approval from the role %s", a.EscalatedBy, b.Gate.Escalation)
	}
	return nil
}

// Decided is an eligible approver's decision.
type Decided struct{ Decision *signed.Decision }

func (e Decided) apply(s State) error {
	d, who := e.Decision.Body, e.Decision.By.Principal
	if err := inVisit(s, e.Decision); err != nil {
		return err
	}
	if d.IsStanding() {
		noteTenure(s, e.Decision)
		return nil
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
