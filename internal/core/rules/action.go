package rules

import (
	"maps"
	"slices"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/gate"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
)

// An Action is all that has happened to one action.
type Action struct {
	ID attest.ID `json:"-"`

	RefusedBy   string                 `json:"refusedBy,omitempty"`
	EscalatedBy string                 `json:"escalatedBy,omitempty"`
	Holds       map[string]format.Time `json:"holds,omitempty"` // until when, by principal
	Words       map[string]attest.ID   `json:"words,omitempty"` // the last decision of each principal

	Spent    bool      `json:"spent,omitzero"`
	Counted  bool      `json:"counted,omitzero"`  // it took no grant, and gets no manifest
	Reported bool      `json:"reported,omitzero"` // its actor's host said that it ran
	Failure  string    `json:"failure,omitempty"` // and the code with which it failed
	Actor    attest.ID `json:"actor,omitempty"`   // the certificate
	Tool     string    `json:"tool,omitempty"`
	Binding  attest.ID `json:"binding,omitempty"` // that admitted it
	Owner    string    `json:"owner,omitempty"`   // of that binding

	EffectKey attest.ID `json:"effectKey,omitempty"` // the stated one, while it holds its keys
	// Lost is set if ID is that of a claim which the ledger lost. It is that claim's action.
	Lost attest.ID `json:"lost,omitempty"`
	// Before has, for each of its keys, the attempt before it, or else itself.
	Before map[attest.ID]attest.ID `json:"before,omitempty"`

	Files     int   `json:"files,omitzero"` // in its set
	StoppedAt int64 `json:"stoppedAt,omitzero"`
	Settled   bool  `json:"settled,omitzero"` // none of them is unresolved
	// Of and Name are set if this is the attempt at one file of that action's set.
	Of   attest.ID `json:"of,omitempty"`
	Name string    `json:"name,omitempty"`

	Manifest attest.ID `json:"manifest,omitempty"`
	Dispatch string    `json:"dispatch,omitempty"`
	Outcome  string    `json:"outcome,omitempty"`
	Undone   bool      `json:"undone,omitzero"` // a probe has since seen its merge taken off the branch

	Releasers []Releaser  `json:"releasers,omitempty"`
	Agreed    format.Time `json:"agreed,omitzero"` // since when the release has waited only for the probe
	Released  bool        `json:"released,omitzero"`
}

// ActionOf returns the state of an action.
func ActionOf(s State, id attest.ID) Action {
	a := load[Action](s, key("action", id))
	a.ID = id
	return a
}

func (a Action) save(s State) { store(s, key("action", a.ID), a) }

// Unspent checks that the action has not been claimed or counted.
func (a Action) Unspent() error {
	if a.Counted {
		return attest.ActionSpent.Errorf("the action is spent: it runs at most once, and was only counted, so it has no packet")
	}
	if a.Spent {
		return attest.ActionSpent.Errorf("the action is spent: it runs at most once, and `countersign export` gives its packet again")
	}
	return nil
}

// Open reports whether a claim has no manifest, or one that leaves it unresolved.
func (a Action) Open() bool { return a.Outcome == "" || a.Outcome == format.Unresolved && !a.Settled }

// ResolvedBy reports whether the action's escalation goes to this approver.
func (a Action) ResolvedBy(b *format.Binding, approver *format.Certificate) bool {
	return gate.InEscalationRole(b, approver) && approver.Principal != a.EscalatedBy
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
			return attest.ActionHeld.Errorf("%s holds the action %s", who, holdEnd(a.Holds[who]))
		}
	}
	if a.EscalatedBy != "" && !slices.ContainsFunc(approvals, func(d *signed.Decision) bool {
		return !d.Body.IsStanding() && a.ResolvedBy(b, d.By.Certificate)
	}) {
		return attest.ActionEscalated.Errorf("%s escalated the action, so it needs an approval from the role %s", a.EscalatedBy, b.Gate.Escalation)
	}
	return nil
}
