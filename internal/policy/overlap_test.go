package policy

import (
	"slices"
	"strings"
	"testing"

	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/format/match"
)

// Two globs of up to three parts that meet do so in a text of up to six letters.
func TestGlobsMeetExactlyWhenSomeTextMatchesBoth(t *testing.T) {
	spell := func(most int, parts ...string) []string {
		all := []string{""}
		for from := 0; most > 0; most-- {
			last := all[from:]
			from = len(all)
			for _, word := range last {
				all = append(all, each(parts, func(part string) string { return word + part })...)
			}
		}
		return all
	}
	globs, texts := union(spell(3, "a", "/", "*", "**")[1:]), spell(6, "a", "/")
	for _, a := range globs {
		for _, b := range globs {
			want := slices.ContainsFunc(texts, func(text string) bool { return match.Pattern(a, text) && match.Pattern(b, text) })
			if meet(format.Rule{Pattern: a}, format.Rule{Pattern: b}) != want {
				t.Errorf("%q and %q: want %t", a, b, want)
			}
		}
	}
	if meet(format.Rule{Max: "100"}, format.Rule{Min: "100.01"}) || !meet(format.Rule{Max: "100"}, format.Rule{Min: "100.0"}) {
		t.Error("ranges are not compared exactly")
	}
}

func TestADisplacedBindingIsNotedAndUncoveringItWidens(t *testing.T) {
	const broad = "tools: [{id: git.merge, target: git.merge}]\ngatedPermissions:\n  - {id: any, version: 1, capabilities: git.merge}\n"
	const both = broad + "  - {id: main, version: 1, capabilities: git.merge, subject: {base: main|release/*}, gate: {threshold: 2}}\n"
	if !slices.ContainsFunc(parse(both).Check(nil), func(f Finding) bool { return f.Level == Note && strings.Contains(f.Message, "main displaces any") }) {
		t.Error(parse(both).Check(nil))
	}
	for _, next := range []string{broad, edit(t, both, "|release/*", "")} {
		if d := Plan(compile(t, parse(both)), compile(t, parse(next))); d.Effect() != Widens {
			t.Error(d)
		}
	}
}
