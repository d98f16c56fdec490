package targettest

import (
	"cmp"
	"testing"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/gateway"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/targets"
	"github.com/countersign/countersign/probe"
)

// An Action takes one call through a driver, as an actor, a gateway and a
// probe would, with no signatures and no ledger.
type Action struct {
	gateway.Call
	Driver     targets.Driver
	Definition format.Tool
	t          testing.TB
}

// Propose plans a call. The arguments are anything that encodes as an object.
func Propose(t testing.TB, d targets.Driver, tool format.Tool, arguments any) (*Action, error) {
	t.Helper()
	a := &Action{Driver: d, Definition: tool, t: t, Call: gateway.Call{
		Tool: "test", Kind: tool.Target.Kind, Spec: tool.Target.Spec, Nonce: format.Nonce(),
	}}
	if len(tool.EffectKey) > 0 {
		a.EffectKey = format.Sum([]byte(a.Nonce)).Hex()
	}
	for name, field := range tool.Fields {
		if field.Path {
			a.Paths = append(a.Paths, name)
		}
	}
	asked, err := targets.Encode(arguments)
	if err != nil {
		return nil, err
	}
	if a.Arguments, err = d.Plan(t.Context(), &targets.Proposal{Tool: a.Tool, Definition: tool, Arguments: asked, Nonce: a.Nonce}); err != nil {
		return nil, err
	}
	a.Fields, err = format.DeriveFields(tool.Fields, a.Arguments)
	return a, err
}

// MustPropose is [Propose] for a call that should be accepted.
func MustPropose(t testing.TB, d targets.Driver, tool format.Tool, arguments any) *Action {
	t.Helper()
	a, err := Propose(t, d, tool, arguments)
	if err != nil {
		t.Fatal(err)
	}
	return a
}

// Prepare returns the write, which is closed when the test ends.
func (a *Action) Prepare() gateway.Write {
	a.t.Helper()
	w, err := a.Driver.Prepare(a.t.Context(), &a.Call)
	if err != nil {
		a.t.Fatal(err)
	}
	a.t.Cleanup(w.Close)
	return w
}

// Refusal returns the error of a Prepare that should fail.
func (a *Action) Refusal() error {
	w, err := a.Driver.Prepare(a.t.Context(), &a.Call)
	if err == nil {
		w.Close()
	}
	return err
}

// Send makes a write, and fails the test unless it ends with this record.
func (a *Action) Send(w gateway.Write, want gateway.Dispatch) gateway.Result {
	a.t.Helper()
	result := w.Send(a.t.Context())
	if result.Dispatch != want {
		a.t.Fatalf("dispatch is %s (%s), want %s", result.Dispatch, result.Message, want)
	}
	return result
}

// Query returns what a probe would be asked.
func (a *Action) Query() *probe.Query {
	compared := map[string][]string{}
	for name, e := range a.Definition.Expect {
		compared[name] = []string{cmp.Or(a.Fields[e.Field], e.Literal)}
	}
	return &probe.Query{Tool: a.Tool, Kind: a.Kind, Spec: a.Spec, Fields: a.Fields, EffectKey: a.EffectKey, Compared: compared, Arguments: a.Arguments}
}

// Confirmed reports whether the driver reads what the tool expects.
func (a *Action) Confirmed() bool {
	a.t.Helper()
	reading, err := a.Driver.Read(a.t.Context(), a.Query())
	if err != nil {
		a.t.Fatal(err)
	}
	for name, e := range a.Definition.Expect {
		want := e.Literal
		if e.Field != "" {
			want = a.Fields[e.Field]
		}
		if got, ok := reading.Fields[name]; !ok || got != want {
			return false
		}
	}
	return len(a.Definition.Expect) > 0
}

// WantReason fails the test unless err has this reason.
func WantReason(t testing.TB, err error, want attest.Reason) {
	t.Helper()
	if got := attest.ReasonOf(err); got != want {
		t.Errorf("reason is %q (%v), want %q", got, err, want)
	}
}
