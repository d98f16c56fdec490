//go:build unix

package teamtest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/countersign/countersign/internal/testkit/clitest"
	"github.com/countersign/countersign/internal/testkit/targettest"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

const writeToken, readToken = targettest.WriteToken, targettest.ReadToken

func TestMain(m *testing.M) { clitest.Main(m) }

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// A shop is an embedded home that refunds orders.
type shop struct {
	*clitest.Home
	t       *testing.T
	refunds *targettest.Refunds
	url     string        // at which homes reach refunds
	agent   *clitest.Home // where actions are proposed and run
	orders  int
}

func newShop(t *testing.T, args ...string) *shop {
	s := &shop{Home: clitest.Init(t, append([]string{"--approver", "alice"}, args...)...), t: t, refunds: targettest.NewRefunds(t)}
	s.agent, s.url = s.Home, s.refunds.URL
	s.Publish(s.policy(1))
	s.list(s.Home, writeToken)
	return s
}

func (s *shop) policy(version int) string {
	text := string(testenv.ReadFile(s.t, "../../../examples/refund/policy.yaml"))
	return strings.NewReplacer("https://payments.example.com", s.url, "  version: 1", fmt.Sprint("  version: ", version)).Replace(text)
}

// list lets a home reach the refund service.
func (s *shop) list(h *clitest.Home, token string) {
	configure(h, fmt.Sprintf("targets: # kept\n  http:\n    - url: %s/v1/refunds\n      token: {file: %q}\n", s.url, h.Write("token", token)))
}

func configure(h *clitest.Home, lines string) {
	h.Write("home/config.yaml", h.Read("home/config.yaml")+lines)
}

// approved returns a new action that is ready to run.
func (s *shop) approved() string {
	s.t.Helper()
	s.orders++
	id := s.agent.Must("propose", "payments.refund", "--arg", fmt.Sprint("order=ord_", s.orders), "--arg", "amount=42.50", "--arg", "currency=EUR", "--arg", "note=broken")
	s.Must("approve", id, "--as", "alice", "--yes")
	return id
}

// wrote checks that so many orders were refunded, each with one request.
func (s *shop) wrote(n int) {
	s.t.Helper()
	writes := s.refunds.Writes()
	for _, count := range writes {
		if count != 1 {
			s.t.Fatalf("an order was written %d times", count)
		}
	}
	if len(writes) != n {
		s.t.Fatalf("%d orders were written, want %d", len(writes), n)
	}
}

// works runs a new action, and verifies its packet.
func (s *shop) works() {
	s.t.Helper()
	s.agent.Must("run", s.approved(), "-o", s.Path("packet"))
	s.Must("verify", s.Path("packet"), "--root", s.Root)
}
