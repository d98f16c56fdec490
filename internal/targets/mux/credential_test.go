package mux

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/gateway"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/testkit/targettest"
)

func TestAPolicyHoldsNoCredential(t *testing.T) {
	for want, writes := range map[bool][]string{
		true: {
			`"url": "https://a.test/?x=${x}&api_key=CANARY"`, `"url": "https://a.test/?%74oken=CANARY"`, `"url": "https://a.test/?key=CANARY"`,
			`"url": "https://me:CANARY@a.test/"`, `"url": "https://hooks.a.test/services/T1/B2/CANARY789012345678901234"`,
			`"url": "https://a.test/", "headers": {"X-Api-Key": "CANARY"}`, `"url": "https://a.test/", "headers": {"PRIVATE-TOKEN": "CANARY"}`,
			`"url": "https://a.test/", "headers": {"cookie": "a=${a}; b=CANARY"}`, `"url": "https://a.test/", "headers": {"X-A": "ghp_CANARY78901234567890${a}"}`,
			`"url": "https://a.test/", "json": {"login": [{"password": "CANARY"}]}`, `"url": "https://a.test/", "form": {"client_secret": "CANARY"}`,
		},
		false: {
			`"url": "https://a.test/webhooks/${id}?key=${name}&sort_key=a&api_key=${secret:key}&author=me"`,
			`"url": "https://a.test/", "headers": {"Idempotency-Key": "refund-${effect_key}", "Cookie": "s=${secret:s}", "X-Api-Version": "2"}`,
			`"url": "https://a.test/", "json": {"key": "colour", "max_tokens": "5"}`,
		},
	} {
		for _, write := range writes {
			if _, err := Kinds().Define("http", []byte(`{"write": {`+write+`}}`)); (err != nil) != want || strings.Contains(fmt.Sprint(err), "CANARY") {
				t.Errorf("%s: %v", write, err)
			}
		}
	}
	for _, arg := range []string{"--password=CANARY", "postgres://me:CANARY@db/", "${secret:key}"} {
		if _, err := Kinds().Define("command", fmt.Appendf(nil, `{"write": {"argv": ["a", %q]}}`, arg)); err == nil {
			t.Errorf("%s is accepted", arg)
		}
	}
}

func TestAPublishedCredentialStillRuns(t *testing.T) {
	url := serve(t, func(http.ResponseWriter, *http.Request) {})
	tool := format.Tool{Target: format.Target{Kind: "http", Spec: fmt.Appendf(nil, `{"write": {"url": "%s/?api_key=old"}}`, url)}}
	a := targettest.MustPropose(t, mux(t, "http: [{url: %q}]", url), tool, args{})
	a.Send(a.Prepare(), gateway.Acknowledged)
}

func TestASecretGoesOnlyToItsHost(t *testing.T) {
	const secret = "a/b+c&d=CANARY"
	t.Setenv("KEPT", secret)
	other := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(fmt.Sprint(r.Header), "CANARY") {
			t.Errorf("another host got %v", r.Header)
		}
		fmt.Fprint(w, "7")
	})
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("api_key") != secret || r.Header.Get("Cookie") != "s="+secret {
			t.Errorf("got %s with %v", r.URL, r.Header)
		}
		if r.Method == http.MethodGet {
			http.Redirect(w, r, other, http.StatusFound)
		}
		fmt.Fprint(w, r.URL)
	})
	const spec = `{"write": {"url": "%s/${n}?api_key=${secret:key}", "headers": {"Cookie": "s=${secret:key}"}},
		"read": {"url": "%[1]s/?api_key=${secret:key}", "headers": {"Cookie": "s=${secret:key}"}, "fields": {"n": "text"}}}`
	m := mux(t, "http: [{url: %q, token: {file: write.token}, secrets: {key: {env: KEPT}}}, {url: %q}]", url, other)
	a := targettest.MustPropose(t, m, define(t, "http", spec, url), args{"n": "7"})
	if reply := a.Send(a.Prepare(), gateway.Acknowledged).Reply; string(reply) != "/7?api_key=[credential]" || len(a.Fields) != 1 || !a.Confirmed() {
		t.Errorf("the reply is %s, and the fields %v", reply, a.Fields)
	}
	a = targettest.MustPropose(t, m, define(t, "http", spec, other), args{"n": "7"})
	targettest.WantReason(t, a.Refusal(), attest.TargetNotListed)
}

func TestRedactionChangesNoComparison(t *testing.T) {
	t.Setenv("KEPT", "prod")
	url := serve(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "prod-eu") })
	tool := define(t, "http", `{"write": {"url": "%s/${zone}"}, "read": {"url": %[1]q, "fields": {"zone": "text"}}}`, url)
	m := mux(t, "http: [{url: %q, token: {env: KEPT}}]", url)
	if !targettest.MustPropose(t, m, tool, args{"zone": "prod-eu"}).Confirmed() {
		t.Error("a public value that holds the secret's text is not confirmed")
	}
	a := targettest.MustPropose(t, m, tool, args{"zone": "[credential]-eu"})
	if reading, err := m.Read(t.Context(), a.Query()); err == nil {
		t.Errorf("a redacted value passes for the expected one: %v", reading.Fields)
	}
}
