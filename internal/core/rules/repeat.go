package rules

import "github.com/countersign/countersign/internal/format"

// Repeats returns the nearest attempt before a at the same effect that people
// released and that may have landed, or nil.
func (a Action) Repeats(s State) *Action {
	if a.EffectKey == "" {
		return nil
	}
	for other := range a.earlier(s) {
		if other.Released && !other.Undone && other.Outcome != format.Failed {
			return &other
		}
	}
	return nil
}
