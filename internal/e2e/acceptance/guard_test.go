//go:build unix

package acceptance

import (
	"bufio"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/countersign/countersign"
	"github.com/countersign/countersign/internal/testkit/clitest"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

func guardedHome(t *testing.T) *clitest.Home {
	t.Parallel()
	h := clitest.Protected(t, "--approver", "alice")
	h.Publish(string(testenv.ReadFile(t, "../../../examples/agents/guard.yaml")))
	return h
}

func guarded(flags string, argv ...string) []string {
	return append(strings.Fields("guard deploy --arg env=prod "+flags+" --"), argv...)
}

func TestGuardRunsExactlyWhatWasApprovedOnce(t *testing.T) {
	h := guardedHome(t)
	waits := func(argv ...string) string {
		t.Helper()
		var r countersign.Result
		if exit := h.JSON(&r, guarded("", argv...)...); exit != 3 || r.By != countersign.ByHost {
			t.Fatalf("%q: exit %d, %+v", argv, exit, r)
		}
		return r.ID
	}
	script := []string{"sh", "-c", `cat; echo "$1" >&2; exit 7`, "sh", "a b"}
	id := waits(script...)
	if waits(script...) != id {
		t.Error("it was asked for twice")
	}
	h.Says(0, []string{"approve", id, "--as", "alice", "--yes"}, `exit 7' sh 'a b'`, "cwd")
	for _, tail := range [][]string{{"a", "b"}, {"'a b'"}, {"a b", ""}} {
		if waits(append(script[:4:4], tail...)...) == id {
			t.Errorf("%q is the same action", tail)
		}
	}
	if r := h.Answer("in", guarded("", script...)...); r.Exit != 7 || r.Stdout != "in" || !strings.HasPrefix(r.Stderr, "a b\n") || !strings.Contains(r.Stderr, "not through a gateway") {
		t.Fatalf("%+v", r)
	}
	h.Says(0, []string{"show", id}, "exit_7")
	next := waits(script...)
	h.Must("refuse", next, "--as", "alice")
	h.Says(1, guarded("--wait", script...), "refused")
	h.Says(2, guarded("", "./absent"), "cannot be run")
	h.Says(2, guarded("--arg command=ls", script...), "twice")
	h.Says(2, []string{"guard", "deploy", "ls"}, "--")
}

func TestGuardWaitsPassesSignalsOnAndOutlivesNoDoubt(t *testing.T) {
	h := guardedHome(t)
	// The script runs until it has a signal, or its input ends.
	script := []string{"sh", "-c", `trap 'exit 9' TERM; exec 3<&0; cat <&3 & echo started; wait`}
	run := func(signal os.Signal, flags string) int {
		cmd := h.Command(guarded("--wait "+flags, script...)...)
		in, out := testenv.Must(cmd.StdinPipe()), testenv.Must(cmd.StdoutPipe())
		defer in.Close()
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		var pending []countersign.Action
		testenv.Eventually(t, "the proposal", func() bool { return h.JSON(&pending, "pending") == 0 && len(pending) > 0 })
		h.Must("approve", pending[0].ID, "--as", "alice", "--yes")
		if line, err := bufio.NewReader(out).ReadString('\n'); line != "started\n" || cmd.Process.Signal(signal) != nil {
			t.Fatalf("%q, %v", line, err)
		}
		_ = cmd.Wait()
		return cmd.ProcessState.ExitCode()
	}
	again := func(flags string) (int, string) {
		cmd := h.Command(guarded(flags, script...)...)
		said, _ := cmd.CombinedOutput()
		return cmd.ProcessState.ExitCode(), string(said)
	}
	if exit := run(syscall.SIGTERM, "--id one"); exit != 9 {
		t.Errorf("after SIGTERM: exit %d", exit)
	}
	if exit, said := again("--id one"); exit != 9 || !strings.HasPrefix(said, "Nothing ran") {
		t.Errorf("with the same id: exit %d, %s", exit, said)
	}
	run(syscall.SIGKILL, "")
	if exit, said := again(""); exit != 1 || !strings.Contains(said, "countersign release") {
		t.Errorf("after SIGKILL: exit %d, %s", exit, said)
	}
}

func TestGuardOverStandardInput(t *testing.T) {
	h := guardedHome(t)
	h.Must("approve", "--standing", "--as", "alice", "--for", "1h", "--yes")
	for _, c := range []struct {
		id, ending string
		exit       int
		admitted   bool
		says       string
	}{
		{"a", `{"reply":[12345678901234567890]}`, 0, true, `"reply":[12345678901234567890]`},
		{"a", `{"reply":2}`, 0, false, `"repeated":true,"reply":[12345678901234567890]`},
		{"b", `{"error":"no"}`, 4, true, `"message":"no"`},
		{"c", ``, 4, true, `"outcome":"unresolved"`},
		{"c", `{"reply":1}`, 1, false, `action_spent`},
	} {
		r := h.Answer("\ufeff{\"env\":\"prod\"}\r\n \r\n"+c.ending, "guard", "deploy", "--stdio", "--id", c.id)
		if r.Exit != c.exit || strings.Contains(r.Stdout, `"admitted":true`) != c.admitted || !strings.Contains(r.Stdout, c.says) {
			t.Errorf("%+v: %+v", c, r)
		}
	}
}
