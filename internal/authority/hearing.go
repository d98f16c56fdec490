package authority

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/core/chain"
	"github.com/countersign/countersign/internal/core/gate"
	"github.com/countersign/countersign/internal/core/journal"
	"github.com/countersign/countersign/internal/core/rules"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/format/match"
)

// A hearing is one binding's gate, for one action.
type hearing struct {
	*tx
	action  *signed.Action
	binding *signed.Binding

	// What is found before anyone's decision is read.
	evidence  []format.Evidence
	failures  []error  // a signer's latest result, for each requirement of which that is a failure
	uncovered error    // why it does not reach every file of a set
	met       []string // the names of the requirements that it meets
	ruling    ruling
	undercuts error // why it cannot admit the action, although its doctrine may object

	state      rules.Action
	objections rules.Objections // to other proposals of the same thing

	over      rules.Excesses // of the binding's limits
	unbounded error          // why no approval could take it past them

	heard  []api.Decision
	advice []api.Advice
	admits []*signed.Decision // that count
	lapsed error              // why a person's latest approval that does not count does not

	// Once it is resolved, one of these is set.
	admitted *chain.Chain
	obstacle error
}

// witnessStands reports whether evidence is from an outsider, or from a key of
// ours that has not been revoked.
func (t *tx) witnessStands(e format.Evidence) bool {
	witness := t.Find(e.Certificate)
	return e.Certificate == "" || witness != nil && t.Index.Stands(witness, journal.Now) == nil
}

func (h *hearing) tool() format.Tool { return h.binding.Body.Tools[h.action.Body.Tool] }

// resolve works out, once, what admits the action or what is in its way.
func (h *hearing) resolve() {
	if h.admitted == nil && h.obstacle == nil {
		h.hear()
		h.admitted, h.obstacle = h.admit()
	}
}

func (h *hearing) admit() (*chain.Chain, error) {
	c := &chain.Chain{Action: h.action, Binding: h.binding, Tool: h.tool()}
	// No decision could mend this, so nobody is asked for one.
	if err := rules.WithinLimits(h, c); err != nil {
		return nil, err
	}
	if err := rules.NotSuspended(h, h.binding.Body, h.action); err != nil && h.state.RefusedBy == "" {
		return nil, err
	}
	switch err := h.pass(c); {
	case err == nil:
	case c.Shadow() && attest.ReasonOf(err) != attest.Unavailable:
		c.Waived = string(attest.ReasonOf(err))
	default:
		return nil, err
	}
	if err := rules.Spendable(h.book(), c, h.Now()); err != nil {
		return nil, err
	}
	return c, nil
}

// pass takes c through the gate: it fills in the evidence and the decisions
// that admit it, or says what is missing.
func (h *hearing) pass(c *chain.Chain) (lacking error) {
	b, a := h.binding.Body, h.action
	c.Evidence, lacking = gate.Evidence(b, a.By.Certificate, a.Body, h.evidence)
	if h.uncovered != nil {
		lacking = h.uncovered
	}
	if len(h.failures) > 0 {
		lacking = h.failures[0]
	}
	state := h.state
	if state.RefusedBy != "" {
		return h.refused(state)
	}
	if h.unbounded != nil {
		return h.unbounded
	}
	if err := h.obey(&state); err != nil {
		return err
	}
	if lacking != nil {
		return waiting(lacking)
	}
	enough := func(ds []*signed.Decision) error {
		if err := state.Objection(b, ds, h.Now()); err != nil {
			return err
		}
		if err := h.objections.Answered(h.book(), b, ds); err != nil {
			return err
		}
		return gate.Quorum(b, a.Body.Tool, gate.Signers(ds))
	}
	switch err := enough(h.admits); {
	case err != nil && len(h.over) > 0 && attest.ReasonOf(err) == attest.ApprovalMissing:
		return h.awaiting(fmt.Errorf("%w: %v", h.over.Err(), err), h.undecided())
	case err != nil && attest.ReasonOf(h.lapsed) == attest.LimitExceeded && b.Gate.StandingOnly:
		return h.awaiting(h.lapsed, h.undecided())
	case err != nil:
		return h.missing(err)
	}
	c.Decisions = fewest(h.admits, enough)
	return nil
}

// fewest drops every decision that the others are enough without: each that is
// cited is charged, and could void the packet. Standing ones go first, to spare
// their budgets, and then people's.
func fewest(decisions []*signed.Decision, enough func([]*signed.Decision) error) []*signed.Decision {
	cost := func(d *signed.Decision) int {
		switch {
		case d.Body.IsStanding():
			return 2
		case d.By.Human:
			return 1
		}
		return 0
	}
	cited := slices.SortedStableFunc(slices.Values(decisions), func(x, y *signed.Decision) int { return cmp.Compare(cost(x), cost(y)) })
	for i := len(cited) - 1; i >= 0; i-- {
		if fewer := slices.Concat(cited[:i], cited[i+1:]); enough(fewer) == nil {
			cited = fewer
		}
	}
	return cited
}

// hear reads the decisions that bear on the action, under any version of the binding.
func (h *hearing) hear() {
	a, name := h.action, h.binding.Body.Name
	h.state, h.objections = rules.ActionOf(h, a.ID()), rules.ObjectionsTo(h.book(), h.tool(), a, h.Now())
	h.over, h.unbounded = rules.Exceeded(h, h.binding, a, h.Now())
	for _, d := range h.decisions(a.ID()) {
		under, ok := format.PredicateOf(h.Find(d.Body.Binding)).(*format.Binding)
		if !ok || under.Name != name {
			continue
		}
		if owner := rules.Advises(under, d.By.Certificate); owner != "" {
			h.advice = append(h.advice, api.Advice{Owner: owner, Verdict: d.Body.Verdict, Source: d.By.Principal})
		} else {
			h.heard = append(h.heard, h.weigh(d))
		}
	}
	ended := false // of the standing decisions that have, only the latest is worth showing
	for _, d := range h.standing(a.Body.Work, name) {
		if s := d.Body.Standing; s.Actor != a.By.Principal || s.Tool != "" && s.Tool != a.Body.Tool || match.Check(s.Match, a.Body.Fields) != nil || match.Confined(s.Match, a.Body.Fields) != nil {
			continue
		}
		if heard := h.weigh(d); heard.Lapsed == nil || !ended {
			h.heard, ended = append(h.heard, heard), ended || heard.Lapsed != nil
		}
	}
}

// weigh counts a decision if it admits the action, and describes it.
func (h *hearing) weigh(d *signed.Decision) api.Decision {
	heard, err := h.describe(d)
	if replaced := h.state.LastWord(h, d); replaced != nil && d.Body.Verdict != format.Escalate {
		heard.Lapsed = api.AsError(replaced)
		return heard
	}
	if d.Body.Verdict != format.Admit {
		return heard
	}
	if err == nil {
		err = h.counts(d)
	}
	if err == nil {
		h.admits = append(h.admits, d)
	} else if d.By.Human {
		h.lapsed = cmp.Or(h.lapsed, err)
	}
	heard.Lapsed = api.AsError(err)
	return heard
}

// counts checks an approval that has not ended against this action.
func (h *hearing) counts(d *signed.Decision) error {
	if err := gate.Admits(h.binding, d, h.action, h.Now()); err != nil {
		return err
	}
	if err := h.over.Allow(h, d, h.action, h.Now()); err != nil {
		return err
	}
	if err := h.objections.Outweighed(d); err != nil || d.Body.Standing.Private == "" {
		return err
	}
	return gate.CheckPrivate(h.tool(), []*signed.Decision{d}, h.Arguments(h.action.ID()).Data, h.exampleSalts(d))
}

// exampleSalts returns the salts under which standing decisions commit to private arguments.
func (t *tx) exampleSalts(decisions ...*signed.Decision) (salts [][]byte) {
	for _, d := range decisions {
		if example := d.Body.Standing.Example; example != "" {
			salts = append(salts, t.Arguments(example).Salt)
		}
	}
	return salts
}
