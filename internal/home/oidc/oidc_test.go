package oidc_test

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/authority"
	"github.com/countersign/countersign/internal/home/oidc"
	"github.com/countersign/countersign/internal/targets"
	"github.com/countersign/countersign/internal/testkit/oidctest"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

func TestVerify(t *testing.T) {
	t.Parallel()
	issuer, stranger := oidctest.Start(t), oidctest.Start(t)
	stranger.Rotate()
	now := time.Now()
	v := testenv.Must(oidc.NewVerifier("", nil, func() time.Time { return now }))
	verify := func(what, token string, want attest.Reason) *authority.Token {
		t.Helper()
		got, err := v.Verify(t.Context(), token, []string{issuer.URL})
		if attest.ReasonOf(err) != want || err != nil && strings.Contains(err.Error(), token) {
			t.Fatalf("%s: %v; want %q", what, err, want)
		}
		return got
	}
	first := issuer.Token("here", oidctest.Claims{"a": map[string]any{"b": 12345678901234567, "c": true}, "list": []string{"x"}})

	issuer.Down.Store(true)
	verify("with discovery down", first, attest.Unavailable)
	issuer.Down.Store(false)
	got := verify("a good token", first, "")
	if _, listed := got.Claims["list"]; got.Claims["a/b"] != "12345678901234567" || got.Claims["a/c"] != "true" || listed {
		t.Errorf("its claims are %v", got.Claims)
	}
	if respelt := verify("with a line break", first[:len(first)-8]+"\n"+first[len(first)-8:], ""); respelt.ID != got.ID {
		t.Error("one token has two ids, and could be spent twice")
	}

	verify("another issuer's", stranger.Token("here", oidctest.GitHub()), attest.Forbidden)
	if stranger.Requests.Load() != 0 {
		t.Error("an issuer that no rule names was contacted")
	}
	verify("under another's key", stranger.Token("here", oidctest.Claims{"iss": issuer.URL}), attest.SignatureInvalid)
	verify("unsigned", "eyJhbGciOiJub25lIn0."+strings.Split(first, ".")[1]+".", attest.SignatureInvalid)
	verify("expired", issuer.Token("here", oidctest.Claims{"exp": now.Unix() - 1}), attest.Forbidden)
	verify("not yet valid", issuer.Token("here", oidctest.Claims{"nbf": now.Unix() + 3600}), attest.SignatureInvalid)
	verify("with a claim twice", issuer.Token("here", oidctest.Claims{"a/b": "1", "a": map[string]string{"b": "2"}}), attest.BadInput)
	verify("no token", "hunter2", attest.BadInput)

	issuer.Rotate()
	now = now.Add(61 * time.Second)
	verify("under a withdrawn key", first, attest.SignatureInvalid)
}

func TestANewKeyIsFetched(t *testing.T) {
	t.Parallel()
	issuer, now := oidctest.Start(t), time.Now()
	v := testenv.Must(oidc.NewVerifier("", nil, func() time.Time { return now }))
	verify := func() error {
		_, err := v.Verify(t.Context(), issuer.Token("here", oidctest.GitHub()), []string{issuer.URL})
		return err
	}
	if err := verify(); err != nil {
		t.Fatal(err)
	}
	issuer.Rotate()
	issuer.Down.Store(true)
	testenv.Eventually(t, "keys that cannot be fetched are no bad signature", func() bool { return attest.ReasonOf(verify()) == attest.Unavailable })
	issuer.Down.Store(false)
	testenv.Eventually(t, "the new key is taken", func() bool { return verify() == nil })
}

func TestTheBearerTokenStaysWithItsIssuer(t *testing.T) {
	t.Parallel()
	var sent atomic.Value
	elsewhere := httptest.NewTLSServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { sent.Store(r.Header.Get("Authorization")) }))
	defer elsewhere.Close()
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"issuer": "http://%s", "jwks_uri": %q}`, r.Host, elsewhere.URL)
	}))
	defer issuer.Close()
	dir := t.TempDir()
	for name, data := range map[string][]byte{"ca": pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: elsewhere.Certificate().Raw}), "token": []byte("secret")} {
		if err := os.WriteFile(filepath.Join(dir, name), data, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	v := testenv.Must(oidc.NewVerifier(dir, []oidc.Config{{URL: issuer.URL, CA: "ca", Token: targets.Secret{File: "token"}}}, time.Now))
	_, err := v.Verify(t.Context(), oidctest.Start(t).Token("here", oidctest.Claims{"iss": issuer.URL}), []string{issuer.URL})
	if attest.ReasonOf(err) != attest.Unavailable || sent.Load() != "" {
		t.Errorf("the other host was sent %q, and the result is %v", sent.Load(), err)
	}
}
