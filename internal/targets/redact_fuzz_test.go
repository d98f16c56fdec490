package targets

import (
	"html"
	"net/url"
	"strconv"
	"strings"
	"testing"
)

// A secret is taken out whatever stands around it, as it is or as a URL or JSON spells it.
func FuzzRedact(f *testing.F) {
	const secret = `CANARY/"<t0 ken>&`
	f.Add("bad token ", ".", uint8(0))
	f.Add("%2\\", "&amp", uint8(1))
	f.Add("\xff\\u00", "\r\n", uint8(2))
	f.Fuzz(func(t *testing.T, before, after string, how uint8) {
		spelled := []string{secret, url.QueryEscape(secret), strconv.Quote(secret), html.EscapeString(secret)}[how%4]
		if got := (Secrets{secret}).Redact(before + " " + spelled + " " + after); strings.Contains(got, spelled) || !strings.Contains(got, "[credential]") {
			t.Errorf("it leaves %q", got)
		}
	})
}
