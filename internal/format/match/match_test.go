package match

import (
	"math/big"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/countersign/countersign/internal/format"
)

func TestPattern(t *testing.T) {
	for _, c := range []struct {
		pattern string
		yes, no []string
	}{
		{"main", []string{"main"}, []string{"", "Main", "main2", "xmain", "main\n"}},
		{"main|release/*", []string{"main", "release/", "release/1.0"}, []string{"release", "release/1/x", "main|release/1"}},
		{"/srv/**", []string{"/srv/", "/srv/a/b", "/srv/a\nb"}, []string{"/srv", "/srv2/a"}},
		{"**/*.go", []string{"a/b/c.go", "/.go"}, []string{"c.go", "a/c.go/d"}},
		{"a.[b]?", []string{"a.[b]?"}, []string{"a.b", "ax[b]?"}},
		// A matcher that backtracks would not finish this one.
		{strings.Repeat("*a", 50) + "b", nil, []string{strings.Repeat("a", 5000)}},
	} {
		for _, value := range slices.Concat(c.yes, c.no) {
			if want := slices.Contains(c.yes, value); Pattern(c.pattern, value) != want {
				t.Errorf("Pattern(%q, %.40q) is not %v", c.pattern, value, want)
			}
		}
	}
}

func TestCheck(t *testing.T) {
	m := format.Match{
		"amount": {Min: "0.01", Max: "100"},
		"base":   {Equals: []string{"main", "a*"}},
		"head":   {Pattern: "fix/*"},
		"note":   {},
	}
	for _, c := range []struct{ name, value, want string }{
		{"amount", "100.00", ""},
		{"amount", "0.010", ""},
		{"base", "a*", ""},
		{"amount", "100.000000000000000001", `amount is "100.000000000000000001", and must be at least 0.01 and at most 100`},
		{"amount", "0", `amount is "0", and must be at least 0.01 and at most 100`},
		{"amount", "1e1", `amount is "1e1", which is not a plain decimal: write it like 1000.50, with no comma, space, unit, exponent, plus sign or leading zero`},
		{"base", "ab", `base is "ab", and must be "main" or "a*"`},
		{"head", "\x1b[2J", `head is "\x1b[2J", and must be like "fix/*"`},
	} {
		fields := map[string]string{"amount": "5", "base": "main", "head": "fix/a", "note": "", "other": "x"}
		fields[c.name] = c.value
		got := ""
		if err := Check(m, fields); err != nil {
			got = err.Error()
		}
		if got != c.want {
			t.Errorf("%s=%q: got %q, want %q", c.name, c.value, got, c.want)
		}
	}
	if err := Check(format.Match{"b": {}, "a": {Pattern: "**"}}, nil); err == nil || !strings.HasPrefix(err.Error(), "there is no field a") {
		t.Errorf("absent fields: %v", err)
	}
	if Holds(format.Rule{Max: "lots"}, "1") || Holds(format.Rule{Min: "few"}, "1") {
		t.Error("a bound that is not a number admits")
	}
	if got := Describe(m); len(got) != 4 || got[3] != "note is present" {
		t.Errorf("Describe gives %q", got)
	}
}

var (
	wildcards   = regexp.MustCompile(`\*+|[^*|]+`)
	decimalForm = regexp.MustCompile(`^-?(0|[1-9][0-9]*)(\.[0-9]+)?$`)
)

func agreesWithRegexp(t rapid.TB, pattern, value string) {
	re, err := regexp.Compile(`(?s)^(?:` + wildcards.ReplaceAllStringFunc(pattern, func(s string) string {
		switch {
		case s == "*":
			return `[^/]*`
		case s[0] == '*':
			return `.*`
		}
		return regexp.QuoteMeta(s)
	}) + `)$`)
	if err == nil && utf8.ValidString(value) && Pattern(pattern, value) != re.MatchString(value) {
		t.Fatalf("%q and %s differ on %q", pattern, re, value)
	}
}

func agreesWithRationals(t rapid.TB, a, b string) {
	order, ok := CompareDecimals(a, b)
	if ok != (decimalForm.MatchString(a) && decimalForm.MatchString(b)) {
		t.Fatalf("%q and %q: ok is %v", a, b, ok)
	}
	if ok {
		x, _ := new(big.Rat).SetString(a)
		y, _ := new(big.Rat).SetString(b)
		if order != x.Cmp(y) {
			t.Fatalf("%s and %s: got %d", a, b, order)
		}
	}
}

func TestPatternAgreesWithRegexp(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		agreesWithRegexp(t, rapid.StringMatching(`[a/*|]{0,6}`).Draw(t, "pattern"), rapid.StringMatching(`[ab/]{0,5}`).Draw(t, "value"))
	})
}

func TestDecimalsAgreeWithRationals(t *testing.T) {
	number := rapid.StringMatching(`-?[019]{1,3}(\.[019]{1,3})?`)
	rapid.Check(t, func(t *rapid.T) { agreesWithRationals(t, number.Draw(t, "a"), number.Draw(t, "b")) })
}

func FuzzPattern(f *testing.F) {
	f.Add("a/**/*.go|b", "a/é/c.go")
	f.Fuzz(func(t *testing.T, pattern, value string) { agreesWithRegexp(t, pattern, value) })
}

func FuzzDecimals(f *testing.F) {
	for _, a := range []string{"-0.0", "10.50", "", "-", "+1", "01", "1.", ".5", "1e3", " 1", "1x1", "１"} {
		f.Add(a, "0")
	}
	f.Fuzz(func(t *testing.T, a, b string) { agreesWithRationals(t, a, b) })
}
