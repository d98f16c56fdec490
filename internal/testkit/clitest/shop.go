package clitest

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
)

// A Shop is a home whose tool "pay" takes the approvals of alice and bob. Its
// target answers each write with 502, and shows what [Shop.Show] last gave it.
type Shop struct {
	*Home
	Policy string
	Writes atomic.Int64

	shown atomic.Value
}

const shopPolicy = `tools:
  - id: pay
    class: irreversible
    target:
      kind: http
      write: {url: "%[1]s/pay", json: {order: "${order}"}}
      read: {url: "%[1]s/pay/${order}", fields: {status: /status}}
    effect_key: [order]
    expect: {status: {literal: paid}}
    failure: {status: declined}
gatedPermission: {id: pay, version: 1, capabilities: [pay], gate: {threshold: 2}}
`

// What a shop can show in place of a payment's status.
const (
	Absent = ""
	Down   = "down"
)

// NewShop starts the target on loopback, until the test ends.
func NewShop(t testing.TB) *Shop {
	t.Helper()
	s := &Shop{Home: Init(t, "--approver", "alice", "--approver", "bob")}
	s.Show(Absent)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch status := s.shown.Load(); {
		case r.Method != http.MethodGet:
			s.Writes.Add(1)
			w.WriteHeader(http.StatusBadGateway)
		case status == Down:
			w.WriteHeader(http.StatusBadGateway)
		case status == Absent:
			w.WriteHeader(http.StatusNotFound)
		default:
			fmt.Fprintf(w, `{"status":%q}`, status)
		}
	}))
	t.Cleanup(server.Close)
	config, _, _ := strings.Cut(s.Read("home/config.yaml"), "targets:")
	s.Write("home/config.yaml", fmt.Sprintf("%stargets: {http: [{url: %q}]}\n", config, server.URL))
	s.Policy = fmt.Sprintf(shopPolicy, server.URL)
	s.Publish(s.Policy)
	return s
}

// Show sets the status that the probe reads.
func (s *Shop) Show(status string) { s.shown.Store(status) }

// Approved returns a payment that is ready to run.
func (s *Shop) Approved() string {
	s.t.Helper()
	id := s.Must("propose", "pay", "--arg", "order=1")
	s.Must("approve", id, "--as", "alice", "--yes")
	s.Must("approve", id, "--as", "bob", "--yes")
	return id
}

// Unresolved returns a payment that was sent, and that the probe has not seen.
func (s *Shop) Unresolved() string {
	s.t.Helper()
	id := s.Approved()
	s.Says(4, []string{"run", id}, "unresolved")
	return id
}

// Says runs a command that must end with this exit code and print each of these
// parts. It returns all that it printed.
func (h *Home) Says(exit int, args []string, parts ...string) string {
	h.t.Helper()
	r := h.Run(args...)
	said := r.Stdout + r.Stderr
	if r.Exit != exit || slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(said, part) }) {
		h.t.Fatalf("%q exited with %d; want %d and %q:\n%s", args, r.Exit, exit, parts, said)
	}
	return said
}
