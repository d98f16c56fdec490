package policy

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/format/match"
)

// implies reports whether every value that meets inner is sure to meet outer.
func implies(inner, outer format.Rule) bool {
	if values := literals(inner); len(values) > 0 {
		return !slices.ContainsFunc(values, func(v string) bool { return match.Holds(inner, v) && !match.Holds(outer, v) })
	}
	return len(outer.Equals) == 0 &&
		(outer.Pattern == "" || covers(outer.Pattern, cmp.Or(inner.Pattern, "**"))) &&
		(outer.Min == "" || match.Holds(format.Rule{Min: outer.Min}, inner.Min)) &&
		(outer.Max == "" || match.Holds(format.Rule{Max: outer.Max}, inner.Max))
}

// literals returns the only values that can meet a rule, if it lists them.
func literals(r format.Rule) []string {
	if len(r.Equals) == 0 && r.Pattern != "" && !strings.Contains(r.Pattern, "*") {
		return strings.Split(r.Pattern, "|")
	}
	return r.Equals
}

// covers reports whether each alternative of inner lies within one of outer.
func covers(outer, inner string) bool {
	for alternative := range strings.SplitSeq(inner, "|") {
		if !slices.ContainsFunc(strings.Split(outer, "|"), func(glob string) bool { return coversGlob(glob, alternative) }) {
			return false
		}
	}
	return true
}

var globPart = regexp.MustCompile(`(?s)\*+|.`)

// coversGlob matches outer against the parts of inner, where only a wildcard
// that is at least as wide can stand for a wildcard.
func coversGlob(outer, inner string) bool {
	parts := globPart.FindAllString(inner, -1)
	// ends[i] says that outer so far covers parts[:i].
	ends := make([]bool, len(parts)+1)
	ends[0] = true
	for _, o := range globPart.FindAllString(outer, -1) {
		wild := o[0] == '*'
		next := []bool{wild && ends[0]}
		for i, part := range parts {
			if wild {
				crosses := part == "/" || strings.HasPrefix(part, "**")
				next = append(next, ends[i+1] || next[i] && (o != "*" || !crosses))
			} else {
				next = append(next, ends[i] && part == o)
			}
		}
		ends = next
	}
	return ends[len(parts)]
}
