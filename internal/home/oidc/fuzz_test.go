package oidc

import (
	"maps"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/countersign/countersign/internal/testkit/oidctest"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

// No change to a token makes another that passes, and no error repeats it.
func FuzzToken(f *testing.F) {
	issuer, now := oidctest.Start(f), time.Now()
	genuine := issuer.Token("here", oidctest.GitHub())
	v := testenv.Must(NewVerifier("", nil, func() time.Time { return now }))
	want := testenv.Must(v.Verify(f.Context(), genuine, []string{issuer.URL}))
	f.Add("", uint16(0), uint16(0))
	f.Add("eyJhbGciOiJub25lIn0", uint16(0), uint16(38))
	f.Fuzz(func(t *testing.T, patch string, at, n uint16) {
		from := min(int(at), len(genuine))
		token := genuine[:from] + patch + genuine[min(from+int(n), len(genuine)):]
		got, err := v.Verify(t.Context(), token, []string{issuer.URL})
		if err == nil && !reflect.DeepEqual(got, want) {
			t.Errorf("%q passes as %+v", token, got)
		}
		if err != nil && (token == genuine || strings.Contains(err.Error(), genuine[len(genuine)-40:])) {
			t.Error(err)
		}
	})
}

// Claims are read the same way each time, and one at the top is never replaced by one inside an object.
func FuzzClaims(f *testing.F) {
	f.Add(`{"ref":"a\u0062","kubernetes.io":{"pod":{"uid":1e3}},"on":true,"groups":["x"]}`)
	f.Add(`{"a/b":"1","a":{"b":[2]}}`)
	f.Add(`{"a/b":"1","a":{"b":"2"}}`)
	f.Fuzz(func(t *testing.T, payload string) {
		claims := map[string]string{}
		read := flatten(claims, "", jsontext.Value(payload)) == nil
		for range 8 { // maps are visited in a random order
			again := map[string]string{}
			if (flatten(again, "", jsontext.Value(payload)) == nil) != read || read && !maps.Equal(again, claims) {
				t.Fatalf("it is read as %v, and as %v", claims, again)
			}
		}
		var members map[string]any
		if !read || json.Unmarshal([]byte(payload), &members) != nil {
			return
		}
		for name, value := range members {
			if text, ok := value.(string); ok && claims[name] != text {
				t.Errorf("%s is read as %q", name, claims[name])
			}
		}
	})
}
