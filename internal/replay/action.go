package replay

import (
	"cmp"
	"slices"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/chain"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/gate"
	"github.com/countersign/countersign/internal/rules"
	"github.com/countersign/countersign/internal/signed"
)

func (r *Replay) decide(s *Step) error {
	d := s.Decision
	// A standing decision meets its actor's certificate only with each action.
	actor, about := &format.Certificate{Principal: d.Body.Standing.Actor}, error(nil)
	if s.action != nil {
		actor, about = s.action.By.Certificate, gate.About(d, s.action)
	}
	if err := cmp.Or(r.stands(s, d.Envelope, d.By), r.journal.Stands(s.Binding.Envelope, s.Index), about, gate.Proper(s.Binding, d, actor)); err != nil {
		return err
	}
	return rules.Step(r.state, rules.Decided{Decision: d})
}

func (r *Replay) claim(s *Step) error {
	claim := s.Chain.Claim.Body
	var misplaced error
	if s.Chain.ClaimedAt() != s.Point {
		misplaced = attest.ProofInvalid.Errorf("the claim says that it is entry %d of %s, and the log has it as entry %d of %s", claim.Index, claim.Time, s.Index, s.Time)
	} else if claim.Journal != r.journal.TipAt(s.Index) {
		misplaced = attest.JournalForked.Errorf("the claim saw another journal than the one that came before it")
	}
	return cmp.Or(r.spend(s, claim.Budgets), misplaced)
}

func (r *Replay) record(s *Step) error {
	c := s.Chain
	if c == nil {
		return nil
	}
	var unfit error
	if tool := c.Action.Body.Tool; gate.TakesGrant(c.Binding.Body, tool) {
		unfit = attest.StatementMissing.Errorf("%s must leave a packet, and the call was only counted", tool)
	} else if s.Record.Tool != tool || s.Record.Actor != c.Action.By.Principal {
		unfit = attest.LinkMismatch.Errorf("the record names another tool or actor than its action")
	}
	return cmp.Or(r.spend(s, nil), unfit)
}

// spend judges a claim, which says what it brings each budget to, or a counted call.
func (r *Replay) spend(s *Step, said []format.Budget) error {
	c := s.Chain
	spent := &rules.Spent{Chain: c, Time: s.Time}
	err := cmp.Or(spent.Check(r.state), c.Admit(&r.journal, s.Point), r.governed(c))
	if err == nil && c.Claim != nil {
		err = sameCounts(said, spent.Budgets)
	}
	spent.Force(r.state, said)
	return err
}

// governed checks that no other binding displaced c's, and that its decisions are in the log.
func (r *Replay) governed(c *chain.Chain) error {
	a := c.Action.Body
	governing := rules.WorkOf(r.state, a.Work).InForce(r.inForce, a.Tool)
	if !slices.ContainsFunc(governing, func(b *signed.Binding) bool { return b.ID() == c.Binding.ID() }) {
		return attest.BindingRetired.Errorf("binding %s did not govern this action", c.Binding.Body.Name)
	}
	for _, d := range c.Decisions {
		if _, ok := r.logged[digest(d.ID())]; !ok {
			return attest.NotPublished.Errorf("the decision of %s was not in the log", d.By.Principal)
		}
	}
	return nil
}

func sameCounts(said, counted []format.Budget) error {
	for i, b := range counted {
		if i >= len(said) || said[i] != b {
			return attest.BudgetMiscounted.Errorf("by the log this is effect %d under %s, and the claim says otherwise", b.Count, b.ID.Short())
		}
	}
	return nil
}

func (r *Replay) seal(s *Step) error {
	c := s.Chain
	if index, ok := r.logged[digest(c.Claim.ID())]; !ok || c.ClaimedAt() != (chain.Point{Index: index, Time: r.times[index]}) {
		return attest.ProofInvalid.Errorf("the manifest rests on claim %s, which the log does not hold as entry %d", c.Claim.ID().Short(), c.Claim.Body.Index)
	}
	var misplaced error
	if c.SealedAt() != s.Point {
		misplaced = attest.ProofInvalid.Errorf("the receipt does not say where the log has its manifest")
	}
	return cmp.Or(misplaced, c.Seal(&r.journal, s.Point), rules.Step(r.state, rules.Sealed{Manifest: c.Manifest}))
}

func (r *Replay) list(s *Step) error {
	if err := cmp.Or(r.stands(s, s.History.Envelope, s.History.By), r.journal.Stands(s.Binding.Envelope, s.Index)); err != nil {
		return err
	}
	listed := &rules.Listed{History: s.History, Binding: s.Binding.Body, Time: s.Time}
	err := rules.Step(r.state, listed)
	s.Bypasses = listed.Bypasses
	return err
}
