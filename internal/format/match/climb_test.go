package match

import (
	"strings"
	"testing"

	"github.com/countersign/countersign/internal/format"
)

func TestNoWildcardStandsForAParent(t *testing.T) {
	confined := func(pattern, value string) bool {
		m, fields := format.Match{"path": {Pattern: pattern}}, map[string]string{"path": value}
		if err := Check(m, fields); err != nil {
			t.Errorf("evidence of version 1 would no longer verify: %v", err)
		}
		return Confined(m, fields) == nil
	}
	for _, rest := range []string{
		"..", "../k", "a/../../k", `..\k`, `a\..\..\k`, "%2e%2E/k", ".%2e%2fk", "%252e%252e%255ck", "%25%32%65./k", "%zz/../k",
		"..;/k", "..?x", "..%00", ".. /k", ".\t./k", "%c0%ae%c0%ae/k", "%U002e%u002E/k", "\uff0e\uff0e\uff0fk", "a ../k", "a?f=../k",
	} {
		if confined("docs/**", "docs/"+rest) {
			t.Errorf("docs/** admits docs/%s", rest)
		}
	}
	for _, c := range []struct {
		pattern, value string
		want           bool
	}{
		{"docs/*/k", "docs/../k", false},
		{"docs/.*", "docs/..", false},
		{"docs/*..*", "docs/..", false},
		{"file:**", "file:../k", false},
		{"../docs/**", "../docs/../k", false},
		{"../a|**", "../b", false},
		{"../docs/**", "../docs/a", true},
		{"**|../a", "../a", true},
		{"**", "a..b/..c/d../.../100%", true},
		{"*", "well .. perhaps...", true},
	} {
		if got := confined(c.pattern, c.value); got != c.want {
			t.Errorf("%s on %s is %v", c.pattern, c.value, got)
		}
	}
}

func TestARefusalNamesItsCause(t *testing.T) {
	says := func(r format.Rule, value, want string) {
		t.Helper()
		if err := Check(format.Match{"v": r}, map[string]string{"v": value}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", value, err, want)
		}
	}
	for _, value := range []string{"1,000.50", "1e3", "+5", "05", ".5", "5.", " 5", "$5", "", "٥"} {
		says(format.Rule{Min: "1", Max: "5000"}, value, "not a plain decimal")
	}
	says(format.Rule{Max: "5000"}, "5000.01", "must be at most 5000")
	says(format.Rule{Pattern: "docs/*"}, "docs/a/b", "only ** crosses")
	says(format.Rule{Equals: []string{"main"}}, "main ", "space")
	says(format.Rule{Equals: []string{"10"}}, "10.00", "as text")
}
