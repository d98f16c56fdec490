package cli_test

import (
	"bytes"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/cli"
	"github.com/countersign/countersign/internal/testkit/clitest"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

func TestAMismatchIsNamedAndAFinalFailureSaysSo(t *testing.T) {
	s := clitest.NewShop(t)
	id := s.Approved()
	s.Show("pending")
	const mismatch, final = `status should be "paid", and is "pending"`, `status is "declined", which the policy calls a final failure`
	s.Says(4, []string{"run", id}, mismatch)
	s.Says(0, []string{"show", id}, mismatch)
	s.Says(4, []string{"recover"}, mismatch)
	s.Show("declined")
	s.Says(0, []string{"recover"}, "failed", final)
	s.Says(0, []string{"show", id}, final)
}

func TestWhatNoProbeSawIsSomeonesWord(t *testing.T) {
	for _, c := range []struct {
		class, program string
		exit           int
		run, show      string
	}{
		{"outward", "true", 0, "that is its word", "that is its word"},
		{"outward", "false", 4, "that is its word", "that is its word"},
		{"write-internal", "false", 4, "that is its word", "no record says whether it took effect"},
	} {
		h := clitest.Init(t, "--approver", "alice")
		config, _, _ := strings.Cut(h.Read("home/config.yaml"), "targets:")
		h.Write("home/config.yaml", fmt.Sprintf("%stargets: {commands: [{name: save, path: %q}]}\n", config, testenv.Program(t, c.program)))
		h.Publish(`tools: [{id: save, class: ` + c.class + `, target: {kind: command, write: {argv: [save, "--k=${k}"], rejected: [1]}}}]
gatedPermission: {id: save, version: 1, capabilities: [save]}`)
		id := h.Must("propose", "save", "--arg", "k=1")
		h.Must("approve", id, "--as", "alice", "--yes")
		h.Says(c.exit, []string{"run", id}, c.run)
		h.Says(0, []string{"show", id}, c.show)
	}
}

func TestRunWaitsForTheOutcome(t *testing.T) {
	for name, c := range map[string]struct {
		meanwhile func(s *clitest.Shop, id string)
		exit      int
		want      string
	}{
		"it lands":       {func(s *clitest.Shop, _ string) { s.Show("paid") }, 0, "confirmed"},
		"it is declined": {func(s *clitest.Shop, _ string) { s.Show("declined") }, 4, "final failure"},
		"it is released": {func(s *clitest.Shop, id string) { s.Must("release", id, "--root") }, 4, "released by the root"},
	} {
		t.Run(name, func(t *testing.T) {
			s := clitest.NewShop(t)
			id := s.Approved()
			s.Says(4, []string{"run", id, "--wait", "--timeout", "1ms"}, "unresolved")

			var said strings.Builder
			var once sync.Once
			talk := writerFunc(func(text []byte) (int, error) {
				if bytes.HasPrefix(text, []byte("Waiting")) {
					once.Do(func() { c.meanwhile(s, id) })
				}
				return said.Write(text)
			})
			args := []string{"--home", s.Dir, "run", id, "--wait", "--timeout", "1m", "-o", s.Path("packet")}
			exit := cli.Run(t.Context(), args, cli.Env{Stdin: strings.NewReader(""), Stdout: talk, Stderr: talk, Now: s.Now})
			if exit != c.exit || !strings.Contains(said.String(), c.want) || s.Writes.Load() != 1 {
				t.Errorf("exit %d after %d writes:\n%s", exit, s.Writes.Load(), &said)
			}
			s.Says(c.exit, []string{"verify", s.Path("packet"), "--root", s.Root})
			s.Fails(1, attest.ActionSpent, "run", id, "--wait")
		})
	}
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }
