package mux

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/gateway"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/testkit/targettest"
)

type args = map[string]any

// StrictYAML decodes as a home reads its configuration.
func StrictYAML(text string, v any) error {
	decoder := yaml.NewDecoder(strings.NewReader(text))
	decoder.KnownFields(true)
	return decoder.Decode(v)
}

func mux(t *testing.T, config string, values ...any) *Mux {
	t.Helper()
	var cfg Config
	if err := StrictYAML(fmt.Sprintf(config, values...), &cfg); err != nil {
		t.Fatal(err)
	}
	home := t.TempDir()
	targettest.WriteFile(t, filepath.Join(home, "write.token"), "\ufeff"+targettest.WriteToken+"\r\n")
	targettest.WriteFile(t, filepath.Join(home, "read.token"), targettest.ReadToken)
	m, err := New(cfg, home)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if left, _ := os.ReadDir(filepath.Join(home, "cache", "scratch")); len(left) > 0 {
			t.Errorf("%d private folders were left behind", len(left))
		}
	})
	return m
}

func define(t *testing.T, kind, spec string, values ...any) format.Tool {
	t.Helper()
	tool, err := Kinds().Define(kind, fmt.Appendf(nil, spec, values...))
	if err != nil {
		t.Fatal(err)
	}
	return tool
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func refund(t *testing.T, url string) *targettest.Action {
	tool := define(t, "http", `{
		"write": {"url": "%s/v1/refunds", "headers": {"Idempotency-Key": "${effect_key}"}, "json": {"amount": "${amount}"}},
		"read": {"url": "%[1]s/v1/refunds/${effect_key}", "fields": {"amount": "/amount"}}}`, url)
	tool.EffectKey = []string{"amount"}
	return targettest.MustPropose(t, mux(t, "http: [{url: %q, token: {file: write.token}}]", url+"/v1"), tool, args{"amount": "12.50"})
}

func TestHTTPDispatch(t *testing.T) {
	server := targettest.NewRefunds(t)
	for fault, want := range map[targettest.Fault]struct {
		dispatch  gateway.Dispatch
		confirmed bool
	}{
		targettest.NoFault:        {gateway.Acknowledged, true},
		targettest.Lie:            {gateway.Acknowledged, false},
		targettest.Refuse:         {gateway.Rejected, false},
		targettest.FailBefore:     {gateway.DispatchUnknown, false},
		targettest.FailAfter:      {gateway.DispatchUnknown, true},
		targettest.DropRequest:    {gateway.DispatchUnknown, false},
		targettest.DropReply:      {gateway.DispatchUnknown, true},
		targettest.RedirectWrites: {gateway.DispatchUnknown, true},
	} {
		server.SetFault(fault)
		a := refund(t, server.URL)
		if a.Confirmed() { // which would also leave a connection to reuse
			t.Fatal("confirmed before the write")
		}
		a.Send(a.Prepare(), want.dispatch)
		if writes := server.Writes()[a.EffectKey]; writes != 1 || a.Confirmed() != want.confirmed {
			t.Errorf("fault %d: %d writes, confirmed %v", fault, writes, a.Confirmed())
		}
	}

	ctx, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	server.OnWrite(func(string) targettest.Fault { giveUp(); return targettest.Hang })
	if result := refund(t, server.URL).Prepare().Send(ctx); result.Dispatch != gateway.DispatchUnknown {
		t.Errorf("a time-out gives %+v", result)
	}
}

func TestHTTPStatuses(t *testing.T) {
	for status, want := range map[int]gateway.Dispatch{
		202: gateway.Acknowledged, 303: gateway.DispatchUnknown, 401: gateway.Rejected, 408: gateway.DispatchUnknown,
		409: gateway.DispatchUnknown, 429: gateway.Rejected, 499: gateway.DispatchUnknown, 503: gateway.DispatchUnknown,
	} {
		a := refund(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Location", "/v1/elsewhere")
			http.Error(w, r.Header.Get("Authorization"), status)
		}))
		if result := a.Send(a.Prepare(), want); string(result.Reply) != "Bearer [credential]\n" {
			t.Errorf("%d: the reply is %q", status, result.Reply)
		}
		_, err := a.Driver.Read(t.Context(), a.Query())
		targettest.WantReason(t, err, attest.Unavailable)
	}

	untrusted := httptest.NewTLSServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a request was sent") }))
	defer untrusted.Close()
	a := refund(t, untrusted.URL)
	a.Send(a.Prepare(), gateway.NotSent)
}

func TestWithNoReadOnlyASafeStatusIsARejection(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		status, _ := strconv.Atoi(r.URL.Path[1:])
		w.WriteHeader(status)
	})
	m := mux(t, "http: [{url: %q}]", url)
	for _, c := range []struct {
		write, read string
		rejected    []int
	}{
		{"", "", []int{400, 401, 403, 404, 405, 413, 415, 422, 429}},
		{`, "rejected": [402, 503]`, "", []int{400, 401, 402, 403, 404, 405, 413, 415, 422, 429, 503}},
		{"", `, "read": {"url": "%[1]s/", "fields": {"status": "/s"}}`, []int{400, 401, 402, 403, 404, 405, 410, 412, 413, 415, 422, 424, 429}},
	} {
		tool := define(t, "http", `{"write": {"url": "%s/${status}"`+c.write+"}"+c.read+"}", url)
		for _, status := range []int{303, 400, 401, 402, 403, 404, 405, 408, 409, 410, 412, 413, 415, 422, 424, 429, 499, 500, 503} {
			want := gateway.DispatchUnknown
			if slices.Contains(c.rejected, status) {
				want = gateway.Rejected
			}
			a := targettest.MustPropose(t, m, tool, args{"status": status})
			a.Send(a.Prepare(), want)
		}
	}
}

func TestAReadThatIsOnlyAcceptedHasNotLooked(t *testing.T) {
	a := refund(t, serve(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusAccepted) }))
	_, err := a.Driver.Read(t.Context(), a.Query())
	targettest.WantReason(t, err, attest.Unavailable)
}

func TestOnlyListedHosts(t *testing.T) {
	url := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("a request was sent") })
	a := refund(t, url)
	for _, listed := range []string{url + "/v2", url + "/v1/ref", url[:len(url)-1], strings.Replace(url, "http", "https", 1)} {
		a.Driver = mux(t, "http: [{url: %q}]", listed)
		targettest.WantReason(t, a.Refusal(), attest.TargetNotListed)
		_, err := a.Driver.Read(t.Context(), a.Query())
		targettest.WantReason(t, err, attest.TargetNotListed)
	}
}

func TestReadFollowsOnlyToListedHosts(t *testing.T) {
	mirror := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" || r.Header.Get("X-Key") != "" {
			t.Error("one host got another's token")
		}
		fmt.Fprint(w, `{"amount": 12.50}`)
	})
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Key") == targettest.ReadToken {
			http.Redirect(w, r, mirror, http.StatusFound)
		}
	})
	a := refund(t, url)
	_, err := mux(t, "http: [{url: %q, header: X-Key, token: {file: read.token}}]", url).Read(t.Context(), a.Query())
	targettest.WantReason(t, err, attest.TargetNotListed)
	if a.Driver = mux(t, "http: [{url: %q, header: X-Key, token: {file: read.token}, timeout: 1m}, {url: %q}]", url, mirror); !a.Confirmed() {
		t.Error("not confirmed")
	}
}

func TestPicks(t *testing.T) {
	body := `{"id": 9007199254740993, "list": [{"ok": true}], "none": null, "echo": "` + targettest.ReadToken + `", "sum": "` + strings.ToUpper(format.Sum(nil).Hex()) + `"}`
	url := serve(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body) })
	tool := define(t, "http", `{"write": {"url": %q}, "read": {"url": %[1]q, "version": "/id", "fields": {
		"id": "/id", "ok": "/list/0/ok", "list": "/list", "none": "/none", "echo": "/echo", "artifact": "/sum", "all": "sha256"}}}`, url)
	a := targettest.MustPropose(t, mux(t, "http: [{url: %q, token: {file: read.token}}]", url), tool, args{})
	reading, err := a.Driver.Read(t.Context(), a.Query())
	want := map[string]string{"id": "9007199254740993", "ok": "true", "artifact": string(format.Sum(nil)), "all": string(format.Sum([]byte(body)))}
	if err != nil || !reflect.DeepEqual(reading.Fields, want) || reading.Version != want["id"] || strings.Contains(string(reading.Raw), "CANARY") {
		t.Errorf("got %+v, %v", reading, err)
	}
}

const awkward = `a/b?c=d&e#f "g", \ %2e+é ${effect_key} $(h);`

func TestValuesStayTextInARequest(t *testing.T) {
	seen := make(chan []any, 1)
	url := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		var body any
		if r.Header.Get("Content-Type") == "application/json" {
			data, _ := io.ReadAll(r.Body)
			body = string(data)
		} else if r.ParseForm() == nil {
			body = r.PostForm["v"]
		}
		seen <- []any{r.URL.Path, strings.Count(r.RequestURI, "/"), r.URL.Query()["q"], r.Header.Get("X-V"), body}
	})
	m := mux(t, "http: [{url: %q}]", url)
	const request = `{"write": {"url": "%s/x/${v}?q=${v}", "headers": {"X-V": "${v}"}, %s}}`
	quoted, _ := format.Marshal(awkward)
	asJSON := define(t, "http", request, url, `"json": {"n": "${n:number}", "s": ["$${v}=${n}", "${/v}", 1]}`)
	for _, c := range []struct {
		tool format.Tool
		args args
		body any
	}{
		{asJSON, args{"v": awkward, "n": "12.50"}, `{"n":12.50,"s":["${v}=12.50",` + string(quoted) + `,1]}`},
		{define(t, "http", request, url, `"form": {"v": "${v}"}`), args{"v": awkward}, []string{awkward}},
	} {
		a := targettest.MustPropose(t, m, c.tool, c.args)
		a.Send(a.Prepare(), gateway.Acknowledged)
		if got, want := <-seen, []any{"/x/" + awkward, 2, []string{awkward}, awkward, c.body}; !reflect.DeepEqual(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	for _, bad := range []args{
		{"v": "..", "n": 1}, {"v": "a/../b", "n": 1}, {"v": "", "n": 1}, {"v": "a\r\nX-Other: b", "n": 1},
		{"v": "a", "n": `1,"more":2`}, {"v": args{}, "n": 1}, {"v": "a"}, {"v": "a", "n": 1, "dry_run": true},
	} {
		_, err := targettest.Propose(t, m, asJSON, bad)
		targettest.WantReason(t, err, attest.BadInput)
	}
	// An actor need not go through Plan.
	a := targettest.MustPropose(t, m, asJSON, args{"v": "a", "n": 1})
	a.Fields["v"] = "a/../b"
	targettest.WantReason(t, a.Refusal(), attest.BadInput)
}

// script returns a Mux that may run a shell script under the name "tool".
func script(t *testing.T, body, more string, values ...any) *Mux {
	path := targettest.WriteFile(t, filepath.Join(t.TempDir(), "tool"), "#!/bin/sh\n"+body+"\n")
	return mux(t, "commands: [{name: tool, path: %q, env: {MODE: test}, secrets: {TOKEN: {file: write.token}}}]\n"+more, append([]any{path}, values...)...)
}

func TestValuesStayTextInAnArgv(t *testing.T) {
	t.Setenv("OTHER_TOKEN", "CANARY")
	m := script(t, `printf '[%s]' "$@" "$(cat)" "$MODE" "$TOKEN" "$OTHER_TOKEN" "$(ls)"`, "")
	tool := define(t, "command", `{"write": {"argv": ["tool", "${a}", "--b=${b}", "--", "${b}"], "stdin": "${/text}"}}`)
	a := targettest.MustPropose(t, m, tool, args{"a": awkward, "b": "-1", "text": "two\nlines"})
	want := "[" + awkward + "][--b=-1][--][-1][two\nlines][test][[credential]][][]"
	if result := a.Send(a.Prepare(), gateway.Acknowledged); string(result.Reply) != want {
		t.Errorf("got %s, want %s", result.Reply, want)
	}
	for _, bad := range []string{"--force", "-", "a\x00b", strings.Repeat("x", 200_000)} {
		a.Fields["a"] = bad
		targettest.WantReason(t, a.Refusal(), attest.BadInput)
	}
	a = targettest.MustPropose(t, m, define(t, "command", `{"write": {"argv": ["true"]}}`), args{})
	targettest.WantReason(t, a.Refusal(), attest.TargetNotListed)
}

func TestCommandDispatch(t *testing.T) {
	m := script(t, `echo "$TOKEN" >&2; echo "$1"; [ "$1" != kill ] || kill -9 $$; exit "$1"`, "")
	tool := define(t, "command", `{"write": {"argv": ["tool", "${code}"], "rejected": [3]},
		"read": {"argv": ["tool", "${code}"], "absent": [3], "fields": {"code": "text"}}}`)
	for code, want := range map[string]gateway.Dispatch{"0": gateway.Acknowledged, "3": gateway.Rejected, "1": gateway.DispatchUnknown, "kill": gateway.DispatchUnknown} {
		a := targettest.MustPropose(t, m, tool, args{"code": code})
		if result := a.Send(a.Prepare(), want); strings.Contains(result.Message, "CANARY") {
			t.Errorf("the message is %q", result.Message)
		}
		if want == gateway.DispatchUnknown {
			_, err := m.Read(t.Context(), a.Query())
			targettest.WantReason(t, err, attest.Unavailable)
		} else if a.Confirmed() != (code == "0") {
			t.Errorf("exit %s: confirmed %v", code, a.Confirmed())
		}
	}
	slow := targettest.MustPropose(t, mux(t, "commands: [{name: sleep, timeout: 1s}]"), define(t, "command", `{"write": {"argv": ["sleep", "600"]}}`), args{})
	if result := slow.Prepare().Send(t.Context()); !strings.Contains(result.Message, "deadline") || result.Dispatch == gateway.Acknowledged || result.Dispatch == gateway.Rejected {
		t.Errorf("a time-out gives %+v", result)
	}
}

func TestDefineRefuses(t *testing.T) {
	const url, write = `"url": "https://pay.example/a"`, `"write": {"url": "https://pay.example/a"}`
	for _, c := range []struct{ kind, spec, says string }{
		{"ftp", `{}`, "no kind"},
		{"git.merge", `{"squash": true}`, `"squash" is unknown`},
		{"github.pr.merge", `{"checks": ["test"]}`, "{name: NAME"},
		{"github.pr.merge", `{"checks": [{"app": 1}]}`, "needs a name"},
		{"http", `{}`, "no write"},
		{"http", `{"write": {"url": "https://${host}/a"}}`, "no value can change"},
		{"http", `{"write": {"url": "https://pay.example${path}"}}`, "no value can change"},
		{"http", `{"write": {"url": "http://pay.example/a"}}`, "use https"},
		{"http", `{"write": {"url": "https://u:p@pay.example/a"}}`, "password"},
		{"http", `{"write": {"url": "https://pay.example/a/../b"}}`, ".. segment"},
		{"http", `{"write": {"url": "https://pay.example/${a"}}`, "cannot stand there"},
		{"http", `{"write": {` + url + `, "method": "GET"}}`, "method"},
		{"http", `{"write": {` + url + `, "headers": {"authorization": "x"}}}`, "config.yaml"},
		{"http", `{"write": {` + url + `, "body": "<a>${a}</a>"}}`, "nothing is escaped"},
		{"http", `{"write": {` + url + `, "body": "x", "json": {}}}`, "only one"},
		{"http", `{"write": {` + url + `, "body": "${artifact_file}"}}`, "${artifact_bytes}"},
		{"http", `{"write": {` + url + `, "fields": {"a": "/a"}}}`, "confirms nothing"},
		{"http", `{` + write + `, "read": {` + url + `}}`, "picks nothing"},
		{"http", `{` + write + `, "read": {` + url + `, "fields": {"a": "a"}}}`, "JSON pointer"},
		{"http", `{` + write + `, "read": {` + url + `, "method": "DELETE", "fields": {"a": "/a"}}}`, "method"},
		{"http", `{` + write + `, "read": {` + url + `, "body": "${/a}", "fields": {"a": "/a"}}}`, "only fields"},
		{"http", `{"write": {` + url + `, "rejected": [303]}}`, "400 to 599"},
		{"http", `{` + write + `, "read": {` + url + `, "rejected": [402], "fields": {"a": "/a"}}}`, "belongs to the write"},
		{"command", `{"write": {"argv": []}}`, "name of a program"},
		{"command", `{"write": {"argv": ["${a}"]}}`, "name of a program"},
		{"command", `{"write": {"argv": ["tool", "--${a}"]}}`, "option"},
		{"command", `{"write": {"argv": ["tool", 1]}}`, "in quotes"},
		{"command", `{"write": {"argv": ["tool", "${/artifact_file}"]}}`, "nothing has hashed"},
		{"command", `{"write": {"argv": ["tool"], "rejected": [0]}}`, "success"},
	} {
		if !json.Valid([]byte(c.spec)) {
			t.Fatal(c.spec)
		}
		if _, err := Kinds().Define(c.kind, format.Object(c.spec)); err == nil || !strings.Contains(err.Error(), c.says) {
			t.Errorf("%s: got %v, want %q", c.spec, err, c.says)
		}
	}
}

func TestAdvanceAndUnknownKinds(t *testing.T) {
	m := mux(t, "{}")
	a := targettest.MustPropose(t, m, define(t, format.AdvanceTool, ""), args{"from": "plan", "to": "build"})
	if a.Send(a.Prepare(), gateway.Acknowledged); Kinds().Observable(format.Target{Kind: format.AdvanceTool}) {
		t.Error("a change of stage has a probe")
	}
	a.Kind = "other"
	targettest.WantReason(t, a.Refusal(), attest.TargetNotListed)
	m.Add("other", advance{})
	targettest.WantReason(t, a.Refusal(), "")
}
