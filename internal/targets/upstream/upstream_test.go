package upstream

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/signal"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/gateway"
	"github.com/countersign/countersign/internal/core/gate"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/targets"
	"github.com/countersign/countersign/internal/targets/launch"
	"github.com/countersign/countersign/internal/testkit/targettest"
	"github.com/countersign/countersign/probe"
)

const manner = "UPSTREAM_TEST_MANNER"

func TestMain(m *testing.M) {
	if os.Getenv(manner) == "" {
		os.Exit(m.Run())
	}
	serveOld(os.Getenv(manner))
}

// serveOld is a server from before server/discover, with one tool that echoes its arguments.
func serveOld(manner string) {
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		var r struct {
			ID     json.RawMessage
			Method string
			Params struct{ Arguments json.RawMessage }
		}
		_ = json.Unmarshal(lines.Bytes(), &r)
		answer := func(result string) { fmt.Printf(`{"jsonrpc":"2.0","id":%s,"result":%s}`+"\n", r.ID, result) }
		if strings.HasPrefix(manner, "chatters") {
			fmt.Printf("ready\r\n\n[INFO] \x1b[2Jup\n[]\n42\n{\"level\":30,\"id\":%s}\n{\"jsonrpc\":\nmy key is %s\n", r.ID, os.Getenv("TOKEN"))
		}
		switch {
		case manner == "chatters and quits":
			return
		case manner == "broken":
			fmt.Fprintln(os.Stderr, "cannot log in with", os.Getenv("TOKEN"))
			return
		case r.Method == "initialize":
			answer(`{"protocolVersion":"2024-11-05","capabilities":{"tools":{}},"serverInfo":{"name":"old","version":"1"}}`)
		case r.Method == "tools/list":
			answer(`{"tools":[{"name":"echo","inputSchema":{"type":"object"}}]}`)
		case r.Method == "tools/call" && manner != "hangs":
			answer(fmt.Sprintf(`{"content":[{"type":"text","text":%q}]}`, r.Params.Arguments))
		case r.Method == "server/discover" && manner == "lingers":
			fmt.Printf(`{"jsonrpc":"2.0","id":%s,"error":{"code":-32601,"message":"no"}}`+"\n", r.ID)
			signal.Ignore(syscall.SIGTERM)
			defer time.Sleep(time.Hour)
		case r.Method == "server/discover" && manner != "ignores":
			return
		}
	}
}

func driver(t *testing.T, s Server) *Driver {
	t.Helper()
	s.Name = "old"
	d, err := New([]Server{s}, targets.Folders{Home: t.TempDir(), Cache: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(d.Close)
	return d
}

func old(t *testing.T, how string) Server {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	return Server{Command: []string{self}, Options: launch.Options{Env: map[string]string{manner: how, "GORACE": "atexit_sleep_ms=0"}}}
}

// echo proposes a call of the old server's tool.
func echo(t *testing.T, d *Driver) *targettest.Action {
	t.Helper()
	pin := format.Sum([]byte(`{"inputSchema":{"type":"object"},"name":"echo"}`))
	spec := fmt.Appendf(nil, `{"connector":"old","tool":"echo","pin":%q,"digests":["text"]}`, pin)
	tool, err := Define(spec)
	if err != nil {
		t.Fatal(err)
	}
	tool.Target = format.Target{Kind: Kind, Spec: spec}
	return targettest.MustPropose(t, d, tool, map[string]string{"text": "hi", "text_sha256": "the actor's word"})
}

func TestServersThatDoNotKnowDiscover(t *testing.T) {
	defer func(d time.Duration) { discoverTimeout = d }(discoverTimeout)
	for how, wait := range map[string]time.Duration{"exits": time.Minute, "ignores": 50 * time.Millisecond} {
		discoverTimeout = wait
		a := echo(t, driver(t, old(t, how)))
		if reply := a.Send(a.Prepare(), gateway.Acknowledged).Reply; !strings.Contains(string(reply), `"{\"text\":\"hi\"}"`) {
			t.Errorf("one that %s replied %s", how, reply)
		}
	}
}

func TestADigestIsTheGatewaysOwn(t *testing.T) {
	a := echo(t, driver(t, old(t, "exits")))
	if a.Fields["text_sha256"] != string(format.Sum([]byte(saltOf(a.Arguments)+" "+string(format.Sum([]byte("hi")))))) || len(a.Fields) != 1 {
		t.Errorf("the fields are %v", a.Fields)
	}
	a.Arguments = []byte(strings.Replace(string(a.Arguments), `"hi"`, `"other"`, 1))
	targettest.WantReason(t, a.Refusal(), attest.ArgumentsMismatch)
}

func TestASaltHidesADigestAndMakesNothingNew(t *testing.T) {
	d := driver(t, old(t, "exits"))
	a, b := echo(t, d), echo(t, d)
	tool, plain := a.Definition, string(format.Sum([]byte("hi")))
	if a.Fields["text_sha256"] == plain || a.Fields["text_sha256"] == b.Fields["text_sha256"] {
		t.Errorf("the digests are %v and %v", a.Fields, b.Fields)
	}
	if gate.Subject(tool, &format.Action{Fields: a.Fields}) != gate.Subject(tool, &format.Action{Fields: b.Fields}) || string(gate.Private(tool, a.Arguments)) != `{"text":"hi"}` {
		t.Errorf("one call counts as two: %s", gate.Private(tool, a.Arguments))
	}
	_, salt, err := SpecOf(tool).unsalt(a.Query())
	if err != nil {
		t.Fatal(err)
	}
	other := string(format.Sum([]byte("ho")))
	right, wrong := &probe.Reading{Fields: map[string]string{"text_sha256": plain}, Version: plain}, &probe.Reading{Fields: map[string]string{"text_sha256": other}, Version: other}
	salt(right)
	salt(wrong)
	if right.Fields["text_sha256"] != a.Fields["text_sha256"] || right.Version == plain || wrong.Fields["text_sha256"] == other {
		t.Errorf("a probe would publish %v and %v", right, wrong)
	}

	// A binding from before salts may key its effect on the digest.
	tool.EffectKey = []string{"text_sha256"}
	if keyed := targettest.MustPropose(t, d, tool, map[string]string{"text": "hi"}); keyed.Fields["text_sha256"] != plain {
		t.Errorf("its key is now %v", keyed.Fields)
	}
	opening := format.Commit(a.Arguments)
	targettest.WantReason(t, gate.CheckArguments(tool, &format.Action{Fields: a.Fields, Arguments: opening.Commitment()}, opening), attest.ArgumentsMismatch)
}

func TestACallThatTimesOutMayHaveLanded(t *testing.T) {
	s := old(t, "hangs")
	s.Timeout = 20 * time.Millisecond
	a := echo(t, driver(t, s))
	a.Send(a.Prepare(), gateway.DispatchUnknown)
}

func TestTheSDKSendsACallOnceWhateverTheStatus(t *testing.T) {
	server := mcp.NewServer(&mcp.Implementation{Name: "old"}, nil)
	server.AddTool(&mcp.Tool{Name: "echo", InputSchema: map[string]any{"type": "object"}}, nil)
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true})
	for _, status := range []int{307, 401, 404, 429, 500, 502, 503, 504} {
		var calls atomic.Int64
		proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			if r.Body = io.NopCloser(bytes.NewReader(body)); !bytes.Contains(body, []byte("tools/call")) {
				handler.ServeHTTP(w, r)
				return
			}
			calls.Add(1)
			w.Header().Set("Location", "/")
			w.Header().Set("Retry-After", "0")
			http.Error(w, "try again", status)
		}))
		t.Cleanup(proxy.Close)
		a := echo(t, driver(t, Server{URL: proxy.URL}))
		if a.Send(a.Prepare(), gateway.DispatchUnknown); calls.Load() != 1 {
			t.Errorf("after %d, the server has %d calls", status, calls.Load())
		}
	}
}

func TestAServerThatFailsSaysWhyButNotItsSecret(t *testing.T) {
	t.Setenv("KEPT", "s3cret")
	s := old(t, "broken")
	s.Secrets = map[string]targets.Secret{"TOKEN": {Env: "KEPT"}}
	_, err := driver(t, s).Catalog(t.Context(), "old")
	if targettest.WantReason(t, err, attest.Unavailable); !strings.Contains(err.Error(), "cannot log in with [credential]") {
		t.Error(err)
	}
}

func TestACredentialFollowsNoRedirect(t *testing.T) {
	t.Setenv("KEPT", "s3cret")
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") }))
	defer elsewhere.Close()
	server := httptest.NewServer(http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect))
	defer server.Close()
	_, err := driver(t, Server{URL: server.URL, Token: targets.Secret{Env: "KEPT"}}).Catalog(t.Context(), "old")
	targettest.WantReason(t, err, attest.Unavailable)
}

func TestBadDeclarations(t *testing.T) {
	pin := fmt.Sprintf(`"pin":%q`, format.Sum(nil))
	tool := `"connector":"c","tool":"t",` + pin
	for members, says := range map[string]string{
		`"tool":"t",` + pin:                                                 "no connector",
		`"connector":"c"`:                                                   "exactly one",
		tool + `,"prompt":"p"`:                                              "exactly one",
		tool + `,"resources":true`:                                          "exactly one",
		`"connector":"c","tool":"t"`:                                        "the pin",
		`"connector":"c","resources":true,` + pin:                           "the pin",
		tool + `,"read":{"tool":"r"}`:                                       "the pin",
		tool + `,"rejected":[" "]`:                                          "every error",
		tool + `,"retry":true`:                                              "unknown",
		`"connector":"c","resources":true,"digests":["a"]`:                  "only a tool",
		tool + `,"read":{"tool":"t",` + pin + `}`:                           "only reads",
		tool + `,"read":{"tool":"r",` + pin + `}`:                           "picks nothing",
		tool + `,"read":{"tool":"r",` + pin + `,"arguments":{"a":"${/a}"}}`: "only fields",
	} {
		if _, err := Define([]byte("{" + members + "}")); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%s: got %v, want %q", members, err, says)
		}
	}
	program := Server{Name: "a", Command: []string{"a"}}
	for _, servers := range [][]Server{{{Name: "a"}}, {program, program}, {{Name: "a", URL: "http://notes.example"}}, {{Command: program.Command}}} {
		if _, err := New(servers, targets.Folders{}); err == nil {
			t.Errorf("%+v is accepted", servers)
		}
	}
}
