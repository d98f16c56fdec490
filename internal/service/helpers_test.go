package service_test

import (
	"crypto/ed25519"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/testkit/clitest"
	"github.com/countersign/countersign/internal/testkit/keytest"
	"github.com/countersign/countersign/internal/testkit/servicetest"
	"github.com/countersign/countersign/internal/testkit/targettest"
	"github.com/countersign/countersign/internal/testkit/testenv"
	"github.com/countersign/countersign/internal/transport/wire"
)

func TestMain(m *testing.M) { clitest.Main(m) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantReason(t *testing.T, what string, err error, want attest.Reason) {
	t.Helper()
	if got := attest.ReasonOf(err); got != want {
		t.Errorf("%s: got %q (%v), want %q", what, got, err, want)
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}

// eventually waits for what a service does by itself.
func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !done(); time.Sleep(200 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func get(t *testing.T, url string) string {
	t.Helper()
	reply := testenv.Must(http.DefaultClient.Do(testenv.Must(http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)))) //nolint:bodyclose // on the next line
	defer reply.Body.Close()
	return reply.Status + " " + string(testenv.Must(io.ReadAll(reply.Body)))
}

func serviceOf(team *servicetest.Team, name string) *servicetest.Service {
	return map[string]*servicetest.Service{wire.Authority: team.Authority, wire.Gateway: team.Gateway, wire.Probe: team.Probe}[name]
}

func refunds(t *testing.T) (*servicetest.Team, *targettest.Refunds) {
	t.Helper()
	team, payments := servicetest.Refunds(t)
	team.Probe.Start()
	team.Gateway.Start()
	return team, payments
}

func approved(team *servicetest.Team, order string) string {
	id := team.Agent.Must(servicetest.Refund(order)...)
	team.Admin.Must("approve", id, "--as", "alice", "--yes")
	return id
}

func stateOf(team *servicetest.Team, id string) string {
	var shown struct {
		State string `json:"state"`
	}
	team.Admin.JSON(&shown, "show", id)
	return shown.State
}

func sessionKey(t *testing.T, path string) attest.Signer {
	var saved struct {
		Seed []byte `json:"seed"`
	}
	check(t, json.Unmarshal(testenv.ReadFile(t, path), &saved))
	return keytest.Plain(ed25519.NewKeyFromSeed(saved.Seed))
}
