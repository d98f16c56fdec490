package rules

import (
	"slices"

	"github.com/countersign/countersign/internal/format"
)

// The stop conditions that the log itself shows.
const (
	StopRefused = "call-refused"  // a person refused a call
	StopFailed  = "effect-failed" // a call was sealed as failed
)

// stopWork stops a work item if b lists a condition that has come about in it.
func stopWork(s State, b *format.Binding, work, condition string) {
	w := WorkOf(s, work)
	if !Upgraded(s) || !slices.Contains(b.Stop, condition) || !w.Under(b) || w.Stopped != "" {
		return
	}
	w.Stopped = condition
	store(s, key("work", work), w)
}
