package hook_test

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/countersign/countersign/internal/cli"
	"github.com/countersign/countersign/internal/testkit/clitest"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

func TestMain(m *testing.M) { clitest.Main(m) }

// stand has alice admit every call of the agent under a binding, and returns her decision.
func stand(t *testing.T, h *clitest.Home, binding string) string {
	t.Helper()
	return h.Must("approve", "--standing", "--binding", binding, "--actor", "agent", "--as", "alice", "--yes")
}

// hookedHome publishes the manual's policy for a host, with its folder moved into the test's.
func hookedHome(t *testing.T, host string) *clitest.Home {
	h := clitest.Protected(t, "--approver", "alice")
	h.Publish(strings.ReplaceAll(string(testenv.ReadFile(t, testenv.Checkout, "examples/agents", host+".yaml")), "/srv/app", h.Path("app")))
	if err := os.Mkdir(h.Path("app"), 0o700); err != nil {
		t.Fatal(err)
	}
	return h
}

func event(name, use, tool, input string) string {
	return fmt.Sprintf(`{"session_id":"s","cwd":"/","hook_event_name":%q,"tool_use_id":%q,"tool_name":%q,"tool_input":%s,"tool_response":"cut \ud83d"}`, name, use, tool, input)
}

// wantHook runs the hook, which must block saying something, or else say nothing.
func wantHook(t *testing.T, h *clitest.Home, input, says string, flags ...string) string {
	t.Helper()
	r := h.Answer(input, append([]string{"hook", "claude-code"}, flags...)...)
	if says == "" && r != (clitest.Result{}) || says != "" && (r.Exit != 2 || !strings.Contains(r.Stderr, says)) {
		t.Fatalf("%s: got %+v, want %q", input, r, says)
	}
	return r.Stderr
}

func TestTheHookChecksThePolicy(t *testing.T) {
	t.Parallel()
	h := hookedHome(t, "claude-code")
	edit := func(path string) string {
		return event("PreToolUse", "u", "Edit", fmt.Sprintf(`{"file_path":%q}`, path))
	}
	wantHook(t, h, edit(h.Path("app/a.go")), "waiting for alice")
	standing := stand(t, h, "files")
	wantHook(t, h, edit(h.Path("app/a.go")), "")
	wantHook(t, h, "\ufeff"+edit(h.Path("app/a.go"))+"\r\n", "")
	wantHook(t, h, edit("/etc/passwd"), "outside_match")
	wantHook(t, h, edit(h.Path("app")+"/../home/config.yaml"), "path_unresolved")
	wantHook(t, h, event("PreToolUse", "u", "WebFetch", `{}`), "tool_not_bound")
	wantHook(t, h, event("PreToolUse", "u", "mcp__countersign__put", `{}`), "", "--except", "mcp__countersign__*")
	wantHook(t, h, event("PreToolUse", "u", "mcp__other__put", `{}`), "tool_not_bound", "--except", "mcp__countersign__*")
	wantHook(t, h, event("PreToolUse", "u", "Bash", `{"command":"ls","Command":"rm"}`), "differ only in case")
	h.Must("revoke", standing, "--reason", "retired", "--yes")
	wantHook(t, h, edit(h.Path("app/a.go")), "revoked")
}

func TestAnApprovedHostCallRunsOnce(t *testing.T) {
	t.Parallel()
	h := hookedHome(t, "claude-code")
	bash := func(name, use, command string) string {
		return event(name, use, "Bash", fmt.Sprintf(`{"command":%q,"description":"try %s"}`, command, use))
	}
	action := regexp.MustCompile(`action (\w+) waits`).FindStringSubmatch(wantHook(t, h, bash("PreToolUse", "1", "make deploy"), "waiting for alice"))[1]
	wantHook(t, h, bash("PreToolUse", "2", "make deploy"), action)
	wantHook(t, h, bash("PostToolUse", "2", "make deploy"), "never admitted")
	h.Must("approve", action, "--as", "alice", "--yes")
	wantHook(t, h, bash("PreToolUse", "3", "make destroy"), "waiting for alice")

	exits := make(chan int)
	for range 4 {
		go func() { exits <- h.Answer(bash("PreToolUse", "4", "make deploy"), "hook", "claude-code").Exit }()
	}
	if sum := <-exits + <-exits + <-exits + <-exits; sum != 3*2 {
		t.Fatalf("the exit codes of four calls at once add up to %d", sum)
	}
	if strings.Contains(wantHook(t, h, bash("PreToolUse", "5", "make deploy"), "waiting for alice"), action) {
		t.Error("the spent action waits again")
	}
	wantHook(t, h, bash("PostToolUse", "4", "make something else"), "never admitted")
	wantHook(t, h, bash("PostToolUse", "4", "make deploy"), "")
	if len(h.Results()) != 1 {
		t.Error("the result is not in the log")
	}
	if r := h.Run("export", action, "-o", h.Path("none.intoto.jsonl")); r.Exit == 0 {
		t.Error("a call that no gateway made has a packet")
	}
	h.Must("export", "--dir", h.Path("export"))
	h.Must("audit", h.Path("export"), "--root", h.Root)
}

func TestAHostsMCPWriteInDoubtIsNotSentAgain(t *testing.T) {
	t.Parallel()
	h := clitest.Protected(t, "--approver", "alice")
	h.Publish(`
tools: [{id: mcp__shop__pay, class: write-internal}, {id: mcp__shop__list, class: read}, {id: Bash, class: write-source}]
gatedPermission: {id: all, version: 1, capabilities: [mcp__shop__pay, mcp__shop__list, Bash], gate: {decisions: standing}}`)
	stand(t, h, "all")
	hook := func(name, use, tool, says string) string {
		t.Helper()
		return wantHook(t, h, event(name, use, tool, `{"order":"o1"}`), says)
	}
	for _, tool := range []string{"mcp__shop__list", "Bash", "mcp__shop__pay"} {
		hook("PreToolUse", "1", tool, "")
		hook("PostToolUse", "1", tool, "")
		hook("PreToolUse", "2", tool, "")
		hook("PostToolUseFailure", "2", tool, "")
	}
	hook("PreToolUse", "3", "mcp__shop__list", "")
	hook("PreToolUse", "3", "Bash", "")
	said := hook("PreToolUse", "3", "mcp__shop__pay", "may have taken effect")

	h.Must("release", regexp.MustCompile(`release (\w+)`).FindStringSubmatch(said)[1], "--as", "alice", "--reason", "the shop has no such payment")
	hook("PreToolUse", "4", "mcp__shop__pay", "")
	hook("PreToolUse", "5", "mcp__shop__pay", "may have taken effect") // the host never said how 4 ended
}

func TestAHostCallCannotMeetADemandForPackets(t *testing.T) {
	t.Parallel()
	h := hookedHome(t, "claude-code")
	h.Publish(strings.ReplaceAll(strings.Replace(h.Read("home/policy.yaml"), "    validity:", "    packets: true\n    validity:", 1), "version: 1", "version: 2"))
	stand(t, h, "files")
	wantHook(t, h, event("PreToolUse", "u", "Read", fmt.Sprintf(`{"file_path":%q}`, h.Path("app/a.go"))), "takes a grant")
}

func TestTheHookDoesNotSpendAGatewaysTool(t *testing.T) {
	t.Parallel()
	h := clitest.Protected(t, "--approver", "alice")
	h.Publish(`
tools: [{id: get, class: read, target: {kind: command, write: {argv: [cat]}}}]
gatedPermission: {id: all, version: 1, capabilities: [get], gate: {decisions: standing}}`)
	stand(t, h, "all")
	wantHook(t, h, event("PreToolUse", "u", "get", `{"key":"a"}`), "only through a gateway")
}

type panicking struct{}

func (panicking) Read([]byte) (int, error) { panic("a bug") }

func TestTheHookBlocksOnItsOwnFailures(t *testing.T) {
	t.Parallel()
	h := hookedHome(t, "claude-code")
	stand(t, h, "files")
	fine := event("PreToolUse", "u", "Read", fmt.Sprintf(`{"file_path":%q}`, h.Path("app/a.go")))
	wantHook(t, h, fine, "")
	for input, says := range map[string]string{
		"": "empty", " \n": "empty", "{": "not a hook's event", "null": "answers only", fine + fine: "not a hook's event",
		event("Stop", "u", "Read", "{}"): "answers only", event("PreToolUse", "u", "", "{}"): "tool_name", event("PreToolUse", "u", "Read", "null"): "tool_input",
	} {
		wantHook(t, h, input, says)
	}
	wantHook(t, h, fine, "unknown flag", "--no-such-flag")
	wantHook(t, h, fine, "duration", "--timeout", "soon")
	wantHook(t, h, fine, "usage", "extra")
	wantHook(t, h, fine, "no key", "--as", "nobody")
	wantHook(t, h, fine, "work_not_open", "--work", "other")
	wantHook(t, clitest.New(t), fine, "no home")

	stuck, never := io.Pipe()
	defer never.Close()
	for stdin, says := range map[io.Reader]string{stuck: "no answer within", panicking{}: "a bug"} {
		var talk strings.Builder
		timeout := map[bool]string{true: "10ms", false: "1m"}[stdin == stuck]
		exit := cli.Run(t.Context(), []string{"--home", h.Dir, "hook", "claude-code", "--timeout", timeout}, cli.Env{Stdin: stdin, Stdout: io.Discard, Stderr: &talk, Now: h.Now})
		if exit != 2 || !strings.Contains(talk.String(), says) {
			t.Errorf("got %d, %s; want %q", exit, &talk, says)
		}
	}
	h.Write("home/ledger.db", "not a database")
	wantHook(t, h, fine, "ledger")
}
