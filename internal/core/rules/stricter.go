package rules

import (
	"strings"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/gate"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
)

// Strictest checks that b, in admitting an action, would undercut no other
// binding in force. Where two are each stricter in some way, neither passes.
func (w Work) Strictest(current []*signed.Binding, b *format.Binding, actor *format.Certificate, a *format.Action) error {
	var displaced error
	for _, other := range w.InForce(current, a.Tool) {
		if other.Body.Name == b.Name || !gate.AppliesTo(other.Body, actor, a) {
			continue
		}
		more := strings.Join(gate.Stricter(other.Body, b, a.Tool), ", ")
		if more == "" {
			continue
		}
		if err := gate.Covers(other.Body, actor, a); err != nil {
			return err
		}
		if own := gate.Stricter(b, other.Body, a.Tool); len(own) > 0 {
			return attest.PolicyRefused.Errorf("binding %s asks for %s, and binding %s for %s, so neither admits this call: see `countersign policy check`",
				b.Name, strings.Join(own, ", "), other.Body.Name, more)
		}
		displaced = attest.BindingRetired.Errorf("binding %s does not govern this action, since binding %s asks for %s", b.Name, other.Body.Name, more)
	}
	return displaced
}

// NotDisplaced is [Work.Strictest] for a log, which owes version 1 its leniency.
func NotDisplaced(l Log, b *format.Binding, a *signed.Action) error {
	if !Upgraded(l) {
		return nil
	}
	return WorkOf(l, a.Body.Work).Strictest(l.InForce(), b, a.By.Certificate, a.Body)
}
