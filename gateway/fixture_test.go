package gateway_test

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/gateway"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home"
	"github.com/countersign/countersign/internal/testkit/clitest"
	"github.com/countersign/countersign/internal/testkit/testenv"
	"github.com/countersign/countersign/probe"
	"github.com/countersign/countersign/verify"
)

// A fixture is a real authority and a real probe, behind a wire on which a
// test can lose or change any call, and a target that counts writes.
type fixture struct {
	*clitest.Home
	t         *testing.T
	opened    *home.Home
	authority gateway.Authority
	prober    gateway.Prober

	// wire carries a call, whose request and reply it may change in place.
	wire    func(c *call) error
	writes  map[string]int // by order
	refunds map[string]map[string]string
	result  gateway.Result
	effect  bool // whether a write has one
	orders  int
	during  func() // if set, it is called in the middle of a write
}

type call struct {
	name           string
	request, reply any
	deliver        func() error
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	f := &fixture{Home: clitest.Init(t, "--approver", "alice"), t: t, writes: map[string]int{}, refunds: map[string]map[string]string{}}
	f.Publish(string(testenv.ReadFile(t, "../examples/refund/policy.yaml")))
	f.opened = f.Open()
	f.authority = testenv.Must(f.opened.Authority(t.Context(), f.key()))
	key := testenv.Must(f.opened.Identity(t.Context(), home.Who{Role: format.RoleProbe}))
	f.prober = testenv.Must(gateway.NewProber(gateway.ProbeConfig{
		Root: attest.ID(f.Root), Key: key, Authority: testenv.Must(f.opened.Authority(t.Context(), key)), Reader: f, Now: f.Now,
	}))
	f.mend()
	return f
}

func (f *fixture) mend() {
	f.wire, f.result, f.effect = func(c *call) error { return c.deliver() }, gateway.Result{Dispatch: gateway.Acknowledged}, true
}

// on has fn carry the calls of one name.
func (f *fixture) on(name string, fn func(*call) error) {
	f.wire = func(c *call) error {
		if c.name == name {
			return fn(c)
		}
		return c.deliver()
	}
}

// alter changes the replies to the calls of one name.
func alter[T any](f *fixture, name string, change func(reply *T)) {
	f.on(name, func(c *call) error {
		err := c.deliver()
		if err == nil {
			change(c.reply.(*T))
		}
		return err
	})
}

func (f *fixture) key() attest.Signer {
	return testenv.Must(f.opened.Identity(f.t.Context(), home.Who{Role: format.RoleGateway}))
}

// gateway returns one that has just started, with the memory of the last.
func (f *fixture) gateway() *gateway.Gateway {
	return testenv.Must(gateway.New(gateway.Config{
		Root: attest.ID(f.Root), Key: f.key(), Authority: wired{f}, Prober: wired{f}, Target: f, Memory: f.Path("memory.json"), Now: f.Now,
	}))
}

// approved returns a new action that is ready to run, and its order.
func (f *fixture) approved() (attest.ID, string) {
	f.orders++
	order := fmt.Sprint("ord_", f.orders)
	return f.approvedFor(order), order
}

func (f *fixture) approvedFor(order string) attest.ID {
	id := f.Must("propose", "payments.refund", "--arg", "order="+order, "--arg", "amount=42.50", "--arg", "currency=EUR", "--arg", "note=broken")
	f.Must("approve", id, "--as", "alice", "--yes")
	return attest.ID(id)
}

// refuses runs an action, which must end in this reason and no write.
func (f *fixture) refuses(id attest.ID, reason attest.Reason) {
	f.t.Helper()
	before := maps.Clone(f.writes)
	if report, err := f.gateway().Run(f.t.Context(), id); attest.ReasonOf(err) != reason || report != nil {
		f.t.Errorf("got %+v and %q (%v), want %q", report, attest.ReasonOf(err), err, reason)
	}
	if !maps.Equal(before, f.writes) {
		f.t.Errorf("it wrote: %v", f.writes)
	}
}

// settles recovers, and checks the action's packet.
func (f *fixture) settles(id attest.ID, dispatch gateway.Dispatch, outcome string) {
	f.t.Helper()
	before := maps.Clone(f.writes)
	testenv.Must(f.gateway().Recover(f.t.Context(), 0))
	r := verify.Packet(testenv.Must(f.authority.Packet(f.t.Context(), id)), verify.Options{Root: attest.ID(f.Root), Now: f.Now()})
	want := verify.Unconfirmed
	if outcome == format.Confirmed {
		want = verify.Valid
	}
	if r.Verdict != want || r.Action.Outcome != outcome || dispatch != "" && r.Action.Dispatch != string(dispatch) || !maps.Equal(before, f.writes) {
		f.t.Errorf("the packet is %s, %s, %s; want %s, %s; writes %v", r.Verdict, r.Action.Dispatch, r.Action.Outcome, dispatch, outcome, f.writes)
	}
}

func (f *fixture) Prepare(_ context.Context, c *gateway.Call) (gateway.Write, error) {
	return write{f, c}, nil
}

type write struct {
	*fixture
	call *gateway.Call
}

func (w write) Close() {}

func (w write) Send(context.Context) gateway.Result {
	order := w.call.Fields["order"]
	if w.writes[order]++; !strings.Contains(string(w.call.Arguments), `"broken"`) {
		w.t.Errorf("it sent %s", w.call.Arguments)
	}
	if w.during != nil {
		w.during()
	}
	if w.effect {
		w.refunds[order] = maps.Clone(w.call.Fields)
		w.refunds[order]["status"] = "succeeded"
	}
	return w.result
}

func (f *fixture) Read(_ context.Context, q *probe.Query) (*probe.Reading, error) {
	return &probe.Reading{Fields: f.refunds[q.Fields["order"]]}, nil
}

type wired struct{ *fixture }

func carry[T any](w wired, name string, request any, fn func() (*T, error)) (*T, error) {
	reply := new(T)
	err := w.wire(&call{name, request, reply, func() error {
		got, err := fn()
		if err == nil {
			*reply = *got
		}
		return err
	}})
	if err != nil {
		return nil, err
	}
	return reply, nil
}

func (w wired) Journal(ctx context.Context, n int64) (*attest.Set, error) {
	return carry(w, "Journal", &n, func() (*attest.Set, error) { return w.authority.Journal(ctx, n) })
}

func (w wired) Grant(ctx context.Context, id attest.ID) (*gateway.Granted, error) {
	return carry(w, "Grant", &id, func() (*gateway.Granted, error) { return w.authority.Grant(ctx, id) })
}

func (w wired) Claim(ctx context.Context, r *gateway.ClaimRequest) (*gateway.Claimed, error) {
	sent := *r
	return carry(w, "Claim", &sent, func() (*gateway.Claimed, error) { return w.authority.Claim(ctx, &sent) })
}

func (w wired) Inquire(ctx context.Context, id attest.ID) (*gateway.Inquiry, error) {
	return carry(w, "Inquire", &id, func() (*gateway.Inquiry, error) { return w.authority.Inquire(ctx, id) })
}

func (w wired) Seal(ctx context.Context, set *attest.Set) error {
	return w.wire(&call{"Seal", set, nil, func() error { return w.authority.Seal(ctx, set) }})
}

func (w wired) Unsettled(ctx context.Context) ([]gateway.Unsettled, error) {
	var all []gateway.Unsettled
	err := w.wire(&call{"Unsettled", nil, &all, func() (err error) {
		all, err = w.authority.Unsettled(ctx)
		return err
	}})
	return all, err
}

func (w wired) Packet(ctx context.Context, id attest.ID) (*attest.Set, error) {
	return w.authority.Packet(ctx, id)
}

func (w wired) Observe(ctx context.Context, set *attest.Set) (*attest.Set, error) {
	return carry(w, "Observe", set, func() (*attest.Set, error) { return w.prober.Observe(ctx, set) })
}
