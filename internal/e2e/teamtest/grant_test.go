//go:build unix

package teamtest

import (
	"encoding/base64"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/testkit/clitest"
	"github.com/countersign/countersign/internal/testkit/targettest"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

func TestThePythonGateway(t *testing.T) {
	t.Parallel()
	python := testenv.Program(t, "python3")
	s := newShop(t)
	s.Write("token", targettest.ReadToken) // only the script can write
	check(os.Symlink(testenv.Must(os.Executable()), s.Path("countersign")))
	run := func(id string, want int) {
		t.Helper()
		c := exec.CommandContext(t.Context(), python, testenv.Must(filepath.Abs("../../../examples/gateway-python/refund.py")), id, s.refunds.URL+"/v1/refunds")
		c.Dir = s.Path("")
		c.Env = append(s.Command().Env, "PATH="+c.Dir+":"+os.Getenv("PATH"), "COUNTERSIGN_HOME="+s.Dir, "PAYMENTS_WRITE_TOKEN="+targettest.WriteToken)
		if out, _ := c.CombinedOutput(); c.ProcessState.ExitCode() != want {
			t.Fatalf("%v, want %d:\n%s", c.ProcessState, want, out)
		}
	}
	id := s.approved()
	run(id, 0)
	s.Must("verify", s.Path("refund.intoto.jsonl"), "--root", s.Root)
	run(id, 1)
	s.refunds.SetFault(targettest.Lie)
	run(s.approved(), 4)
	s.wrote(2)
}

func TestTheStepsOfAGrant(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	id := s.approved()
	grant := s.Write("grant", s.Must("grant", "issue", id))
	s.Must("journal", "export", "-o", s.Path("journal"))
	offline := []string{"grant", "verify", grant, "--root", s.Root, "--journal", s.Path("journal"), "--as"}
	var seen struct {
		Action    string            `json:"action"`
		Arguments map[string]string `json:"arguments"`
	}
	if exit := clitest.New(t).JSON(&seen, append(offline, "gateway")...); exit != 0 || seen.Action != id || seen.Arguments["note"] != "broken" {
		t.Errorf("exit %d, %+v", exit, seen)
	}
	s.Fails(1, attest.GrantAudience, append(offline, "another")...)

	var members map[string]any
	check(json.Unmarshal([]byte(s.Read("grant")), &members))
	arguments := string(testenv.Must(base64.StdEncoding.DecodeString(members["arguments"].(string))))
	members["arguments"] = []byte(strings.Replace(arguments, "broken", "stolen", 1))
	altered := s.Write("altered", string(testenv.Must(json.Marshal(members))))
	empty := s.Write("empty", `{"type":"urn:countersign:issued:v1"}`)
	for _, step := range []string{"verify", "claim"} {
		s.Fails(1, attest.ArgumentsMismatch, "grant", step, altered)
		s.Fails(2, attest.BadInput, "grant", step, empty)
		s.Fails(2, attest.BadInput, "grant", step, s.Path("journal"))
	}

	claim := s.Write("claim", s.Must("grant", "claim", grant))
	lost := s.Run("grant", "claim", grant)
	if lost.Exit != 1 || !strings.Contains(lost.Stdout, string(attest.ActionSpent)) {
		t.Fatalf("%+v", lost)
	}
	s.Fails(2, attest.BadInput, "grant", "seal", s.Write("lost", lost.Stdout), "--dispatch", "NOT_SENT")
	s.Fails(2, attest.BadInput, "grant", "seal", claim, "--dispatch", "fine")
	if r := s.Run("grant", "seal", claim, "--dispatch", "NOT_SENT"); r.Exit != 4 || !strings.Contains(r.Stdout, `"outcome":"failed"`) {
		t.Errorf("%+v", r)
	}

	grant = s.Write("grant", s.Must("grant", "issue", s.approved()))
	s.Advance(5 * time.Minute)
	s.Fails(1, attest.GrantWindow, "grant", "verify", grant)
	s.Fails(1, attest.GrantWindow, "grant", "claim", grant)
	s.wrote(0)
}
