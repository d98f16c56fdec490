// Package match decides whether an action's fields lie inside a subject scope.
package match

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/countersign/countersign/internal/format"
)

// Check returns nil if every rule of m holds, and otherwise says which does
// not. A field that is absent matches nothing.
func Check(m format.Match, fields map[string]string) error {
	var failed []string
	for name, rule := range m {
		if value, ok := fields[name]; !ok || !Holds(rule, value) {
			failed = append(failed, name)
		}
	}
	if len(failed) == 0 {
		return nil
	}
	name := slices.Min(failed)
	if value, ok := fields[name]; ok {
		return fmt.Errorf("%s is %.200q, %s", name, value, fault(m[name], value))
	}
	return fmt.Errorf("there is no field %s, which must be %s", name, DescribeRule(m[name]))
}

// fault says why a value fails a rule, where the rule's own words would mislead.
func fault(r format.Rule, value string) string {
	_, isDecimal := parseDecimal(value)
	must := "and must be " + DescribeRule(r)
	wider := r
	wider.Pattern = strings.ReplaceAll(r.Pattern, "*", "**")
	switch {
	case !isDecimal && r.Min+r.Max != "":
		return "which is not a plain decimal: write it like 1000.50, with no comma, space, unit, exponent, plus sign or leading zero"
	case Holds(r, strings.TrimSpace(value)):
		return must + ": it has a space at one end"
	case Holds(wider, value):
		return must + ": only ** crosses a /"
	case isDecimal && slices.ContainsFunc(r.Equals, func(s string) bool { return s != value && Shortest(s) == Shortest(value) }):
		return must + ": they are compared as text"
	}
	return must
}

// Holds reports whether one value meets one rule.
func Holds(r format.Rule, value string) bool {
	return (len(r.Equals) == 0 || slices.Contains(r.Equals, value)) &&
		(r.Pattern == "" || Pattern(r.Pattern, value)) &&
		(r.Min == "" || atMost(r.Min, value)) &&
		(r.Max == "" || atMost(value, r.Max))
}

// Pattern matches the whole of value, byte for byte: | separates alternatives,
// * stays within a / segment, and ** crosses them.
func Pattern(pattern, value string) bool {
	for alternative := range strings.SplitSeq(pattern, "|") {
		if glob(alternative, value) {
			return true
		}
	}
	return false
}

// glob never backtracks, so its time is linear in the length of value.
func glob(pattern, value string) bool {
	if !strings.Contains(pattern, "*") {
		return pattern == value
	}
	// ends[i] says that the pattern so far can match value[:i].
	ends := make([]bool, len(value)+1)
	ends[0] = true
	for pattern != "" {
		if rest := strings.TrimLeft(pattern, "*"); rest != pattern {
			crosses := len(pattern)-len(rest) > 1
			for i := range len(value) {
				ends[i+1] = ends[i+1] || ends[i] && (crosses || value[i] != '/')
			}
			pattern = rest
			continue
		}
		for i := len(value); i > 0; i-- {
			ends[i] = ends[i-1] && value[i-1] == pattern[0]
		}
		ends[0], pattern = false, pattern[1:]
	}
	return ends[len(value)]
}

func atMost(a, b string) bool {
	order, ok := CompareDecimals(a, b)
	return ok && order <= 0
}

// CompareDecimals orders two numbers of the form -?(0|[1-9][0-9]*)(\.[0-9]+)?
// exactly. It reports false if either has another form.
func CompareDecimals(a, b string) (order int, ok bool) {
	x, okX := parseDecimal(a)
	y, okY := parseDecimal(b)
	magnitude := cmp.Or(cmp.Compare(len(x.whole), len(y.whole)), cmp.Compare(x.whole, y.whole), cmp.Compare(x.fraction, y.fraction))
	return cmp.Or(cmp.Compare(x.sign, y.sign), x.sign*magnitude), okX && okY
}

// Shortest returns the one spelling of a decimal, and any other text as it is.
func Shortest(s string) string {
	d, ok := parseDecimal(s)
	if !ok {
		return s
	}
	s = strings.TrimSuffix(d.whole+"."+d.fraction, ".")
	if d.sign < 0 {
		return "-" + s
	}
	return s
}

type decimal struct {
	sign            int
	whole, fraction string // the fraction has no trailing zeros
}

func parseDecimal(s string) (decimal, bool) {
	digits := func(s string) bool { return s != "" && strings.Trim(s, "0123456789") == "" }
	s, negative := strings.CutPrefix(s, "-")
	whole, fraction, point := strings.Cut(s, ".")
	ok := digits(whole) && (whole == "0" || whole[0] != '0') && (!point || digits(fraction))
	d := decimal{1, whole, strings.TrimRight(fraction, "0")}
	if whole == "0" && d.fraction == "" {
		d.sign = 0
	} else if negative {
		d.sign = -1
	}
	return d, ok
}

// Describe words a match for a person, one field a string.
func Describe(m format.Match) []string {
	var rules []string
	for _, name := range slices.Sorted(maps.Keys(m)) {
		rules = append(rules, name+" is "+DescribeRule(m[name]))
	}
	return rules
}

// DescribeRule words a rule, to follow "is" or "must be".
func DescribeRule(r format.Rule) string {
	var parts, literals []string
	for _, literal := range r.Equals {
		literals = append(literals, fmt.Sprintf("%q", literal))
	}
	if len(literals) > 0 {
		parts = append(parts, strings.Join(literals, " or "))
	}
	if r.Pattern != "" {
		parts = append(parts, fmt.Sprintf("like %q", r.Pattern))
	}
	if r.Min != "" {
		parts = append(parts, "at least "+r.Min)
	}
	if r.Max != "" {
		parts = append(parts, "at most "+r.Max)
	}
	return cmp.Or(strings.Join(parts, " and "), "present")
}
