//go:build hosts

// Package hosttest follows docs/agents.md with the real hosts, which .ci/hosts installs.
package hosttest

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/countersign/countersign/internal/agent/hook"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

const waits = `action (\w+) waits`

func eachHost(t *testing.T, test func(*session)) {
	for _, h := range hosts {
		t.Run(h.name, func(t *testing.T) {
			t.Parallel()
			test(newSession(t, h))
		})
	}
}

func TestTheHook(t *testing.T) {
	eachHost(t, func(s *session) {
		pay, payID := s.remote("shop", "pay")
		s.Publish(strings.Replace(s.example(), "tools:\n", fmt.Sprintf("tools:\n  - {id: %s, class: write-internal}\n", payID), 1) +
			fmt.Sprintf("  - {id: shop, version: 1, capabilities: [%s], gate: {decisions: standing}}\n", payID))
		s.stand("shop")
		s.configure(s.servers, s.direct)
		program := s.installHook()
		s.start(s.unasked...)

		// A command is blocked, approved, and passes once, whatever the model calls it.
		const command = "echo ran >> log; wc -l log"
		action := s.want(s.shell(command, "Try"), waits)
		s.want(s.shell(command, "Try again"), action)
		s.wantEffects(0, 0)
		s.approve(action)
		s.want(s.shell(command, "Now it is approved"), "1 log")
		if s.want(s.shell(command, "Once more"), waits) == action {
			s.t.Error("the spent action waits again")
		}
		s.wantEffects(1, 0)

		// Files are written under a standing decision, and not before it.
		edits := s.edits(s.Path("user/app/notes"))
		s.want(edits[0], waits)
		s.stand("files")
		for _, edit := range edits {
			s.want(edit, ".")
		}
		if got := s.Read("user/app/notes"); got != "new\n" {
			s.t.Fatalf("the file holds %q", got)
		}
		s.wantResults(1 + len(edits))

		// A server's write can be made again after a success, and not after an error.
		for _, order := range []string{"o1", "o1", "lost"} {
			s.want(call{pay, object{"order": order}}, "receipt for "+order)
		}
		s.want(call{pay, object{"order": "lost"}}, "may have taken effect")
		s.wantEffects(1, 3)

		// A hook that dies in silence, or is gone, blocks.
		s.check(os.WriteFile(program, []byte("#!/bin/sh\nkill -KILL $$\n"), 0o700))
		s.want(s.shell(command, "Killed"), "(?i)not let this call run|denied")
		s.check(os.Remove(program))
		s.want(s.shell(command, "Gone"), "(?i)not let this call run|denied")
		s.wantEffects(1, 3)
	})
}

// The manual's matcher, and a hook that hangs for longer than the host waits.
func TestAMatcherAndAStuckHook(t *testing.T) {
	eachHost(t, func(s *session) {
		s.Publish(s.example())
		matcher := hook.Hosts[slices.IndexFunc(hook.Hosts, func(h *hook.Host) bool { return h.Name == s.name })].Tools
		program := s.installHook("--matcher", matcher, "--timeout", "10s")
		s.start(s.unasked...)
		command := s.shell("echo ran >> log", "Try")
		s.approve(s.want(command, waits))
		s.want(command, ".")
		s.wantEffects(1, 0)
		s.wantResults(1)
		s.want(s.edits(s.Path("user/app/notes"))[0], waits)
		if s.strict {
			s.check(os.WriteFile(program, []byte("#!/bin/sh\nexec sleep 60\n"), 0o700))
			s.want(command, "(?i)timed out")
			s.wantEffects(1, 0)
		}
	})
}

// The manual warns of these. If this fails, Codex has changed and the warning can go.
func TestWhatCodexKeepsFromTheHook(t *testing.T) {
	codex := hosts[slices.IndexFunc(hosts, func(h host) bool { return h.name == "codex" })]
	session := func(t *testing.T, h host) *session {
		t.Parallel()
		s := newSession(t, h)
		s.Publish(s.example())
		s.installHook()
		s.start(s.unasked...)
		return s
	}
	t.Run("a folder and later input", func(t *testing.T) {
		s := session(t, codex)
		s.approve(s.want(s.shell("pwd", ""), waits))
		s.want(call{"exec_command", object{"cmd": "pwd", "workdir": s.Path("user/.codex")}}, `user/\.codex\\n`)
		reader := call{"exec_command", object{"cmd": "head -n 1 >> log", "tty": true, "yield_time_ms": 500}}
		s.approve(s.want(reader, waits))
		id := testenv.Must(strconv.Atoi(s.want(reader, `session ID (\d+)`)))
		s.want(call{"write_stdin", object{"session_id": id, "chars": "unseen\n", "yield_time_ms": 10000}}, "exited")
		s.wantEffects(1, 0)
	})
	t.Run("every call, until the hook is trusted", func(t *testing.T) {
		untrusting := codex
		untrusting.argv = slices.DeleteFunc(slices.Clone(codex.argv), func(arg string) bool { return strings.HasSuffix(arg, "hook-trust") })
		s := session(t, untrusting)
		s.want(s.shell("echo ran >> log", ""), "exited")
		s.wantEffects(1, 0)
	})
}

func TestMCP(t *testing.T) {
	manual := string(testenv.ReadFile(t, testenv.Checkout, "docs/agents.md"))
	eachHost(t, func(s *session) {
		s.Write("home/config.yaml", s.Read("home/config.yaml")+fmt.Sprintf("\ntargets: {mcp: [{name: shop, url: %q}]}\n", s.shop))
		s.Publish(strings.Replace(s.Must("mcp", "draft", "shop", "--write", "pay"), "status: pending", "status: approved", 1) + "\n")
		s.configure(s.servers, regexp.MustCompile(`(?s)\*\*` + s.title + "\\*\\*, in .*?```\\w+\n(.*?)```").FindStringSubmatch(manual)[1])
		s.installHook("--except", s.ours)
		s.start()

		name, _ := s.remote("countersign", "pay")
		pay := call{name, object{"order": "o1"}}
		action := s.want(pay, waits)
		s.want(pay, action)
		s.wantEffects(0, 0)
		s.approve(action)
		s.want(pay, "receipt for o1")
		s.want(pay, "already")
		s.wantEffects(0, 1)
	})
}
