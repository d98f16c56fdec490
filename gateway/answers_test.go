package gateway_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/gateway"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

func (f *fixture) kept() int {
	return len(testenv.Must(os.ReadDir(f.Path("memory.json.answers"))))
}

func TestAnAnswerOutlastsTheAuthorityAndTheGateway(t *testing.T) {
	f := newFixture(t)
	for _, c := range []struct {
		dispatch gateway.Dispatch
		outcome  string
	}{{gateway.Acknowledged, format.Confirmed}, {gateway.Rejected, format.Failed}, {gateway.NotSent, format.Failed}} {
		id, _ := f.approved()
		f.result.Dispatch, f.effect = c.dispatch, c.outcome == format.Confirmed
		f.on("Seal", func(*call) error { return errLost })
		if _, err := f.gateway().Run(t.Context(), id); err == nil {
			t.Fatal("it was sealed with no authority")
		}
		if _, err := f.gateway().Recover(t.Context(), 0); err == nil || f.kept() != 1 {
			t.Fatalf("a recovery that failed (%v) left %d answers", err, f.kept())
		}
		f.mend()
		if reports := testenv.Must(f.gateway().Recover(t.Context(), time.Hour)); len(reports) != 1 {
			t.Errorf("an answer that was kept had to wait: %+v", reports)
		}
		if f.settles(id, c.dispatch, c.outcome); f.kept() != 0 {
			t.Errorf("%s is still kept", c.dispatch)
		}
	}
}

func TestRecoveryLeavesASlowWriteAlone(t *testing.T) {
	f := newFixture(t)
	id, _ := f.approved()
	f.during = func() {
		if reports := testenv.Must(f.gateway().Recover(t.Context(), 0)); len(reports) > 0 {
			t.Errorf("it sealed a write in flight: %+v", reports[0])
		}
	}
	testenv.Must(f.gateway().Run(t.Context(), id))
	f.settles(id, gateway.Acknowledged, format.Confirmed)
}

func TestAnAnswerIsAddedToAnAccountThatAnotherReplicaClosed(t *testing.T) {
	f := newFixture(t)
	id, _ := f.approved()
	f.on("Seal", func(*call) error { return errLost })
	_, _ = f.gateway().Run(t.Context(), id)
	f.mend()
	replica := testenv.Must(gateway.New(gateway.Config{
		Root: attest.ID(f.Root), Key: f.key(), Authority: f.authority, Prober: f.prober, Memory: f.Path("replica.json"), Now: f.Now,
	}))
	if r := testenv.Must(replica.Recover(t.Context(), 0))[0]; r.Dispatch != gateway.DispatchUnknown || r.Outcome != format.Confirmed {
		t.Fatalf("the replica sealed %+v", r)
	}
	f.on("Observe", func(*call) error { return errLost })
	if r := testenv.Must(f.gateway().Recover(t.Context(), 0))[0]; r.Outcome != format.Confirmed || f.kept() != 1 {
		t.Fatalf("with no probe: %+v, and %d answers", r, f.kept())
	}
	f.mend()
	f.settles(id, gateway.Acknowledged, format.Confirmed)
}

func TestAGatewayThatCannotSaveSpendsNothing(t *testing.T) {
	f := newFixture(t)
	id, _ := f.approved()
	if err := os.WriteFile(f.Path("memory.json.answers"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	f.refuses(id, attest.Unavailable)
	ticket := testenv.Must(f.gateway().Check(t.Context(), testenv.Must(f.authority.Grant(t.Context(), id))))
	if err := f.gateway().Claim(t.Context(), ticket); attest.ReasonOf(err) != attest.Unavailable {
		t.Errorf("a claim of its own gives %v", err)
	}
	if err := os.Remove(f.Path("memory.json.answers")); err != nil {
		t.Fatal(err)
	}
	if err := testenv.Must(f.gateway().Run(t.Context(), id)).Err(); err != nil {
		t.Error(err)
	}
}

// released returns a write that nobody has seen land, and that alice has released.
func (f *fixture) released() (attest.ID, string) {
	id, order := f.approved()
	f.result.Dispatch, f.effect = gateway.DispatchUnknown, false
	testenv.Must(f.gateway().Run(f.t.Context(), id))
	f.mend()
	alice := testenv.Must(f.opened.Identity(f.t.Context(), home.Who{Principal: "alice"}))
	release := &format.Change{Op: format.OpRelease, Target: id, Nonce: format.Nonce(), Signer: alice.ID()}
	testenv.Must(testenv.Must(f.opened.Client(f.t.Context(), alice)).Submit(f.t.Context(), release, alice))
	testenv.Must(f.gateway().Recover(f.t.Context(), 0))
	return id, order
}

func (f *fixture) land(order string) {
	f.refunds[order] = map[string]string{"order": order, "amount": "42.50", "currency": "EUR", "status": "succeeded"}
}

func TestAReleasedWriteThatLandsStopsItsRetry(t *testing.T) {
	f := newFixture(t)
	first, order := f.released()
	retry := f.approvedFor(order)
	f.land(order)
	f.refuses(retry, attest.EffectKeyTaken)
	f.settles(first, gateway.DispatchUnknown, format.Confirmed)
}

func TestAReleasedWriteTakesNoCreditForItsRetry(t *testing.T) {
	f := newFixture(t)
	first, order := f.released()
	retry := f.approvedFor(order)
	testenv.Must(f.gateway().Run(t.Context(), retry))
	if r := testenv.Must(f.gateway().Seal(t.Context(), first, gateway.Result{})); r.Outcome != format.Unresolved || !strings.Contains(r.Message, retry.Short()) {
		t.Errorf("the first attempt is %+v", r)
	}
	f.settles(retry, gateway.Acknowledged, format.Confirmed)
	f.settles(first, gateway.DispatchUnknown, format.Unresolved)
}

func TestAMismatchIsNamed(t *testing.T) {
	f := newFixture(t)
	id, order := f.approved()
	f.effect = false
	f.land(order)
	f.refunds[order]["amount"] = "4250"
	if err := testenv.Must(f.gateway().Run(t.Context(), id)).Err(); err == nil || !strings.Contains(err.Error(), `amount should be "42.50", and is "4250"`) {
		t.Errorf("got %v", err)
	}
}
