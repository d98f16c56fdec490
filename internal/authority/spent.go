package authority

import (
	"cmp"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/authority/ledger"
	"github.com/countersign/countersign/internal/core/chain"
	"github.com/countersign/countersign/internal/core/rules"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
)

// describeSpent says what became of an action that was claimed or counted.
func (t *tx) describeSpent(s *api.Status, row *ledger.Action, state rules.Action) ([]*signed.Binding, error) {
	s.Release = t.describeRelease(state)
	if row.Claim == "" {
		s.State, s.Reported, s.Failure = api.Counted, state.Reported, attest.Reason(state.Failure)
		t.cite(s, t.openDecisions(t.countedUnder(row)))
		b, err := open[format.Binding](t, state.Binding)
		return []*signed.Binding{b}, err
	}
	c, err := t.latest(row)
	if err != nil {
		return nil, err
	}
	s.State, s.Dispatch, s.Seen, s.Evidence = cmp.Or(state.Outcome, api.Claimed), state.Dispatch, c.Seen(), c.Evidence
	s.Manifest, s.Voided = state.Manifest, api.AsError(t.voids(c))
	if state.Released && state.EffectKey == "" && state.Outcome != format.Confirmed && state.Outcome != format.Failed {
		s.State = api.Released
	}
	t.cite(s, c.Decisions)
	return []*signed.Binding{c.Binding}, nil
}

// cite lists the decisions that a spent action rests on.
func (t *tx) cite(s *api.Status, decisions []*signed.Decision) {
	for _, d := range decisions {
		heard, _ := t.describe(d)
		heard.Lapsed = nil // it counted when it was used
		s.Decisions = append(s.Decisions, heard)
	}
}

// countedUnder returns the decisions that the record of a counted call cites.
func (t *tx) countedUnder(row *ledger.Action) []attest.ID {
	for _, line := range t.RecordsAt(row.Since, row.ID) {
		var r format.Record
		if err := format.Unmarshal(line, &r); err != nil {
			t.Corrupt(err)
		}
		if r.Event == format.EventCall && r.Action == row.ID {
			return r.Decisions
		}
	}
	return nil
}

// voids returns the revocation that reaches back to a claimed action, if there is one.
func (t *tx) voids(c *chain.Chain) error {
	if err := c.Authorization().Stand(t.Index, c.ClaimedAt().Index); err != nil || c.Receipt == nil {
		return err
	}
	return c.Account().Stand(t.Index, c.SealedAt().Index)
}

// latest returns a claimed action's chain, as far as it goes.
func (t *tx) latest(row *ledger.Action) (*chain.Chain, error) {
	if row.Receipt == "" {
		return chain.OpenClaim(t.Roots, t.gather(row.Claim), row.Claim)
	}
	return chain.OpenReceipt(t.Roots, t.gather(row.Receipt), row.Receipt)
}

// describeRelease returns nil if nobody has signed a release that could still matter.
func (t *tx) describeRelease(a rules.Action) *api.Release {
	switch {
	case a.Released:
		return &api.Release{By: a.Releasers, Done: true, Retry: a.Retry(t)}
	case len(a.Releasers) == 0 || a.Releasable() != nil:
		return nil
	}
	lacks := a.ReleaseLacks(t.book(), t.point())
	if lacks == nil {
		lacks = attest.OutcomeUnresolved.Errorf("the probe has yet to look once more: run `countersign recover`")
	}
	return &api.Release{By: a.Releasers, Lacks: api.AsError(waiting(lacks))}
}
