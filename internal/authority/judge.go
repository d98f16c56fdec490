package authority

import (
	"cmp"
	"slices"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/chain"
	"github.com/countersign/countersign/internal/core/gate"
	"github.com/countersign/countersign/internal/core/rules"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
)

// covering returns the bindings in force that reach an action.
func (t *tx) covering(a *signed.Action) ([]*signed.Binding, error) {
	work := rules.WorkOf(t, a.Body.Work)
	if err := t.stands(a.Envelope, a.By); err != nil {
		return nil, err
	}
	if err := work.Open(a.Body.Work); err != nil {
		return nil, err
	}
	return work.Admitting(t.InForce(), a.Body.Tool, func(b *format.Binding) error {
		if err := gate.Covers(b, a.By.Certificate, a.Body); err != nil {
			return err
		}
		return rules.Reachable(t, b, a)
	})
}

// judge resolves the gates of the bindings that reach an action. The first
// hearing gives the answer: it admits the action, or else comes nearest to.
func (t *tx) judge(a *signed.Action) ([]*hearing, error) {
	if err := rules.ActionOf(t, a.ID()).Unspent(); err != nil {
		return nil, err
	}
	hearings, err := t.convene(a)
	if err != nil {
		return nil, err
	}
	if h := upheld(hearings); h != nil {
		return []*hearing{h}, nil
	}
	hearings = filter(hearings, (*hearing).governing)
	for i, h := range hearings {
		h.resolve()
		if h.admitted != nil {
			hearings[0], hearings[i] = h, hearings[0]
			return hearings, nil
		}
	}
	// Nobody is asked to decide under a binding that could not admit anyway.
	if open := filter(hearings, func(h *hearing) bool { return attest.KindOf(h.obstacle) != attest.Refused }); len(open) > 0 {
		return open, nil
	}
	return hearings, nil
}

// convene returns a hearing, as yet unresolved, for each binding under which an
// action might be admitted. Any one that undercuts no other is enough, unless
// the doctrine of some objects: then those are heard, the gravest objection
// first, and the others only if none of those governs. At least one governs.
func (t *tx) convene(a *signed.Action) ([]*hearing, error) {
	bindings, err := t.covering(a)
	if err != nil {
		return nil, err
	}
	var hearings []*hearing
	for _, b := range bindings {
		h := &hearing{tx: t, action: a, binding: b, undercuts: rules.NotDisplaced(t.book(), b.Body, a)}
		h.gatherEvidence()
		if err := h.consult(); err != nil {
			return nil, err
		}
		// What guards the emergency exit must not close the ordinary way.
		if h.objection() == noObjection || !b.Body.BreakGlass || bindings[0].Body.BreakGlass {
			hearings = append(hearings, h)
		}
	}
	governing := filter(hearings, (*hearing).governing)
	if len(governing) == 0 {
		return nil, hearings[0].undercuts
	}
	objecting := filter(hearings, func(h *hearing) bool { return h.objection() != noObjection })
	slices.SortStableFunc(objecting, func(x, y *hearing) int { return cmp.Compare(y.objection(), x.objection()) })
	if slices.ContainsFunc(objecting, (*hearing).governing) {
		return objecting, nil
	}
	return append(objecting, governing...), nil
}

func (h *hearing) governing() bool { return h.undercuts == nil }

// upheld returns the first hearing whose objection has not been met, or nil.
func upheld(hearings []*hearing) *hearing {
	for _, h := range hearings {
		if h.objection() == noObjection {
			continue
		}
		h.resolve()
		if h.admitted == nil {
			return h
		}
	}
	return nil
}

// governs checks, as an action is spent, what the rules cannot: that doctrine
// still lets its binding admit it. No grant outranks doctrine.
func (t *tx) governs(c *chain.Chain) error {
	// Doctrine is not asked about what is past, or no longer admitted.
	if err := rules.ActionOf(t, c.Action.ID()).Unspent(); err != nil {
		return err
	}
	if err := c.Admit(t.Index, t.point()); err != nil {
		return err
	}
	hearings, err := t.convene(c.Action)
	if err != nil {
		return err
	}
	if h := upheld(hearings); h != nil {
		return h.obstacle
	}
	if !slices.ContainsFunc(hearings, func(h *hearing) bool { return h.binding.ID() == c.Binding.ID() }) {
		return attest.BindingRetired.Errorf("binding %s no longer governs this action", c.Binding.Body.Name)
	}
	return nil
}

// filter returns a new slice of the items to keep.
func filter[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}
