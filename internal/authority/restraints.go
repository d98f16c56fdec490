package authority

import (
	"context"
	"slices"

	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/core/rules"
	"github.com/countersign/countersign/internal/format"
)

// Restraints implements [api.Authority].
func (s Session) Restraints(ctx context.Context) (*api.Restrained, error) {
	return read(ctx, s.forAssessors(), func(t *tx) (*api.Restrained, error) {
		r := new(api.Restrained)
		for _, suspension := range rules.Suspensions(t) {
			if t.readsSuspension(suspension) {
				r.Suspensions = append(r.Suspensions, api.Suspension{Suspension: suspension, Lacks: api.AsError(suspension.Lacks(t.book(), t.point()))})
			}
		}
		for _, b := range t.InForce() {
			if t.readsBinding(b.Body) {
				r.Near = append(r.Near, t.allowances(rules.LimitsOf(t, b))...)
			}
		}
		for _, d := range t.openDecisions(t.UnspentDecisions(t.Now())) {
			b, published := t.published(d.Body.Binding).(*format.Binding)
			if len(d.Body.Standing.Limits) > 0 && published && t.reads(d.Envelope) && t.lasts(d, rules.Effects(t, d.ID())) == nil {
				r.Near = append(r.Near, t.allowances(rules.LimitsOfDecision(d, b.Name))...)
			}
		}
		r.Near = filter(r.Near, func(a api.Allowance) bool { return a.Near })
		return r, nil
	})
}

// readsSuspension reports whether the caller could have made a suspension, or could be stopped by it.
func (t *tx) readsSuspension(s rules.Suspension) bool {
	switch {
	case t.readsAll() || t.caller.Role == format.RoleApprover || s.Kind == format.SuspendAll:
		return true
	case s.Kind == format.SuspendActor && t.caller.Role == format.RoleActor:
		return s.Name == t.caller.Principal
	}
	return slices.ContainsFunc(rules.Closed(t.book(), s.Suspended), t.readsBinding)
}

// allowances returns where some limits stand. A total's value may come from another actor's call, so no actor is shown one.
func (t *tx) allowances(l rules.Limited) []api.Allowance {
	return filter(l.Now(t, t.Now()), func(a api.Allowance) bool {
		return a.For == "" || t.caller.Role != format.RoleActor || a.Limit.By == format.ByActor && a.For == t.caller.Principal
	})
}

// allowancesWith returns where the binding's limits would stand with the action.
func (h *hearing) allowancesWith() []api.Allowance {
	all, _ := rules.LimitsOf(h, h.binding).For(h, h.action, h.Now()) // the obstacle says why there are none
	return all
}
