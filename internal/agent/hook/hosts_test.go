package hook_test

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/countersign/countersign/internal/testkit/clitest"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

// A dialect is what one host sends and reads, as .ci/hosts finds it.
type dialect struct {
	name, before, after, failed string
	shell, remote, failure      string
	numbered                    bool
	second                      int    // in the unit of its time-outs
	verdict                     string // the member of standard output that it reads
}

var dialects = []dialect{
	{"claude-code", "PreToolUse", "PostToolUse", "PostToolUseFailure", "Bash", "mcp__shop__pay", `null`, true, 1, ""},
	{"codex", "PreToolUse", "PostToolUse", "PostToolUse", "Bash", "mcp__shop__pay", `{"isError":true}`, true, 1, ""},
	{"gemini", "BeforeTool", "AfterTool", "AfterTool", "run_shell_command", "mcp_shop_pay", `{"error":{"message":"cut \ud83d"}}`, false, 1000, "decision"},
	{"copilot", "PreToolUse", "PostToolUse", "PostToolUseFailure", "Bash", "shop-pay", `null`, false, 1, "permissionDecision"},
}

func (d dialect) event(name, tool, input, response string) string {
	return fmt.Sprintf(`{"session_id":"s",%s"hook_event_name":%q,"tool_name":%q,"tool_input":%s,"tool_response":%s}`,
		map[bool]string{true: `"tool_use_id":"u",`}[d.numbered], name, tool, input, response)
}

// blocks reads a hook's answer as the strictest host does: JSON on standard
// output decides, and an exit in silence blocks nothing.
func (d dialect) blocks(r clitest.Result) bool {
	var answer map[string]any
	if d.verdict != "" && json.Unmarshal([]byte(r.Stdout), &answer) == nil {
		return r.Exit == 2 && answer[d.verdict] == "deny"
	}
	return r.Exit == 2 && strings.TrimSpace(r.Stderr) != ""
}

func TestEachHost(t *testing.T) {
	t.Parallel()
	for _, d := range dialects {
		t.Run(d.name, func(t *testing.T) {
			t.Parallel()
			h := hookedHome(t, d.name)
			h.Publish(strings.Replace(h.Read("home/policy.yaml"), "tools:\n", "tools:\n  - {id: "+d.remote+", class: write-internal}\n", 1) +
				"  - {id: shop, version: 1, capabilities: [" + d.remote + "], gate: {decisions: standing}}\n")
			stand(t, h, "shop")
			t.Run("calls", func(t *testing.T) { d.testCalls(t, h) })
			t.Run("settings", func(t *testing.T) { d.testSettings(t, h) })
		})
	}
}

func (d dialect) testCalls(t *testing.T, h *clitest.Home) {
	want := func(input, says string, flags ...string) string {
		t.Helper()
		r := h.Answer(input, append([]string{"hook", d.name}, flags...)...)
		if says == "" && r != (clitest.Result{}) || says != "" && (!d.blocks(r) || !strings.Contains(r.Stderr, says)) {
			t.Fatalf("%s: got %+v, want %q", input, r, says)
		}
		return r.Stdout + r.Stderr
	}
	shell := func(name, caption string) string {
		if d.name == "gemini" {
			caption += fmt.Sprintf(`","wait_for_previous":"%d`, len(caption))
		}
		return d.event(name, d.shell, `{"command":"make deploy","description":"`+caption+`"}`, `"done"`)
	}
	action := regexp.MustCompile(`action (\w+) waits`).FindStringSubmatch(want(shell(d.before, "Try"), "waiting for alice"))[1]
	if said := want(shell(d.before, "Try again"), action); d.verdict != "" && strings.Count(said, "action "+action) != 2 {
		t.Errorf("standard output does not say why: %s", said)
	}
	want(shell(d.after, "Try again"), "has already made this call")
	h.Must("approve", action, "--as", "alice", "--yes")
	want(shell(d.before, "Approved"), "")
	want(shell(d.after, "Approved"), "")
	want(shell(d.before, "Approved"), "waiting for alice")
	want(d.event(d.before, d.shell, `"free text"`, `null`), "waiting for alice")

	// The description of a payment is part of it.
	pay := func(name, what, response string) string {
		return d.event(name, d.remote, `{"description":"`+what+`"}`, response)
	}
	want(pay(d.before, "a", `null`), "")
	want(pay(d.after, "a", `{"error":null,"isError":false}`), "")
	want(pay(d.before, "a", `null`), "")
	want(pay(d.failed, "a", d.failure), "")
	want(pay(d.before, "a", `null`), "may have taken effect")
	want(pay(d.before, "b", `null`), "")
	if r := h.Results(); len(r) != 3 || r[0].Reason != "" || r[1].Reason != "" || r[2].Reason != "host_failed" {
		t.Errorf("the log has the results %+v", r)
	}

	fine := pay(d.before, "c", `null`)
	want("", "empty")
	want(d.event("", d.remote, `{}`, `null`), "answers only")
	want(fine, "unknown flag", "--json", "--no-such-flag")
	want(fine, "no key", "--json", "--as", "nobody")
	want(fine, "is empty", "--json", "--as=")
	want(fine, "usage", "--json", "extra")
}

func (d dialect) testSettings(t *testing.T, h *clitest.Home) {
	sh := testenv.Program(t, "sh")
	type command struct {
		Command             string
		Timeout, TimeoutSec int
	}
	var settings struct {
		Hooks map[string][]struct {
			command
			Hooks   []command
			Matcher string
		}
	}
	if err := json.Unmarshal([]byte(h.Must("hook", d.name, "--settings", "--except", "it's $(odd)", "--timeout", "1m", "--matcher", "a|b")), &settings); err != nil {
		t.Fatal(err)
	}
	if len(settings.Hooks[d.after]) != 1 || len(settings.Hooks[d.failed]) != 1 {
		t.Fatalf("got %+v", settings)
	}
	entry := settings.Hooks[d.before][0]
	installed := append(entry.Hooks, entry.command)[0]
	if installed.Timeout+installed.TimeoutSec != 90*d.second || entry.Matcher != "a|b" {
		t.Errorf("got %+v", entry)
	}
	_, flags, _ := strings.Cut(installed.Command, "' ")
	for _, c := range []struct {
		command, tool string
		blocks        bool
	}{
		{installed.Command, d.remote, false}, {installed.Command, "it's $(odd)", false}, {installed.Command, "WebFetch", true},
		{"/absent " + flags, d.remote, true}, {"false " + flags, d.remote, true},
	} {
		var stdout, stderr strings.Builder
		cmd := exec.Command(sh, "-c", c.command)
		cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = h.Command("hook").Env, strings.NewReader(d.event(d.before, c.tool, `{}`, `null`)), &stdout, &stderr
		err := cmd.Run()
		if r := (clitest.Result{Exit: cmd.ProcessState.ExitCode(), Stdout: stdout.String(), Stderr: stderr.String()}); d.blocks(r) != c.blocks || (err != nil) != c.blocks {
			t.Errorf("%+v: got %+v", c, r)
		}
	}
}
