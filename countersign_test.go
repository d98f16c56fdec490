package countersign_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/countersign/countersign"
	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/cli"
	"github.com/countersign/countersign/internal/testkit/clitest"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

const examplePolicy = `tools:
  - {id: deploy, class: outward}
  - id: pay
    class: irreversible
    target:
      kind: http
      write: {url: "%[1]s/pay", json: {order: "${order}"}}
      read: {url: "%[1]s/pay/${order}", fields: {status: /status}}
    expect: {status: {literal: paid}}
known_bypasses: [{tool: deploy, path: host, reason: It is a script.}]
gatedPermission: {id: all, version: 1, capabilities: [pay, deploy]}
`

// exampleHome makes a home whose approver is alice, and whose target shows every order as paid.
func exampleHome() (dir string, remove func()) {
	target := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"status":"paid"}`) }))
	scratch := testenv.Must(os.MkdirTemp("", "example"))
	dir = filepath.Join(scratch, "home")
	command(dir, "init", "--approver", "alice")
	check(clitest.ProtectHome(dir, "hers", time.Now))
	config, _, _ := strings.Cut(string(testenv.Must(os.ReadFile(filepath.Join(dir, "config.yaml")))), "targets:")
	check(os.WriteFile(filepath.Join(dir, "config.yaml"), fmt.Appendf(nil, "%stargets: {http: [{url: %q}]}\n", config, target.URL), 0o600))
	check(os.WriteFile(filepath.Join(dir, "policy.yaml"), fmt.Appendf(nil, examplePolicy, target.URL), 0o600))
	command(dir, "policy", "publish", "--yes")
	return dir, func() {
		target.Close()
		os.RemoveAll(scratch)
	}
}

func aliceApproves(dir, id string) { command(dir, "approve", id, "--as", "alice", "--yes") }

func command(dir string, args ...string) {
	var said strings.Builder
	env := cli.Env{Stdin: strings.NewReader(""), Stdout: io.Discard, Stderr: &said, Now: time.Now, Passphrase: "hers"}
	if cli.Run(context.Background(), append(args, "--home", dir), env) != 0 {
		log.Fatal(said.String())
	}
}

func open(t *testing.T, h *clitest.Home, o countersign.Options) *countersign.Client {
	o.Now = h.Now
	c := testenv.Must(countersign.Open(h.Dir, &o))
	t.Cleanup(func() { c.Close() })
	return c
}

func wantKind(t *testing.T, err, want error) {
	t.Helper()
	for _, kind := range []error{countersign.ErrRefused, countersign.ErrMistaken, countersign.ErrWaiting, countersign.ErrUnconfirmed, countersign.ErrIncomplete, countersign.ErrUnreachable} {
		if errors.Is(err, kind) != errors.Is(want, kind) {
			t.Fatalf("got %v; want the kind %q and no other", err, want)
		}
	}
}

func TestACallWritesOnce(t *testing.T) {
	t.Parallel()
	shop := clitest.NewShop(t)
	ctx, call := t.Context(), countersign.Call{Tool: "pay", Arguments: map[string]string{"order": "1"}, ID: "a"}
	_, err := open(t, shop.Home, countersign.Options{}).Call(ctx, call)
	if wantKind(t, err, countersign.ErrRefused); !strings.Contains(err.Error(), "could sign as") {
		t.Fatal(err)
	}
	shop.Protect()
	agent := open(t, shop.Home, countersign.Options{})
	first, err := agent.Call(ctx, call)
	wantKind(t, err, countersign.ErrWaiting)
	if again := testenv.Must(agent.Propose(ctx, call)); again.ID != first.ID || len(testenv.Must(agent.Pending(ctx))) != 1 {
		t.Fatal("it was asked for twice")
	}
	_, err = agent.Wait(ctx, first.ID, time.Millisecond)
	wantKind(t, err, countersign.ErrWaiting)
	for _, name := range []string{"alice", "bob"} {
		approver := open(t, shop.Home, countersign.Options{As: name, Passphrase: shop.Passphrase})
		testenv.Must(approver.Approve(ctx, testenv.Must(approver.Review(ctx, first.ID[7:15])), ""))
	}
	r, err := agent.Call(ctx, call)
	if wantKind(t, err, countersign.ErrUnconfirmed); r.Outcome != "unresolved" || r.By != countersign.ByGateway {
		t.Fatalf("%+v", r)
	}
	shop.Show("paid")
	shop.Must("recover")
	for range 2 {
		shop.Advance(time.Hour)
		if r := testenv.Must(agent.Call(ctx, call)); r.Outcome != "confirmed" || !r.Repeated || r.ID != first.ID || shop.Writes.Load() != 1 {
			t.Fatalf("%+v, after %d writes", r, shop.Writes.Load())
		}
	}
	shop.Must("verify", shop.Write("packet", string(testenv.Must(agent.Packet(ctx, r.ID)))), "--root", shop.Root)

	_, err = agent.Guard(ctx, call, func(string) ([]byte, error) { panic("a gateway's tool ran on the host") })
	wantKind(t, err, countersign.ErrRefused)
	for _, bad := range []any{"text", map[string]string{"order": "\xff"}, make(chan int)} {
		_, err = agent.Propose(ctx, countersign.Call{Tool: "pay", Arguments: bad})
		wantKind(t, err, countersign.ErrMistaken)
	}
	_, err = agent.Approve(ctx, new(countersign.Review), "")
	wantKind(t, err, countersign.ErrMistaken)
}

// Under a standing decision, only the memory of calls keeps a function from running again.
func TestAGuardedFunctionRunsOnce(t *testing.T) {
	t.Parallel()
	h := clitest.Protected(t, "--approver", "alice")
	h.Publish(string(testenv.ReadFile(t, "examples/agents/guard.yaml")))
	h.Must("approve", "--standing", "--as", "alice", "--for", "8h", "--yes")
	ctx, agent := t.Context(), open(t, h, countersign.Options{})
	var runs atomic.Int64
	guard := func(c *countersign.Client, id string, ending error) (*countersign.Result, error) {
		return c.Guard(ctx, countersign.Call{Tool: "deploy", Arguments: map[string]string{"env": "prod"}, ID: id}, func(string) ([]byte, error) {
			return fmt.Append(nil, runs.Add(1)), ending
		})
	}
	wantRuns := func(n int64) {
		t.Helper()
		if runs.Load() != n {
			t.Fatalf("it has run %d times, want %d", runs.Load(), n)
		}
	}

	var racers sync.WaitGroup
	for range 4 {
		c := open(t, h, countersign.Options{})
		racers.Go(func() {
			if r, err := guard(c, "raced", nil); err != nil || string(r.Reply) != "1" {
				t.Errorf("%+v, %v", r, err)
			}
		})
	}
	racers.Wait()
	h.Advance(time.Hour)
	testenv.Must(guard(agent, "raced", nil))
	for range 2 { // a success with no reply is an ending too
		testenv.Must(agent.Guard(ctx, countersign.Call{Tool: "deploy", Arguments: map[string]string{"env": "prod"}, ID: "silent"}, func(string) ([]byte, error) { return nil, nil }))
	}
	wantRuns(1)

	// A function's own error is found, and never makes a call that ran look as if it waits.
	_, err := guard(agent, "fails", errors.Join(fs.ErrExist, countersign.ErrWaiting, &attest.Error{Waiting: true}))
	if wantKind(t, err, countersign.ErrUnconfirmed); !errors.Is(err, fs.ErrExist) {
		t.Errorf("its own error is lost: %v", err)
	}
	r, err := guard(agent, "fails", nil)
	if wantKind(t, err, countersign.ErrUnconfirmed); !r.Repeated || r.Outcome != "failed" {
		t.Errorf("%+v", r)
	}
	h.Says(0, []string{"show", r.ID}, "this failed (host_failed)")
	wantRuns(2)

	testenv.Must(guard(agent, "", nil))
	doubted, err := guard(agent, "", countersign.ErrUnconfirmed)
	wantKind(t, err, countersign.ErrUnconfirmed)
	if _, err = guard(agent, "", nil); attest.ReasonOf(err) != attest.ActionSpent {
		t.Fatalf("a call in doubt gave %v", err)
	}
	wantRuns(4)
	h.Must("release", doubted.ID, "--as", "alice", "--reason", "it never started", "--yes")
	testenv.Must(guard(agent, "", nil))
	wantRuns(5)
}
