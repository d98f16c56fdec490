package bench

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/gateway"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/client"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home"
	"github.com/countersign/countersign/internal/testkit/clitest"
	"github.com/countersign/countersign/internal/testkit/testenv"
	"github.com/countersign/countersign/probe"
)

// BenchmarkAction takes one action from proposal, through one approver's exact
// decision, to receipt, on SQLite in this process.
func BenchmarkAction(b *testing.B) {
	s := newShop(b, refunds(b, "https://payments.example.com"))
	packet := s.packet(s.act())
	signatures, commit := signaturesOf(packet, 0), bareCommit(b)
	var times, floors []time.Duration
	for b.Loop() {
		times = append(times, timed(func() { s.act() }))
		floors = append(floors, timed(func() {
			signatures()
			for range 5 { // the proposal, the decision, the claim, the gateway's memory, the receipt
				commit()
			}
		}))
	}
	b.ReportMetric(0, "ns/op")
	reportTime(b, "p50", percentile(times, 50))
	reportTime(b, "p99", percentile(times, 99))
	reportTime(b, "floor", percentile(floors, 50))
	reportRatio(b, "floor", percentile(times, 50), percentile(floors, 50))
}

// checkers says how many parties must check each statement that one action adds.
var checkers = map[format.Kind]int{
	format.KindAction:      3, // authority, gateway, probe
	format.KindDecision:    3, // the same; a standing one is checked once for all its actions
	format.KindGrant:       3, // the same: the authority stores none before the claim
	format.KindClaim:       2, // gateway, probe
	format.KindObservation: 2, // gateway, authority
	format.KindManifest:    1, // authority
	format.KindReceipt:     0,
}

// signaturesOf returns a function that makes and checks the signatures of one
// action, and those of so many requests between services.
func signaturesOf(packet *attest.Set, requests int) func() {
	var made, checked []*attest.Envelope
	for e := range packet.All() {
		n, ofAction := checkers[format.KindOf(e)]
		if d, err := format.Decode[format.Decision](e); !ofAction || err == nil && d.Action == "" {
			continue
		}
		made, checked = append(made, e), append(checked, slices.Repeat([]*attest.Envelope{e}, n)...)
	}
	claims := slices.Repeat([]*attest.Envelope{attest.New(make([]byte, 350))}, requests)
	sign, verify := bareSign(append(made, claims...)...), bareVerify(append(checked, claims...)...)
	return func() {
		sign()
		verify()
	}
}

// bareCommit returns a function that appends one page to a file and syncs it.
func bareCommit(b *testing.B) func() {
	file, err := os.Create(filepath.Join(b.TempDir(), "commits"))
	must(b, err)
	b.Cleanup(func() { file.Close() })
	page := make([]byte, 4096)
	return func() {
		_, err := file.Write(page)
		must(b, err)
		must(b, file.Sync())
	}
}

func timed(f func()) time.Duration {
	start := time.Now()
	f()
	return time.Since(start)
}

func percentile(times []time.Duration, p int) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)*p/100]
}

// refunds returns the policy of examples/refund, for a target at this URL.
func refunds(b *testing.B, url string) string {
	return strings.ReplaceAll(string(testenv.ReadFile(b, "..", "examples", "refund", "policy.yaml")), "https://payments.example.com", url)
}

// A shop refunds orders with every role in one home and one process.
type shop struct {
	*clitest.Home
	b               *testing.B
	actor, approver party
	authority       *stopwatch
	gateway         *gateway.Gateway
	orders          int
}

type party struct {
	*client.Client
	key *signed.Key
}

func newShop(b *testing.B, policy string) *shop {
	s := &shop{Home: clitest.Init(b, "--approver", "alice"), b: b}
	s.Publish(policy)
	h, ctx := s.Open(), b.Context()
	as := func(role format.Role) party {
		key, err := h.Identity(ctx, home.Who{Role: role})
		must(b, err)
		c, err := h.Client(ctx, key)
		must(b, err)
		return party{c, key}
	}
	s.actor, s.approver = as(format.RoleActor), as(format.RoleApprover)
	g, p := as(format.RoleGateway), as(format.RoleProbe)
	prober, err := gateway.NewProber(gateway.ProbeConfig{Root: h.Config.Root, Key: p.key, Authority: p.Authority, Reader: idle{}})
	must(b, err)
	s.authority = &stopwatch{Authority: g.Authority}
	s.gateway, err = gateway.New(gateway.Config{
		Root: h.Config.Root, Key: g.key, Authority: s.authority, Memory: h.Path("memory"), Target: idle{}, Prober: prober,
	})
	must(b, err)
	return s
}

func (p party) propose(ctx context.Context, order int) (attest.ID, error) {
	arguments := fmt.Appendf(nil, `{"order":"ord_%d","amount":"42.50","currency":"EUR","note":"broken"}`, order)
	status, err := p.Propose(ctx, p.key, idle{}, client.Request{Tool: "payments.refund", Arguments: arguments})
	if err != nil {
		return "", err
	}
	return status.Action, nil
}

// approved returns a new action that has its decision.
func (s *shop) approved() attest.ID {
	s.orders++
	id, err := s.actor.propose(s.b.Context(), s.orders)
	must(s.b, err)
	review, err := s.approver.Review(s.b.Context(), id)
	must(s.b, err)
	binding, err := review.Binding("")
	must(s.b, err)
	decision, err := review.Decision(binding, s.approver.key.Certificate, client.Terms{Verdict: format.Admit}, time.Now())
	must(s.b, err)
	_, err = s.approver.Submit(s.b.Context(), decision, s.approver.key)
	must(s.b, err)
	return id
}

func (s *shop) act() attest.ID {
	id := s.approved()
	report, err := s.gateway.Run(s.b.Context(), id)
	must(s.b, err)
	must(s.b, report.Err())
	return id
}

func (s *shop) packet(id attest.ID) *attest.Set {
	packet, err := s.authority.Packet(s.b.Context(), id)
	must(s.b, err)
	return packet
}

// idle is a target that does nothing, and is always as the action wanted it.
type idle struct{}

func (idle) Plan(_ context.Context, r *api.PlanRequest) ([]byte, error)    { return r.Arguments, nil }
func (idle) Prepare(context.Context, *gateway.Call) (gateway.Write, error) { return idle{}, nil }
func (idle) Send(context.Context) gateway.Result {
	return gateway.Result{Dispatch: gateway.Acknowledged}
}
func (idle) Close() {}

func (idle) Read(_ context.Context, q *probe.Query) (*probe.Reading, error) {
	return &probe.Reading{Fields: map[string]string{
		"order": q.Fields["order"], "amount": q.Fields["amount"], "currency": q.Fields["currency"], "status": "succeeded",
	}}, nil
}
