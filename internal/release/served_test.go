package release

import (
	"bufio"
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/gateway"
	"github.com/countersign/countersign/internal/cli"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home"
	"github.com/countersign/countersign/internal/targets"
	"github.com/countersign/countersign/internal/targets/declared"
	"github.com/countersign/countersign/internal/targets/git"
	"github.com/countersign/countersign/internal/targets/launch"
	"github.com/countersign/countersign/internal/testkit/clitest"
	"github.com/countersign/countersign/internal/testkit/servicetest"
	"github.com/countersign/countersign/internal/testkit/targettest"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

const served = "testdata/served/0.1.0"

// serve runs a service in this process, on its home's clock, until it is stopped or the test ends.
func serve(t *testing.T, h *clitest.Home, service string) (url string, stop func()) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	output, stdout := io.Pipe()
	var running sync.WaitGroup
	running.Go(func() {
		defer stdout.Close()
		cli.Run(ctx, []string{"--home", h.Dir, "serve", service, "--listen", "127.0.0.1:0"},
			cli.Env{Stdin: strings.NewReader(""), Stdout: stdout, Stderr: t.Output(), Now: h.Now})
	})
	stop = func() {
		cancel()
		output.Close()
		running.Wait()
	}
	t.Cleanup(stop)
	line, err := bufio.NewReader(output).ReadString('\n')
	if err != nil {
		t.Fatalf("serve %s did not start", service)
	}
	return strings.TrimSpace(line), stop
}

// joined returns a copy of a home, at the time when it was stored, whose authority is now at a URL.
func joined(t *testing.T, dir string, l label, authority string) *clitest.Home {
	h := clitest.New(t)
	copyPrivately(t, h.Dir, dir)
	h.Advance(time.Until(l.Time))
	servicetest.Configure(t, h, func(c *home.Config) { c.Authority = authority })
	return h
}

const payProgram = `#!/bin/sh
paid="$(dirname "$0")/paid"
case $1 in
write) echo "$2" >>"$paid" ;;
read) if grep -qx -- "$2" "$paid"; then echo '{"status":"paid"}'; else echo '{}'; fi ;;
esac
`

// Besides the label's actions, the agent had made three calls through MCP: the
// order standing1 was confirmed, standing2 was unresolved, and asked was waiting.
// The first two took two of a standing decision's three calls.
func TestAServedTeamIsUpgraded(t *testing.T) {
	testenv.Program(t, "sh")
	l, shop := readJSON[label](t, served, "label.json"), clitest.New(t)
	shop.Write("paid", "standing1\n")
	program := declared.Program{Name: "pay", Path: shop.Write("pay", payProgram), Options: launch.Options{Unconfined: true}}
	if err := os.Chmod(program.Path, 0o700); err != nil {
		t.Fatal(err)
	}
	url, _ := serve(t, joined(t, served+"/authority", l, ""), "authority")
	for _, role := range []string{"probe", "gateway"} {
		h := joined(t, filepath.Join(served, role), l, url)
		servicetest.Configure(t, h, func(c *home.Config) { c.Targets.Commands = declared.Programs{program} })
		serve(t, h, role)
	}
	agent, alice, keeper := joined(t, served+"/actor", l, url), joined(t, served+"/alice", l, url), joined(t, served+"/keeper", l, url)
	keeper.Must("policy", "check")
	keeper.Says(0, []string{"policy", "diff"}, "No binding changes")

	agent.Must("run", l.Ready)
	alice.Must("approve", l.Waiting, "--yes")
	agent.Must("run", l.Waiting, "-o", agent.Path("packet"))
	agent.Must("verify", agent.Path("packet"), "--root", l.Root)
	agent.Fails(1, attest.ActionRefused, "run", l.Refused)

	call := func(exit int, order string, says ...string) {
		t.Helper()
		agent.Says(exit, []string{"call", "pay", "--arg", "order=" + order}, says...)
	}
	only := func(state, order string) string {
		t.Helper()
		var found struct {
			Actions []struct {
				Action string `json:"action"`
			} `json:"actions"`
		}
		if alice.JSON(&found, "log", "--state", state, "--field", "order="+order); len(found.Actions) != 1 {
			t.Fatalf("the %s actions of the order %s are %v", state, order, found.Actions)
		}
		return found.Actions[0].Action
	}
	call(0, "standing1", "has already run")
	call(4, "standing2", "unresolved")
	call(0, "standing3")
	call(3, "standing4", string(attest.BudgetExceeded))
	alice.Must("approve", only("waiting", "asked"), "--yes")
	call(0, "asked")
	alice.Must("release", only("unresolved", "standing2"), "--reason", "the shop was down", "--yes")
	agent.Must("propose", "pay", "--arg", "order=standing2")

	if paid := shop.Read("paid"); paid != "standing1\nready\nwaiting\nstanding3\nasked\n" {
		t.Errorf("the shop paid:\n%s", paid)
	}
	keeper.Must("export", "--dir", keeper.Path("export"))
	keeper.Says(0, []string{"audit", keeper.Path("export"), "--root", l.Root}, "5 confirmed", "1 released")
}

// merge.json has what version 0.1.0 proposed for the branches of repo.bundle.
func TestAPendingMergeStillLands(t *testing.T) {
	repo := clitest.NewRepo(t)
	remote := filepath.Join(repo.Dir, "remote.git")
	repo.Git("clone", "--bare", testenv.Must(filepath.Abs(served+"/repo.bundle")), remote)
	was := readJSON[struct {
		Nonce     string
		Arguments map[string]string
	}](t, served, "merge.json")
	driver := testenv.Must(git.New([]git.Remote{{Repo: remote}}, repo.Dir, t.TempDir()))
	tool := testenv.Must(git.Remotes{}.Kind().Define([]byte("{}")))
	tool.Target = format.Target{Kind: "git.merge"}
	a := targettest.MustPropose(t, driver, tool, map[string]string{"repo": remote, "base": "main", "head": "feature"})

	was.Arguments["repo"] = a.Fields["repo"]
	a.Nonce, a.Arguments = was.Nonce, testenv.Must(targets.Encode(was.Arguments))
	a.Fields = testenv.Must(format.DeriveFields(tool.Fields, a.Arguments))
	a.Send(a.Prepare(), gateway.Acknowledged)
	if tip := repo.Git("-C", remote, "rev-parse", "main"); tip != was.Arguments["merge_commit"] || !a.Confirmed() {
		t.Errorf("main is at %s", tip)
	}
}
