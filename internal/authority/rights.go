package authority

import (
	"slices"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/gate"
	"github.com/countersign/countersign/internal/core/rules"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
)

// This file holds what the caller reads to what they are entitled to. Roots,
// certificates and the journal's entries are for everyone, since each party
// checks signatures for itself.

// forAssessors opens a call to the one role that every other call refuses.
func (s Session) forAssessors() Session {
	s.assessable = true
	return s
}

func (t *tx) readsAll() bool { return t.local || gate.ReadsAll(t.caller) }

func (t *tx) mustReadAll() error {
	if !t.readsAll() {
		return attest.Forbidden.Errorf("%s may read only their own part of the log: the whole takes a key of the role assessor, an approver of every scope, or the root", t.caller.Principal)
	}
	return nil
}

func (t *tx) readsBinding(b *format.Binding) bool {
	return t.readsAll() || gate.ReadsBinding(t.caller, b)
}

// readsShape reports whether the caller has a part in any stage of a shape of work.
func (t *tx) readsShape(shape string) bool {
	return t.readsAll() || slices.ContainsFunc(t.InForce(), func(b *signed.Binding) bool { return b.Body.Attach.Shape == shape && t.readsBinding(b.Body) })
}

func (t *tx) readsAction(a *signed.Action) bool {
	return t.readsAll() || gate.ReadsAction(t.caller, a.By.Principal, a.Body.Tool, t.concerned(a))
}

// concerned returns the binding that admitted an action. Until one has, it
// returns those that reach it, and those under which it has been decided on.
func (t *tx) concerned(a *signed.Action) (bindings []*format.Binding) {
	add := func(id attest.ID) {
		if b, ok := t.published(id).(*format.Binding); ok {
			bindings = append(bindings, b)
		}
	}
	if state := rules.ActionOf(t, a.ID()); state.Spent {
		add(state.Binding)
		return bindings
	}
	work := rules.WorkOf(t, a.Body.Work)
	for _, b := range t.InForce() {
		if _, bound := b.Body.Tools[a.Body.Tool]; bound && work.Under(b.Body) && gate.Within(b.Body, b.Body.Match, a.Body.Fields) == nil {
			bindings = append(bindings, b.Body)
		}
	}
	for _, d := range t.decisions(a.ID()) {
		add(d.Body.Binding)
	}
	return bindings
}

// published returns what a statement of the journal says, or nil.
func (t *tx) published(id attest.ID) format.Predicate {
	if e := t.Find(id); e != nil {
		return format.PredicateOf(e)
	}
	return nil
}

// readsStanding reports whether the caller may see a standing decision.
func (t *tx) readsStanding(d *format.Decision) bool {
	b, ok := t.published(d.Binding).(*format.Binding)
	return ok && t.readsBinding(b) && (t.caller.Role != format.RoleActor || t.caller.Principal == d.Standing.Actor)
}

// reads reports whether the caller may see a statement of any kind.
func (t *tx) reads(e *attest.Envelope) bool {
	if t.readsAll() {
		return true
	}
	switch p := format.PredicateOf(e).(type) {
	case *format.Root, *format.Certificate:
		return true
	case *format.Binding:
		return t.readsBinding(p)
	case *format.Action:
		return t.readsActionID(e.ID())
	case *format.Decision:
		if p.IsStanding() {
			return t.readsStanding(p)
		}
		return t.readsActionID(p.Action)
	case *format.Claim:
		return t.readsActionID(p.Action)
	case *format.Change:
		if p.Op == format.OpRestore {
			return true // it names the epoch, which everyone signs under
		}
	}
	signer, ok := t.published(format.HeaderOf(e).Signer).(*format.Certificate)
	return ok && signer.Principal == t.caller.Principal && signer.Role == t.caller.Role
}

func (t *tx) readsActionID(id attest.ID) bool {
	_, _, err := t.visible(id)
	return err == nil
}

// readsBranch reports whether the caller has a part in merges into a branch.
func (t *tx) readsBranch(repo, base string) bool {
	fields := rules.BranchFields(repo, base)
	for _, b := range t.InForce() {
		if t.readsBinding(b.Body) && gate.Allows(b.Body, fields) {
			return true
		}
	}
	return false
}
