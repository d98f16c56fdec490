package client

import (
	"slices"

	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/core/gate"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
)

// Reach returns the tools that an actor can ask for in a work item, each with
// the bindings that offer it. A call may still lie outside their match, or wait
// for a decision.
func Reach(current []*signed.Binding, work *api.Work, actor *format.Certificate) map[string][]*signed.Binding {
	reach := map[string][]*signed.Binding{}
	if work.Open(work.ID) != nil {
		return reach
	}
	for _, b := range current {
		for tool := range b.Body.Tools {
			if offers(current, work, b, actor, tool) && !undecided(work, b, actor, tool) {
				reach[tool] = append(reach[tool], b)
			}
		}
	}
	return reach
}

// offers reports whether b is in force for a tool and lets an actor use it.
func offers(current []*signed.Binding, work *api.Work, b *signed.Binding, actor *format.Certificate, tool string) bool {
	return work.Under(b.Body) && work.Keeps(tool, b.Body.Tools[tool]) && gate.Offers(b.Body, actor, tool) == nil &&
		slices.Contains(work.InForce(current, tool), b)
}

// undecided reports whether only standing decisions can admit a tool under b,
// and there are too few.
func undecided(work *api.Work, b *signed.Binding, actor *format.Certificate, tool string) bool {
	if !b.Body.Gate.StandingOnly || b.Body.Enforcement == format.Shadow || !gate.NeedsHuman(b.Body, tool) {
		return false
	}
	approvers := map[string]bool{}
	for _, entry := range work.Bindings {
		for _, d := range entry.Decisions {
			if s := d.Standing; d.Binding == b.ID() && d.Lapsed == nil && s.Actor == actor.Principal && (s.Tool == "" || s.Tool == tool) {
				approvers[d.Approver] = true
			}
		}
	}
	return int64(len(approvers)) < b.Body.Gate.Threshold
}
