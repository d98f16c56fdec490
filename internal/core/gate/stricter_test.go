package gate

import (
	"testing"

	"github.com/countersign/countersign/internal/format"
)

func TestEachWayOfBeingStricter(t *testing.T) {
	loose := func(name string) *format.Binding {
		return &format.Binding{
			Name: name, Enforcement: format.Enforced, Tools: map[string]format.Tool{"t": {Class: format.ClassRead}},
			Gate: format.Gate{Mode: format.ModeDoctrineThenHuman, Threshold: 1, Standing: true, Doctrine: []format.Clause{{Verdict: format.Admit, When: "true"}}},
		}
	}
	for name, tighten := range map[string]func(*format.Binding){
		"person":   func(b *format.Binding) { b.Gate.Mode = format.ModeHuman },
		"doctrine": func(b *format.Binding) { b.Gate.Doctrine[0].When = "small" },
		"hold": func(b *format.Binding) {
			b.Gate.Doctrine = append([]format.Clause{{Verdict: format.Hold, When: "odd"}}, b.Gate.Doctrine...)
		},
		"threshold":     func(b *format.Binding) { b.Gate.Threshold = 2 },
		"groups":        func(b *format.Binding) { b.Gate.Groups = []string{"legal"} },
		"presence":      func(b *format.Binding) { b.Gate.Presence = format.PresenceTouch },
		"exact":         func(b *format.Binding) { b.Gate.Standing = false },
		"evidence":      func(b *format.Binding) { b.Evidence = []format.Requirement{{Name: "tests"}} },
		"qualification": func(b *format.Binding) { b.Qualified = []string{"sre"} },
		"duration":      func(b *format.Binding) { b.MaxDuration = 60 },
		"budget":        func(b *format.Binding) { b.MaxEffects = 1 },
		"packets":       func(b *format.Binding) { b.Packets = true },
	} {
		strict, weak := loose("strict"), loose("weak")
		tighten(strict)
		if more, less := Stricter(strict, weak, "t"), Stricter(weak, strict, "t"); len(more) != 1 || len(less) != 0 {
			t.Errorf("%s: the strict one asks for %q, and the weak one for %q", name, more, less)
		}
		if weak.BreakGlass = true; Stricter(strict, weak, "t") != nil {
			t.Errorf("%s: break-glass is displaced", name)
		}
	}
	a, b := loose("a"), loose("b")
	a.MaxEffects, b.MaxEffects = 5, 5
	if len(Stricter(a, b, "t")) != 1 || Stricter(b, a, "t") != nil {
		t.Error("equal budgets add up, or shut each other out")
	}
}
