package authority_test

import (
	"bytes"
	"context"
	"strings"
	"testing"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/gateway"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/testkit/clitest"
	"github.com/countersign/countersign/internal/testkit/testenv"
	"github.com/countersign/countersign/probe"
)

// A doubt is a refund that took two approvals, and that nobody has seen land.
type doubt struct {
	*office
	id     attest.ID
	landed bool
	blind  bool // the probe cannot reach the target
}

func newDoubt(t *testing.T) *doubt {
	t.Parallel()
	d := &doubt{office: &office{Home: clitest.Init(t, "--approver", "alice", "--approver", "bob", "--approver", "carol"), t: t}}
	d.Must("key", "new", "eve", "--role", "approver", "--owner", "legal")
	d.Publish(strings.Replace(string(testenv.ReadFile(t, "../../examples/refund/policy.yaml")), "threshold: 1", "threshold: 2", 1))
	id := d.Must("propose", "payments.refund", "--arg", "order=ord_1", "--arg", "amount=1", "--arg", "currency=EUR", "--arg", "note=")
	d.Must("approve", id, "--as", "alice", "--yes")
	d.Must("approve", id, "--as", "bob", "--yes")
	d.id, d.opened = attest.ID(id), d.Open()
	testenv.Must(d.gateway().Run(t.Context(), d.id))
	return d
}

func (d *doubt) gateway() *gateway.Gateway {
	root := attest.ID(d.Root)
	return testenv.Must(gateway.New(gateway.Config{
		Root: root, Key: d.signer("gateway"), Authority: d.as("gateway"), Memory: d.Path("memory"), Target: d, Now: d.Now,
		Prober: testenv.Must(gateway.NewProber(gateway.ProbeConfig{Root: root, Key: d.signer("probe"), Authority: d.as("probe"), Reader: d, Now: d.Now})),
	}))
}

func (d *doubt) Prepare(context.Context, *gateway.Call) (gateway.Write, error) { return d, nil }
func (d *doubt) Send(context.Context) gateway.Result                           { return gateway.Result{} }
func (d *doubt) Close()                                                        {}

func (d *doubt) Read(context.Context, *probe.Query) (*probe.Reading, error) {
	switch {
	case d.blind:
		return nil, attest.Unavailable.Errorf("no answer")
	case d.landed:
		return &probe.Reading{Fields: map[string]string{"order": "ord_1", "amount": "1", "currency": "EUR", "status": "succeeded"}}, nil
	}
	return new(probe.Reading), nil
}

func (d *doubt) release(name string) *attest.Envelope {
	return testenv.Must(signed.Sign(&format.Change{Op: format.OpRelease, Target: d.id, Nonce: format.Nonce(), Signer: d.certificate(name)}, d.signer(name)))
}

func (d *doubt) sign(names ...string) {
	d.t.Helper()
	for _, name := range names {
		if err := d.submit(d.release(name)); err != nil {
			d.t.Fatal(err)
		}
	}
}

// ends has the gateway recover, and checks the action's state after that.
func (d *doubt) ends(want string) {
	d.t.Helper()
	testenv.Must(d.gateway().Recover(d.t.Context(), 0))
	if s := testenv.Must(d.as("alice").Status(d.t.Context(), d.id)); s.State != want {
		d.t.Errorf("it is %s (%+v), want %s", s.State, s.Release, want)
	}
}

func TestAReleaseTakesTheGateAndThenALook(t *testing.T) {
	d := newDoubt(t)
	if err := d.submit(d.release("eve")); attest.ReasonOf(err) != attest.ApproverNotEligible {
		t.Errorf("an approver of another scope got %v", err)
	}
	d.sign("alice", "alice")
	d.ends(format.Unresolved)
	d.sign("carol")
	d.blind = true
	d.ends(format.Unresolved)
	d.blind = false
	d.ends(api.Released)
}

func TestAnEffectThatIsThereIsNeverReleased(t *testing.T) {
	d := newDoubt(t)
	d.sign("alice", "bob")
	d.landed = true
	d.ends(format.Confirmed)
	if err := d.submit(d.release("carol")); attest.ReasonOf(err) != attest.EffectConfirmed {
		t.Errorf("got %v", err)
	}
}

func TestASignatureOnAReleaseLapses(t *testing.T) {
	for name, lapse := range map[string]func(*doubt){
		"with its key": func(d *doubt) { d.Must("revoke", "bob", "--reason", "retired") },
		"after a day":  func(d *doubt) { d.Advance(25 * time.Hour) },
	} {
		t.Run(name, func(t *testing.T) {
			d := newDoubt(t)
			d.sign("alice", "bob")
			lapse(d)
			d.ends(format.Unresolved)
		})
	}
}

func TestOnePersonCannotReleaseAsInVersion1(t *testing.T) {
	d := newDoubt(t)
	payload := bytes.Replace(format.Bytes(d.release("alice")), []byte("change:v2"), []byte("change:v1"), 1)
	if err := d.submit(testenv.Must(attest.New(payload).Sign(d.signer("alice")))); attest.ReasonOf(err) != attest.Forbidden {
		t.Errorf("got %v", err)
	}
	d.ends(format.Unresolved)
}
