package mux_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/countersign/countersign/gateway"
	"github.com/countersign/countersign/internal/format/match"
	"github.com/countersign/countersign/internal/policy"
	"github.com/countersign/countersign/internal/targets/mux"
	"github.com/countersign/countersign/internal/testkit/targettest"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

func TestRefundExample(t *testing.T) {
	server, home := targettest.NewRefunds(t), t.TempDir()
	example := func(name string) string {
		return strings.ReplaceAll(string(testenv.ReadFile(t, "../../../examples/refund", name)), "https://payments.example.com", server.URL)
	}
	p, err := policy.Load(mux.Kinds(), targettest.WriteFile(t, filepath.Join(home, "policy.yaml"), example("policy.yaml")))
	if err != nil {
		t.Fatal(err)
	}
	bindings, err := p.Compile()
	if err != nil {
		t.Fatal(err)
	}
	_, block, _ := strings.Cut(example("README.md"), "```yaml\n")
	block, _, _ = strings.Cut(block, "```")
	var config struct{ Targets mux.Config }
	if err := mux.StrictYAML(block, &config); err != nil {
		t.Fatal(err)
	}
	m, err := mux.New(config.Targets, home)
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("PAYMENTS_TOKEN", targettest.WriteToken)
	propose := func(amount string) *targettest.Action {
		return targettest.MustPropose(t, m, bindings[0].Tools["payments.refund"],
			map[string]string{"order": "ord_1001", "amount": amount, "currency": "EUR", "note": "Arrived broken"})
	}
	for amount, inside := range map[string]bool{"0.01": true, "500": true, "500.000000000000000001": false, "0": false, "-5": false, "1e2": false} {
		if err := match.Check(bindings[0].Match, propose(amount).Fields); (err == nil) != inside {
			t.Errorf("%s: %v", amount, err)
		}
	}

	a := propose("42.50")
	server.SetFault(targettest.DropReply)
	a.Send(a.Prepare(), gateway.DispatchUnknown)
	t.Setenv("PAYMENTS_TOKEN", targettest.ReadToken)
	if !a.Confirmed() || server.Refund(a.EffectKey)["note"] != "Arrived broken" || a.Fields["note"] != "" {
		t.Errorf("fields %v made the refund %v", a.Fields, server.Refund(a.EffectKey))
	}
	if a.Fields["amount"] = "42.51"; a.Confirmed() {
		t.Error("confirmed another amount")
	}
}
