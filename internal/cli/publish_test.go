package cli_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/testkit/clitest"
)

func TestPublishKeepsKeysAndBudgetsAcrossARename(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer server.Close()
	h := clitest.Init(t, "--approver", "alice")
	config, _, _ := strings.Cut(h.Read("home/config.yaml"), "\ntargets:")
	h.Write("home/config.yaml", fmt.Sprintf("%s\ntargets: {http: [{url: %q}]}\n", config, server.URL))
	// Each name has an address of its own, so that only formerly can link two of them.
	policy := func(name, more string) {
		h.Write("home/policy.yaml", fmt.Sprintf(`
tools: [{id: %[1]s, %[2]s effect_key: [order], target: {kind: http, write: {url: "%[3]s/%[1]s/${order}"}}}]
gatedPermission:
  {id: %[1]s, %[2]s version: 1, capabilities: [%[1]s], validity: {maxEffects: 2}, gate: {mode: doctrine, doctrine: [{id: all, verdict: admit, when: "true"}]}}
`, name, more, server.URL))
	}
	pay := func(tool, order string) { h.Must("run", h.Must("propose", tool, "--arg", "order="+order)) }

	policy("refund", "")
	h.Must("policy", "publish")
	pay("refund", "o1")

	policy("repay", "")
	if r := h.Run("policy", "diff"); r.Exit != 1 || !strings.Contains(r.Stderr, "`formerly: [refund]`") {
		t.Errorf("policy diff: %+v", r)
	}
	h.Fails(1, attest.PolicyRefused, "policy", "publish")

	policy("repay", "formerly: refund,")
	h.Must("policy", "publish")
	h.Fails(1, attest.EffectKeyTaken, "propose", "repay", "--arg", "order=o1")
	pay("repay", "o2")
	h.Fails(1, attest.BudgetExceeded, "propose", "repay", "--arg", "order=o3")

	policy("credit", "")
	h.Fails(1, attest.PolicyRefused, "policy", "publish", "--afresh", "refund")
	h.Must("policy", "publish", "--afresh", "repay")
	pay("credit", "o1")
}

func TestAFinalFailureFreesTheKeyAndAnotherValueDoesNot(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.URL.Path[1:]) }))
	defer server.Close()
	h := clitest.Init(t, "--approver", "alice")
	config, _, _ := strings.Cut(h.Read("home/config.yaml"), "\ntargets:")
	h.Write("home/config.yaml", fmt.Sprintf("%s\ntargets: {http: [{url: %q}]}\n", config, server.URL))
	h.Publish(fmt.Sprintf(`
tools:
  - id: pay
    target: {kind: http, write: {url: "%[1]s/${order}"}, read: {url: "%[1]s/${order}", fields: {status: text}}}
    effect_key: [order]
    expect: {status: {literal: paid}}
    failure: {status: declined}
gatedPermission: {id: pay, version: 1, capabilities: [pay], gate: {mode: doctrine, doctrine: [{id: all, verdict: admit, when: "true"}]}}
`, server.URL))
	for status, outcome := range map[string]string{"paid": "confirmed", "declined": "failed", "pending": "unresolved"} {
		if r := h.Run("run", h.Must("propose", "pay", "--arg", "order="+status)); !strings.Contains(r.Stdout, outcome) {
			t.Errorf("%s: got %+v, want %s", status, r, outcome)
		}
		if r := h.Run("propose", "pay", "--arg", "order="+status); (r.Exit == 0) != (outcome == "failed") {
			t.Errorf("a retry after %s: %+v", status, r)
		}
	}
}
