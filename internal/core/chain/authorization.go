package chain

import (
	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/gate"
	"github.com/countersign/countersign/internal/format"
)

// Shadow reports whether the gate's result is waived.
func (c *Chain) Shadow() bool { return c.Binding.Body.Enforcement == format.Shadow }

// CheckAction checks the action against the binding's tools and match.
func (c *Chain) CheckAction() error {
	if err := gate.Covers(c.Binding.Body, c.Action.By.Certificate, c.Action.Body); err != nil {
		return err
	}
	_, err := gate.Files(c.Tool, c.Action.Body)
	return err
}

// CheckEvidence checks that the evidence meets the binding's preconditions.
func (c *Chain) CheckEvidence() error {
	if c.Shadow() {
		return nil
	}
	_, err := gate.Evidence(c.Binding.Body, c.Action.By.Certificate, c.Action.Body, c.Evidence)
	return err
}

// CheckDecisions checks that each decision cited counts, and that they are enough.
func (c *Chain) CheckDecisions(at format.Time) error {
	for _, d := range c.Decisions {
		if err := gate.Admits(c.Binding, d, c.Action, at); err != nil {
			return err
		}
	}
	if c.Shadow() {
		return nil
	}
	return gate.Quorum(c.Binding.Body, c.Action.Body.Tool, gate.Signers(c.Decisions))
}

// CheckGrant checks the grant's audience and window, if c has a grant.
func (c *Chain) CheckGrant(at format.Time) error {
	if c.Grant == nil {
		return nil
	}
	switch g := c.Grant.Body; {
	case g.Gateway == "" || g.Gateway != c.Tool.Gateway:
		return attest.GrantAudience.Errorf("the grant is for the gateway %q, and the binding names %q", g.Gateway, c.Tool.Gateway)
	case g.NotAfter > g.NotBefore.Add(format.MaxWindow):
		return attest.GrantWindow.Errorf("the grant lasts longer than %v", format.MaxWindow)
	case !at.Within(g.NotBefore, g.NotAfter):
		return attest.GrantWindow.Errorf("the grant runs from %s to %s, which does not cover %s", g.NotBefore, g.NotAfter, at)
	}
	return nil
}

// CheckGateway checks that a certificate is of the gateway that the tool names.
func (c *Chain) CheckGateway(holder *format.Certificate) error {
	if holder.Role != format.RoleGateway || holder.Principal != c.Tool.Gateway {
		return attest.GrantAudience.Errorf("this is for the gateway %q, and %s is not it", c.Tool.Gateway, holder.Principal)
	}
	return nil
}

// A Ceiling is a budget that spending an action charges. Zero is no limit.
type Ceiling struct {
	ID  attest.ID
	Max int64
}

// Ceilings returns the binding's budget, and then each standing decision's.
func (c *Chain) Ceilings() []Ceiling {
	limits := []Ceiling{{c.Binding.ID(), c.Binding.Body.MaxEffects}}
	for _, d := range c.Decisions {
		if d.Body.IsStanding() {
			limits = append(limits, Ceiling{d.ID(), d.Body.Standing.MaxEffects})
		}
	}
	return limits
}

// Allows checks that a budget has room for its nth effect.
func (l Ceiling) Allows(n int64) error {
	if n < 1 || l.Max > 0 && n > l.Max {
		return attest.BudgetExceeded.Errorf("%s allows %d effects, and this is number %d", l.ID.Short(), l.Max, n)
	}
	return nil
}

// CheckClaim checks the claimant, the budgets and the effect key, if c has a claim.
func (c *Chain) CheckClaim() error {
	if c.Claim == nil {
		return nil
	}
	if err := c.CheckGateway(c.Claimant.Certificate); err != nil {
		return err
	}
	claim, limits := c.Claim.Body, c.Ceilings()
	for i, l := range limits {
		if len(claim.Budgets) != len(limits) || claim.Budgets[i].ID != l.ID {
			return attest.BudgetExceeded.Errorf("the claim does not charge the binding and each standing decision")
		}
		if err := l.Allows(claim.Budgets[i].Count); err != nil {
			return err
		}
	}
	key, err := gate.EffectKey(c.Tool, c.Action.Body)
	if err == nil && key != claim.EffectKey {
		return attest.EffectKeyMismatch.Errorf("the claim does not take the effect key that the action's fields give")
	}
	return err
}
