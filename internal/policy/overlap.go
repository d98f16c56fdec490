package policy

import (
	"cmp"
	"slices"
	"strings"

	gates "github.com/countersign/countersign/internal/core/gate"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/format/match"
)

// checkOverlaps says which of two bindings governs the calls that both reach,
// and fails if neither can.
func (c *compiler) checkOverlaps() {
	c.eachStage(func(_ *shape, _ *stage, units []*unit) {
		for i, a := range units {
			for _, b := range units[i+1:] {
				for _, id := range shared(a.Binding, b.Binding) {
					c.checkOverlap(a, b, id)
				}
			}
		}
	})
}

func (c *compiler) checkOverlap(a, b *unit, tool string) {
	x, y := gates.Stricter(a.Binding, b.Binding, tool), gates.Stricter(b.Binding, a.Binding, tool)
	if len(x) == 0 {
		a, b, x, y = b, a, y, x
	}
	switch {
	case len(y) > 0:
		c.fail(b.at("id"), codeOverlap, "%s and %s can reach the same call of %s, and each would undercut the other: %[1]s asks for %[4]s, and %[2]s for %[5]s",
			a.Name, b.Name, tool, join(x), join(y)).
			fix("Give one of them all that the other asks for, or give them subjects or profiles that share no call.")
	case len(x) > 0:
		c.add(Note, b.at("id"), codeOverlap, "%s displaces %s on the calls of %s that both reach, since it asks for %s", a.Name, b.Name, tool, join(x))
	}
}

// shared returns the tools of which two bindings might reach the same call.
func shared(a, b *format.Binding) (tools []string) {
	if a.Name == b.Name || a.Attach != b.Attach || !matchesMeet(a.Match, b.Match) {
		return nil
	}
	for _, id := range sortedKeys(a.Tools) {
		if len(intersect(a.Tools[id].Profiles, b.Tools[id].Profiles)) > 0 {
			tools = append(tools, id)
		}
	}
	return tools
}

// matchesMeet reports whether some fields might meet both matches.
func matchesMeet(a, b format.Match) bool {
	for name, x := range a {
		if y, ok := b[name]; ok && !meet(x, y) {
			return false
		}
	}
	return true
}

// meet reports whether some value might meet both rules.
func meet(a, b format.Rule) bool {
	if values := slices.Concat(literals(a), literals(b)); len(values) > 0 {
		return slices.ContainsFunc(values, func(v string) bool { return match.Holds(a, v) && match.Holds(b, v) })
	}
	if above(a.Min, b.Max) || above(b.Min, a.Max) {
		return false
	}
	for x := range strings.SplitSeq(cmp.Or(a.Pattern, "**"), "|") {
		for y := range strings.SplitSeq(cmp.Or(b.Pattern, "**"), "|") {
			if globsMeet(globPart.FindAllString(x, -1), globPart.FindAllString(y, -1)) {
				return true
			}
		}
	}
	return false
}

func above(least, most string) bool {
	order, ok := match.CompareDecimals(least, most)
	return ok && order > 0
}

// globsMeet reports whether some text matches both globs, given as their parts.
func globsMeet(a, b []string) bool {
	wild := func(parts []string, i int) bool { return i < len(parts) && parts[i][0] == '*' }
	takes := func(wildcard, part string) bool { return wildcard != "*" || part != "/" }
	// row[j] says that some text matches both a[:i] and b[:j].
	row := make([]bool, len(b)+1)
	row[0] = true
	for i := 0; ; i++ {
		next := make([]bool, len(b)+1)
		for j := range row {
			if !row[j] {
				continue
			}
			both := i < len(a) && j < len(b)
			if wild(b, j) || both && wild(a, i) && takes(a[i], b[j]) {
				row[j+1] = true
			}
			if wild(a, i) || both && wild(b, j) && takes(b[j], a[i]) {
				next[j] = true
			}
			if both && a[i] == b[j] {
				next[j+1] = true
			}
		}
		if i == len(a) {
			return row[len(b)]
		}
		row = next
	}
}

// uncovers notes that taking calls away from a binding admits more, if a weaker
// one that it displaced is left with them.
func (c *Change) uncovers(a, b *format.Binding, next []*format.Binding) {
	for _, other := range next {
		for _, id := range shared(a, other) {
			kept := b != nil && b.Enforcement == a.Enforcement && equal(a.Match, b.Match) && slices.Equal(a.Tools[id].Profiles, b.Tools[id].Profiles)
			if more := gates.Stricter(a, other, id); len(more) > 0 && !kept {
				c.note(Widens, "may leave %s to %s, which does not ask for %s", id, other.Name, join(more))
			}
		}
	}
}
