package client

import (
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/gate"
	"github.com/countersign/countersign/internal/rules"
	"github.com/countersign/countersign/internal/signed"
)

// Reach returns the tools that an actor can ask for in a work item, each with
// the bindings that offer it. A call may still lie outside their match, or wait
// for a decision.
func Reach(current []*signed.Binding, work rules.Work, actor *format.Certificate) map[string][]*signed.Binding {
	reach := map[string][]*signed.Binding{}
	if work.Open("") != nil {
		return reach
	}
	for _, b := range current {
		for tool := range b.Body.Tools {
			if reach[tool] != nil || !work.Keeps(tool) {
				continue
			}
			if offering, err := work.Admitting(current, tool, func(b *format.Binding) error { return gate.Offers(b, actor, tool) }); err == nil {
				reach[tool] = offering
			}
		}
	}
	return reach
}
