package upstream

import (
	"encoding/base64"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/countersign/countersign/internal/targets"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

// To mark a result's numbers and take the marks away again changes no byte.
func FuzzNumbers(f *testing.F) {
	f.Add([]byte(`{"structuredContent":{"id":9007199254740993,"a":[1.10, -0e3]},"n":1}`))
	f.Add([]byte(`{"tools":[{"inputSchema":{"maximum":1E400}}],"x":{"_meta":{"a":2`))
	f.Fuzz(func(t *testing.T, result []byte) {
		withMarks := markNumbers(result)
		if back := marked.ReplaceAll(withMarks, []byte("$1")); string(back) != string(result) || json.Valid(result) && !json.Valid(withMarks) {
			t.Errorf("%s became %s", result, back)
		}
	})
}

// An argument that travels as a header cannot end it, and arrives as it was.
func FuzzHeader(f *testing.F) {
	f.Add("Region", "eu-1")
	f.Add("X", "a\r\nHost: b")
	f.Add("X\n", "=?base64?YQ==?=")
	f.Fuzz(func(t *testing.T, name, value string) {
		quote := func(text string) string { return string(testenv.Must(json.Marshal(text))) }
		value = string([]rune(value))
		headers, err := paramHeaders(Entry{Definition: []byte(`{"inputSchema":{"properties":{"a":{"x-mcp-header":` + quote(name) + `}}}}`)}, []byte(`{"a":`+quote(value)+`}`))
		if err != nil {
			return
		}
		sent := headers.Get(paramPrefix + name)
		if strings.ContainsAny(name, ": \r\n") || strings.ContainsFunc(sent, func(r rune) bool { return r < ' ' || r > '~' }) {
			t.Errorf("it sends %q", headers)
		}
		got := strings.TrimSpace(sent)
		if encoded, ok := strings.CutPrefix(got, "=?base64?"); ok && strings.HasSuffix(encoded, "?=") {
			got = string(testenv.Must(base64.StdEncoding.DecodeString(strings.TrimSuffix(encoded, "?="))))
		}
		if got != value {
			t.Errorf("%q arrives as %q", value, got)
		}
	})
}

// A saved login yields a token only for its own server, and no error quotes it.
func FuzzLogin(f *testing.F) {
	const server, token = "https://mcp.example.com/", "CANARY-token"
	f.Add(`{"server":"` + server + `","access_token":"` + token + `","renew_at":"2027-01-01T00:00:00Z"}`)
	f.Add(`{"server":"https://other.example.com/","access_token":"` + token + `"}`)
	f.Add(`{"renew_at":"` + token + `"}`)
	l := &link{Server: Server{Name: "wiki", URL: server}, folders: targets.Folders{Home: f.TempDir()}}
	if err := os.Mkdir(filepath.Dir(l.loginPath()), 0o700); err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, saved string) {
		if err := os.WriteFile(l.loginPath(), []byte(saved), 0o600); err != nil {
			t.Fatal(err)
		}
		g, err := l.loadLogin()
		if err != nil && strings.Contains(err.Error(), token) || err == nil && g.AccessToken != "" && g.Server != server {
			t.Errorf("got %+v, %v", g, err)
		}
	})
}
