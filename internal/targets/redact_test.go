package targets

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"html"
	"net/url"
	"strings"
	"testing"
)

func TestRedactKnowsHowASecretIsEchoed(t *testing.T) {
	const secret = `k3y/+ "<é>&%41\n???~~~😀-0123456789`
	quoted := func(s string) string { text, _ := json.Marshal(s); return string(text[1 : len(text)-1]) }
	each := func(format string) func(string) string {
		return func(s string) (out string) {
			for _, r := range s {
				out += fmt.Sprintf(format, r)
			}
			return out
		}
	}
	encodings := map[string]func(string) string{
		"plain": func(s string) string { return s }, "JSON": quoted, "query": url.QueryEscape, "path": url.PathEscape, "HTML": html.EscapeString,
		"PHP's JSON": func(s string) string {
			return strings.NewReplacer("/", `\/`, "😀", `\ud83d\ude00`).Replace(quoted(s))
		},
		"entities": each("&#x%X;"), "hex": func(s string) string { return hex.EncodeToString([]byte(s)) },
	}
	for inner, first := range encodings {
		for outer, second := range encodings {
			if outer == "hex" && inner != "plain" {
				continue
			}
			if got := (Secrets{secret}).Redact(`a\/%20 ` + second(first(secret)) + " &amp;z"); got != `a\/%20 [credential] &amp;z` {
				t.Errorf("%s in %s: %s", inner, outer, got)
			}
		}
	}
	for _, alphabet := range []*base64.Encoding{base64.StdEncoding, base64.RawURLEncoding} {
		for _, before := range []string{"", "u", "u:", "me:"} {
			text := alphabet.EncodeToString([]byte(before + secret + "!"))
			for _, echo := range []string{text, url.QueryEscape(text), text[:20] + "\r\n" + text[20:]} {
				if got := (Secrets{secret}).Redact(echo); len(got) > len("[credential]")+16 {
					t.Errorf("base64 after %q: %s", before, got)
				}
			}
		}
	}
	if got := Token("Basic " + base64.StdEncoding.EncodeToString([]byte("me:hunter22"))).Redact("me gave hunter22"); got != "me gave [credential]" {
		t.Error(got)
	}
	if got := (Secrets{"abcd", "cdef", ""}).Redact("abcdef"); got != "[credential]" {
		t.Error(got)
	}
}
