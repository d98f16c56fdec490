package chain

import (
	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/gate"
	"github.com/countersign/countersign/internal/format/match"
)

// CheckConfined checks that the binding and the standing decisions reach the
// action with no wildcard standing for a .. segment. It is for those who are
// about to admit an action: evidence of format version 1 need not pass it.
func (c *Chain) CheckConfined() error {
	fields := c.Action.Body.Fields
	if err := gate.Confined(c.Binding.Body, c.Binding.Body.Match, fields); err != nil {
		return err
	}
	for _, d := range c.Decisions {
		if !d.Body.IsStanding() {
			continue
		}
		if err := match.Confined(d.Body.Standing.Match, fields); err != nil {
			return attest.DecisionMismatch.Errorf("outside the standing decision of %s: %v", d.By.Principal, err)
		}
	}
	return nil
}
