package team_test

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/client/ceremony"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home"
	"github.com/countersign/countersign/internal/home/keyfile"
	"github.com/countersign/countersign/internal/home/team"
	"github.com/countersign/countersign/internal/testkit/clitest"
	"github.com/countersign/countersign/internal/testkit/keytest"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

func found(t *testing.T, plan team.Plan, repo string) *team.Keeper {
	t.Helper()
	alice, dir := keytest.SSH(keytest.Ed25519("alice")).Key, t.TempDir()
	f := home.Founding{Approvers: []home.Approver{{Name: "alice", Key: &alice}}, Threshold: 1, Repos: []string{repo}, Scheme: format.SchemeEd25519, Passphrase: []byte("x")}
	k, err := team.Found(filepath.Join(dir, "keeper"), filepath.Join(dir, "team"), f, plan, home.Env{Now: time.Now})
	check(t, err)
	return k
}

// sealed is a message as the wire has it.
type sealed struct {
	From      string `json:"from"`
	Body      []byte `json:"body"`
	Signature []byte `json:"signature"`
}

func invitation(t *testing.T, k *team.Keeper, seat string) (i team.Invitation) {
	check(t, json.Unmarshal(testenv.ReadFile(t, k.Out, seat+".invite"), &i))
	return i
}

func seal(i team.Invitation, kind, from string, body any) sealed {
	m := sealed{From: from, Body: testenv.Must(json.Marshal(body))}
	m.Signature = ed25519.Sign(ed25519.NewKeyFromSeed(i.Secret), fmt.Appendf(nil, "countersign team 1\n%s\n%s\n%s\n%s", i.Plan.Root, kind, from, m.Body))
	return m
}

// apply returns an application for a seat, with a key for every name that anyone might want.
func apply(i team.Invitation, seat, seed string) sealed {
	keys := map[string][]byte{}
	for _, name := range []string{"agent", "gateway", "probe", "issuer", "attestor", "journal", "doctrine", "alice", "mallory"} {
		keys[name] = keytest.New(format.SchemeEd25519, seed+seat+name).Key.Public
	}
	return seal(i, "application", seat, map[string]any{"keys": keys})
}

func TestInvitations(t *testing.T) {
	t.Parallel()
	var reply atomic.Value
	liar := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(reply.Load().([]byte)) }))
	defer liar.Close()
	urls := freeURLs(t, "http")
	k := found(t, team.Plan{URLs: map[string]string{team.Authority: liar.URL, team.Gateway: urls[1], team.Probe: urls[2]}}, "https://git.example.com/app.git")
	invited := map[string]team.Invitation{}
	for _, seat := range []string{team.Authority, team.Gateway, team.Probe, team.Agent} {
		invited[seat] = invitation(t, k, seat)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()

	errShown := errors.New("the keeper was asked")
	var shown *attest.Set
	decline := func(set *attest.Set) error { shown = set; return errShown }
	lay := func(edit func(map[string][]sealed)) {
		all := map[string][]sealed{}
		for seat, i := range invited {
			all[seat] = []sealed{apply(i, seat, "")}
		}
		edit(all)
		reply.Store(testenv.Must(json.Marshal(all)))
	}
	refuses := func(t *testing.T, reason attest.Reason, confirm func(*attest.Set) error) {
		t.Helper()
		if err := k.Finish(ctx, confirm, func(string) {}); attest.ReasonOf(err) != reason || errors.Is(err, errShown) || k.Answer != nil {
			t.Errorf("got %v, want %s", err, reason)
		}
	}

	t.Run("the keeper does not believe the authority", func(t *testing.T) {
		lay(func(all map[string][]sealed) {
			all[team.Gateway] = []sealed{apply(invited[team.Authority], team.Gateway, "")}
		})
		refuses(t, attest.SignatureInvalid, decline)
		lay(func(all map[string][]sealed) { all[team.Gateway] = all[team.Probe] })
		refuses(t, attest.SignatureInvalid, decline)
	})
	t.Run("one key gets no two roles", func(t *testing.T) {
		lay(func(all map[string][]sealed) {
			alice := map[string]any{"keys": map[string][]byte{"agent": k.Approvers[0].Key.Public}}
			all[team.Agent] = []sealed{seal(invited[team.Agent], "application", team.Agent, alice)}
		})
		refuses(t, attest.KeyReused, decline)
		delete(k.Applications, team.Agent)
	})
	t.Run("a seat gets only its own names, and nothing is signed before the answer", func(t *testing.T) {
		lay(func(map[string][]sealed) {})
		if err := k.Finish(ctx, decline, func(string) {}); !errors.Is(err, errShown) {
			t.Fatal(err)
		}
		for e := range shown.All() {
			if c, ok := format.PredicateOf(e).(*format.Certificate); ok {
				seat := map[bool]string{true: c.Principal, false: team.Authority}[invited[c.Principal].Seat != ""]
				want := map[bool]format.Key{true: *k.Approvers[0].Key, false: keytest.New(format.SchemeEd25519, seat+c.Principal).Key}[c.Principal == "alice"]
				if c.Principal == "mallory" || c.Key.ID() != want.ID() {
					t.Errorf("%s is certified with the wrong key", c.Principal)
				}
			}
		}
		if needs := testenv.Must(ceremony.Needs(shown)); len(needs) != 8*3+1 {
			t.Errorf("%d statements wait for the root", len(needs))
		}
	})
	t.Run("a second key stops the set-up", func(t *testing.T) {
		second := apply(invited[team.Probe], team.Probe, "thief")
		refuses(t, attest.Forbidden, func(*attest.Set) error {
			lay(func(all map[string][]sealed) { all[team.Probe] = append(all[team.Probe], second) })
			return nil
		})
		k = testenv.Must(team.Resume(k.Home))
		lay(func(all map[string][]sealed) { all[team.Probe] = []sealed{second} })
		refuses(t, attest.Forbidden, decline)
	})
	t.Run("invitations expire", func(t *testing.T) {
		lay(func(map[string][]sealed) {})
		k.Home.Now = func() time.Time { return time.Now().Add(team.Life + time.Minute) }
		refuses(t, attest.CertificateExpired, decline)
	})
	t.Run("a seat believes only the keeper", func(t *testing.T) {
		reply.Store(testenv.Must(json.Marshal(seal(invited[team.Authority], "welcome", "keeper", map[string][]byte{"ca": []byte("forged")}))))
		h := clitest.New(t)
		saved := h.Write("saved", "\uFEFF"+strings.ReplaceAll(string(testenv.ReadFile(t, k.Out, "gateway.invite")), "\n", "\r\n"))
		token := h.Write("token", "secret\n")
		h.Fails(1, attest.SignatureInvalid, "serve", "gateway", "--invitation", saved, "--credential", token)
		if _, err := os.Stat(h.Path("home/ca.pem")); err == nil || h.Open().Config.Targets.Git[0].Token.File != token {
			t.Errorf("the home took a forged authority, or not its token:\n%s", h.Read("home/config.yaml"))
		}
		contains(t, clitest.New(t).Fails(2, attest.BadInput, "team", "join", h.Write("cut", h.Read("saved")[:200])), "not a whole invitation")
	})
	t.Run("the desk keeps strangers out, and forgets nothing", func(t *testing.T) {
		h := clitest.Init(t)
		h.Write("home/team-desk.json", string(testenv.Must(json.Marshal(map[string]any{"plan": k.Plan}))))
		gateway, authority := invited[team.Gateway], invited[team.Authority]
		for i, c := range []struct {
			route  string
			body   any
			status int
		}{
			{"apply", apply(authority, team.Gateway, ""), http.StatusForbidden},
			{"apply", "nonsense", http.StatusBadRequest},
			{"apply", apply(gateway, team.Gateway, ""), http.StatusOK},
			{"apply", apply(gateway, team.Gateway, "thief"), http.StatusConflict},
			{"apply", apply(gateway, team.Gateway, ""), http.StatusOK},
			{"answer", map[string]any{}, http.StatusForbidden},
			{"answer", map[string]any{"welcome": seal(gateway, "welcome", "keeper", nil), "statements": seal(gateway, "statements", "keeper", nil)}, http.StatusForbidden},
		} {
			w := httptest.NewRecorder()
			testenv.Must(team.OpenDesk(h.Open())).ServeHTTP(w, httptest.NewRequestWithContext(ctx, http.MethodPost, team.Prefix+c.route, bytes.NewReader(testenv.Must(json.Marshal(c.body)))))
			if w.Code != c.status {
				t.Errorf("request %d got %d, want %d", i, w.Code, c.status)
			}
		}
		if kept := testenv.Must(team.OpenDesk(h.Open())).Applications[team.Gateway]; len(kept) != 2 {
			t.Errorf("the keeper would see %d applications", len(kept))
		}
	})
}

func TestAMistakeLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	h := clitest.New(t)
	h.Passphrase = "x"
	alice := "alice=" + h.Write("alice.pub", string(testenv.Must(keyfile.MarshalPublic(keytest.SSH(keytest.Ed25519("alice")).Key))))
	urls := freeURLs(t, "http")
	for want, flags := range map[string][]string{
		"is not made here":       {"--approver", "bob"},
		"the same key":           {"--approver", "bob=" + h.Path("alice.pub")},
		"cannot be met":          {"--threshold", "2"},
		"use https":              {"--gateway", "http://gateway.invalid"},
		"with no path":           {"--gateway", urls[1] + "/x"},
		"cannot both be at":      {"--gateway", urls[0]},
		"holds no PEM":           {"--ca", h.Path("alice.pub")},
		"cannot be in it":        {"--out", h.Dir},
		"name a new folder with": {"--out", t.TempDir()},
	} {
		if !slices.Contains(flags, "--out") {
			flags = append(flags, "--out", h.Path("team"))
		}
		r := h.Run(append([]string{"team", "init", "--repo", "/srv/app", "--approver", alice, "--authority", urls[0]}, flags...)...)
		if left := testenv.Must(os.ReadDir(h.Path(""))); r.Exit == 0 || !strings.Contains(r.Stderr, want) || len(left) != 1 {
			t.Errorf("%q exited with %d and left %v: %s", flags, r.Exit, left, r.Stderr)
		}
	}
}
