package replay

import (
	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/chain"
	"github.com/countersign/countersign/internal/core/rules"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/keys"
)

// A Step is an entry of the log, as far as it could be opened.
type Step struct {
	*rules.Entry
	// Err is why it could not be. Only its place is then to be relied on.
	Err error

	// [Replay.Apply] fills in these, for a step that spends, seals or releases an action.
	After   *rules.Action // what the step leaves of it
	Repeats *rules.Action // the released attempt whose effect key it takes
	// Suspended is what a signature on a resumption leaves suspended.
	Suspended []rules.Suspension
}

// Spends returns the chain on which the step spends an action, or nil.
func (s *Step) Spends() *chain.Chain {
	if s.Err != nil || s.Chain == nil || s.Chain.Manifest != nil {
		return nil
	}
	return s.Chain
}

// Releases reports whether the step is a signature on a release.
func (s *Step) Releases() bool {
	return s.Err == nil && s.Change != nil && s.Change.Body.Op == format.OpRelease
}

// follow reads the state of the step's action. The exporter replays through it
// too, so an opening state holds all that an audit reads.
func (s *Step) follow(state rules.State) {
	switch {
	case s.Releases():
		s.After = new(rules.ActionOf(state, s.Change.Body.Target))
	case s.Change != nil && s.Change.Body.Op == format.OpResume:
		s.Suspended = rules.Suspensions(state)
	case s.Chain != nil:
		s.After = new(rules.ActionOf(state, s.Chain.Action.ID()))
	}
	if s.Spends() != nil {
		s.Repeats = s.After.Repeats(state)
	}
}

// Open is [rules.Open].
func Open(roots *keys.Roots, index int64, leaf format.Leaf, set *attest.Set) *Step {
	e, err := rules.Open(roots, index, leaf, set)
	return &Step{Entry: e, Err: err}
}
