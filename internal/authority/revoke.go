package authority

import (
	"context"
	"slices"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/authority/ledger"
	"github.com/countersign/countersign/internal/core/chain"
	"github.com/countersign/countersign/internal/core/gate"
	"github.com/countersign/countersign/internal/core/journal"
	"github.com/countersign/countersign/internal/core/rules"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
)

// revoked reports whether an earlier revocation reaches as far as this one.
func (t *tx) revoked(c *format.Change) bool {
	earlier := t.Index.Revocation(c.Target)
	return earlier != nil && earlier.Cutoff <= rules.Cutoff(t, t.Size(), c.Since, c.All)
}

// close takes an action, if this is one that is pending, off that list.
func (t *tx) close(id attest.ID) {
	if row := t.Action(id); row != nil && row.Progress == ledger.Pending {
		row.Progress = ledger.Closed
		t.PutAction(row)
	}
}

// Impact implements [api.Authority].
func (s Session) Impact(ctx context.Context, r *api.Revocation) (*api.Impact, error) {
	return read(ctx, s.evenIfFrozen(), func(t *tx) (*api.Impact, error) {
		impact := &api.Impact{Cutoff: rules.Cutoff(t, t.Size(), r.Since, r.All)}
		hit := func(e *attest.Envelope) bool { return slices.Contains(journal.Targets(e), r.Target) }
		for _, role := range format.Roles {
			if all := t.holders(role); role != format.RoleAssessor && len(all) > 0 && len(spared(all, hit)) == 0 {
				impact.Vacant = append(impact.Vacant, role)
			}
		}
		before := t.holders(format.RoleApprover)
		for _, b := range t.InForce() {
			if !t.readsBinding(b.Body) {
				continue
			}
			if hit(b.Envelope) || attainable(b.Body, before, nobody) && !attainable(b.Body, spared(before, hit), nobody) {
				impact.Unreachable = append(impact.Unreachable, b.Body.Name)
			}
		}
		t.ending(impact, r.Target)
		var err error
		impact.Voided, err = t.voided(impact.Cutoff, hit)
		return impact, err
	})
}

// nobody is an actor for whom every approver may decide.
var nobody = new(format.Certificate)

func spared(all []*signed.Certificate, hit func(*attest.Envelope) bool) []*signed.Certificate {
	return slices.DeleteFunc(slices.Clone(all), func(c *signed.Certificate) bool { return hit(c.Envelope()) })
}

// eligible returns those of the approvers who may decide under b.
func eligible(b *format.Binding, approvers []*signed.Certificate, actor *format.Certificate) []*format.Certificate {
	var all []*format.Certificate
	for _, c := range approvers {
		if gate.Eligible(b, c.Certificate, actor) == nil {
			all = append(all, c.Certificate)
		}
	}
	return all
}

// attainable reports whether these approvers could admit each of b's tools.
func attainable(b *format.Binding, approvers []*signed.Certificate, actor *format.Certificate) bool {
	all := eligible(b, approvers, actor)
	for tool := range b.Tools {
		if gate.Quorum(b, tool, all) != nil {
			return false
		}
	}
	return true
}

// voided returns the effects that rest, at or after a cutoff, on what is hit.
func (t *tx) voided(cutoff int64, hit func(*attest.Envelope) bool) ([]api.Effect, error) {
	var effects []api.Effect
	seen := map[attest.ID]bool{}
	for _, leaf := range t.leavesFrom(cutoff) {
		c, support, err := t.supportOf(leaf)
		if err != nil {
			return nil, err
		}
		if c == nil {
			continue
		}
		if id := c.Action.ID(); !seen[id] && slices.ContainsFunc(support.Statements, hit) && t.readsAction(c.Action) {
			seen[id] = true
			effects = append(effects, api.Effect{Action: id, Tool: c.Action.Body.Tool, Time: c.Claim.Body.Time})
		}
	}
	return effects, nil
}

// supportOf returns what a packet needs to have stood at a leaf, or nil if no
// packet proves that leaf.
func (t *tx) supportOf(leaf format.Leaf) (*chain.Chain, *chain.Support, error) {
	switch leaf.Kind {
	case format.KindClaim:
		c, err := chain.OpenClaim(t.Roots, t.gather(leaf.ID), leaf.ID)
		if err != nil {
			return nil, nil, err
		}
		return c, c.Authorization(), nil
	case format.KindManifest:
		m, err := open[format.Manifest](t, leaf.ID)
		if err != nil {
			return nil, nil, err
		}
		receipt := t.Action(m.Body.Action).Receipt
		c, err := chain.OpenReceipt(t.Roots, t.gather(receipt), receipt)
		if err != nil || c.Manifest.ID() != leaf.ID {
			return nil, nil, err
		}
		return c, c.Account(), nil
	}
	return nil, nil, nil
}
