package forge

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/gateway"
	"github.com/countersign/countersign/internal/targets"
	"github.com/countersign/countersign/internal/testkit/githubtest"
	"github.com/countersign/countersign/internal/testkit/targettest"
)

func TestAppKeyIsTheCredential(t *testing.T) {
	t.Parallel()
	s := githubtest.New(t)
	key := targettest.WriteFile(t, t.TempDir()+"/app.pem", strings.ReplaceAll(githubtest.AppKey(), "\n", "\r\n"))
	repo := Repo{Repo: s.URL, CA: s.CA, App: App{ID: githubtest.AppID, Key: targets.Secret{File: key}}}
	d, _ := driver(t, repo, "")
	tokens := func() (n int) {
		s.With(func(s *State) { n = len(s.Tokens) })
		return n
	}
	refused := func(err error, reason attest.Reason) {
		t.Helper()
		if attest.ReasonOf(err) != reason || strings.Contains(err.Error(), "CANARY") || strings.Contains(err.Error(), "eyJ") {
			t.Errorf("got %v, want %s and no credential", err, reason)
		}
	}

	a := targettest.MustPropose(t, d, tool(t, GitHub{}, `{}`), map[string]any{"repo": s.URL, "pull": 7})
	if a.Confirmed(); tokens() != 1 {
		t.Errorf("%d tokens were made, and one would do", tokens())
	}

	s.With(func(s *State) { s.Tokens, s.TokenAge = nil, 50*time.Minute })
	refused(a.Refusal(), attest.Unavailable) // it was revoked
	if findings := d.Check(t.Context()); findings[0].Err != nil || tokens() != 1 {
		t.Errorf("a revoked token is not replaced: %v", findings)
	}

	s.With(func(s *State) { s.Tokens, s.TokenAge = nil, 0 }) // the one that was near its end has reached it
	if a.Send(a.Prepare(), gateway.Acknowledged); !a.Confirmed() || tokens() != 1 {
		t.Errorf("not merged, or with %d tokens", tokens())
	}

	repo.App.ID = "1"
	a.Driver, _ = driver(t, repo, "")
	refused(a.Refusal(), attest.Unavailable)
	a.Driver = d
	targettest.WriteFile(t, key, "-----BEGIN CANARY-----\n-----END CANARY-----\n")
	refused(a.Refusal(), attest.BadInput)
	os.Remove(key)
	refused(a.Refusal(), attest.BadInput)
}

func TestBadEntries(t *testing.T) {
	const url = "https://forge.example.com/acme/app"
	secret := targets.Secret{Env: "SECRET"}
	for says, section := range map[string]targets.Section{
		"keep one":        GitHub{{Repo: url, Token: secret, App: App{"1", secret}}},
		"needs an id":     GitHub{{Repo: url, App: App{Key: secret}}},
		"and a key":       GitHub{{Repo: url, App: App{ID: "1"}}},
		"use https":       GitHub{{Repo: url, API: "http://forge.example.com"}},
		"has no apps":     Gitea{{Repo: url, App: App{"1", secret}}},
		"not the address": Gitea{{Repo: "acme/app"}},
	} {
		if _, err := section.Open(targets.Folders{}); attest.ReasonOf(err) != attest.BadInput || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want %q", err, says)
		}
	}
	_, err := Gitea{}.Kind().Define([]byte(`{"checks":[{"name":"test"}]}`))
	targettest.WantReason(t, err, attest.BadInput)
	if _, api, _ := (gitea{}).locate("https://example.com/git/acme/app.git"); api != "https://example.com/git/api/v1" {
		t.Errorf("the API of a Gitea below a path is %q", api)
	}
	for repo, want := range map[string]string{
		"acme/app":                            "https://api.github.com",
		"https://acme.ghe.com/acme/app":       "https://api.acme.ghe.com",
		"https://github.example.com/acme/app": "https://github.example.com/api/v3",
	} {
		if _, api, _ := (github{}).locate(repo); api != want {
			t.Errorf("the API of %s is %q", repo, api)
		}
	}
}
