package acceptance

import (
	"errors"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/gateway"
	"github.com/countersign/countersign/internal/targets/git"
	"github.com/countersign/countersign/internal/testkit/clitest"
)

func TestAnApprovedMergeHappensOnce(t *testing.T) {
	m := newTeam(t)
	id := m.propose("feature")
	contains(t, m.stopped(id, 3, attest.ApprovalMissing), "alice, bob")
	contains(t, m.Must("pending"), id[7:19])

	if r := m.Answer("n\n", "approve", id, "--as", "alice"); r.Exit != 1 {
		t.Fatalf("answering no: %+v", r)
	}
	if r := m.Answer("", "approve", id, "--as", "alice"); r.Exit != 2 {
		t.Fatalf("not answering: %+v", r)
	}
	contains(t, m.stopped(id, 3, attest.ApprovalMissing), "0 of the 2")
	contains(t, m.Answer("y\n", "approve", id[7:15], "--as", "alice").Stderr, "+a feature", "waiting for bob")
	m.approve(id, "bob")

	m.Must("run", id, "-o", m.Path("packet.jsonl"))
	if got := m.repo.Git("show", "main:feature.txt") + m.repo.Git("status", "--porcelain"); got != "a feature" {
		t.Errorf("main and its work tree hold %q", got)
	}
	m.stopped(id, 1, attest.ActionSpent)
	m.Fails(1, attest.ActionSpent, "approve", id, "--as", "bob", "--yes")
	m.Must("export", id, "-o", m.Path("again.jsonl"))

	must(t, os.RemoveAll(m.Dir))
	m.verifies(m.Path("packet.jsonl"))
	m.verifies(m.Path("again.jsonl"))
}

func TestEachLapseStopsTheMergeWithItsOwnReason(t *testing.T) {
	for name, c := range map[string]struct {
		exit   int
		reason attest.Reason
		spoil  func(m *team, id string)
	}{
		"missing": {3, attest.ApprovalMissing, func(*team, string) {}},
		"for another action": {3, attest.ApprovalMissing, func(m *team, _ string) {
			m.approve(m.propose("feature"), "bob")
		}},
		"expired": {3, attest.DecisionExpired, func(m *team, id string) {
			m.approve(id, "bob", "--for", "10m")
			m.Advance(10 * time.Minute)
		}},
		"withdrawn": {3, attest.Revoked, func(m *team, id string) {
			m.Must("revoke", m.approve(id, "bob"), "--reason", "withdrawn", "--as", "bob")
		}},
		"approver revoked": {1, attest.Revoked, func(m *team, id string) {
			m.approve(id, "bob")
			m.Must("revoke", "bob", "--reason", "retired")
		}},
		"actor revoked": {1, attest.Revoked, func(m *team, id string) {
			m.approve(id, "bob")
			m.Must("revoke", "agent", "--reason", "compromised")
		}},
		"refused": {1, attest.ActionRefused, func(m *team, id string) {
			m.approve(id, "bob")
			m.Must("refuse", id, "--as", "alice")
			m.Fails(1, attest.ActionRefused, "approve", id, "--as", "alice", "--yes")
		}},
		"held": {3, attest.ActionHeld, func(m *team, id string) {
			m.approve(id, "bob")
			m.Must("hold", id, "--as", "bob")
		}},
		"older binding": {3, attest.DecisionOldBinding, func(m *team, id string) {
			m.approve(id, "bob")
			m.editPolicy("  version: 1", "  version: 2", "# base: main", "base: main")
			m.Must("policy", "publish")
		}},
		"base moved": {1, git.BaseMoved, func(m *team, id string) {
			m.approve(id, "bob")
			m.repo.Commit("other.txt", "meanwhile\n")
		}},
		"actor's certificate expired": {1, attest.CertificateExpired, func(m *team, id string) {
			m.approve(id, "bob", "--for", "20d")
			m.Advance(8 * 24 * time.Hour)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			m := newTeam(t)
			id := m.propose("feature")
			m.approve(id, "alice")
			c.spoil(m, id)
			m.stopped(id, c.exit, c.reason)
		})
	}
}

func TestProposalsThatCannotBeMerged(t *testing.T) {
	m := newTeam(t)
	m.repo.Branch("clash", "README", "theirs\n")
	m.repo.Git("branch", "old")
	m.repo.Commit("README", "ours\n")
	m.Fails(1, git.MergeConflict, m.repo.Merge("clash")...)
	m.Fails(1, git.UnknownBranch, m.repo.Merge("nowhere")...)
	m.Fails(1, git.AlreadyMerged, m.repo.Merge("old")...)
	m.Fails(1, attest.OutsideMatch, clitest.NewRepo(t).Merge("feature")...)
	m.Fails(1, attest.ToolNotBound, "propose", "git.rebase")
	m.Fails(2, attest.BadInput, "propose", "git.merge", "--arg", "repo=ext::touch "+m.Path("ran"), "--arg", "base=main", "--arg", "head=feature")
	m.Fails(2, attest.BadInput, "propose", "git.merge", "--arg", "repo="+m.repo.Dir)
	if pending := m.Must("pending"); pending != "" {
		t.Errorf("somebody is asked about:\n%s", pending)
	}
}

func TestBaseMovesDuringThePush(t *testing.T) {
	m := newTeam(t)
	m.repo.Branch("rival", "rival.txt", "first\n")
	m.repo.Git("switch", "--detach")
	id := m.approved("feature")
	m.hook("update", "git update-ref refs/heads/main refs/heads/rival")
	var report gateway.Report
	if exit := m.JSON(&report, "run", id, "-o", m.Path("packet.jsonl")); exit != 4 || report.Reason != git.BaseMoved || report.Dispatch != gateway.Rejected {
		t.Fatalf("exit %d, %+v", exit, report)
	}
	if m.repo.Main() != m.repo.Git("rev-parse", "rival") {
		t.Error("the other push was overwritten")
	}
	m.rejects(4, attest.OutcomeFailed, m.Path("packet.jsonl"))
	m.stopped(id, 1, attest.ActionSpent)
}

func TestSixteenProcessesMakeOneWrite(t *testing.T) {
	m := newTeam(t)
	id := m.approved("feature")
	m.hook("pre-receive", "echo push >> '"+m.Path("pushes")+"'")
	exits := make(chan int, 16)
	var wg sync.WaitGroup
	for range cap(exits) {
		cmd := m.Command("run", id)
		wg.Go(func() {
			out, _ := cmd.CombinedOutput()
			if code := cmd.ProcessState.ExitCode(); code != 0 && !strings.Contains(string(out), string(attest.ActionSpent)) {
				t.Errorf("exit %d: %s", code, out)
			}
			exits <- cmd.ProcessState.ExitCode()
		})
	}
	wg.Wait()
	close(exits)
	count := map[int]int{}
	for code := range exits {
		count[code]++
	}
	if pushes := m.Read("pushes"); count[0] != 1 || count[1] != 15 || pushes != "push\n" {
		t.Errorf("exit codes %v, pushes %q", count, pushes)
	}
}

// killedAt runs an action, and has a hook of the repository SIGKILL it and then go on with a script.
func (m *team) killedAt(id, hook, then string) {
	m.t.Helper()
	pid := m.Path("pid")
	m.hook(hook, "while [ ! -s '"+pid+"' ]; do sleep 0.05; done; kill -9 $(cat '"+pid+"'); echo push >> '"+m.Path("pushes")+"'; "+then)
	cmd := m.Command("run", id)
	must(m.t, cmd.Start())
	m.Write("pid", strconv.Itoa(cmd.Process.Pid))
	if exit, ok := errors.AsType[*exec.ExitError](cmd.Wait()); !ok || exit.Sys().(syscall.WaitStatus).Signal() != syscall.SIGKILL {
		m.t.Fatalf("run was not killed: %v", exit)
	}
	for range 500 { // the hook outlives it
		if _, err := os.Stat(m.Path("pushes")); err == nil {
			return
		}
		time.Sleep(20 * time.Millisecond)
	}
}

func TestKilledAfterThePush(t *testing.T) {
	m := newTeam(t)
	id := m.approved("feature")
	m.killedAt(id, "post-receive", "true")
	m.stopped(id, 1, attest.ActionSpent)
	m.Fails(4, attest.OutcomeUnresolved, "export", id)
	contains(t, m.Must("recover"), "DISPATCH_UNKNOWN", "confirmed")
	m.Must("export", id, "-o", m.Path("packet.jsonl"))
	m.verifies(m.Path("packet.jsonl"))
	if again, pushes := m.Must("recover"), m.Read("pushes"); again != "" || pushes != "push\n" {
		t.Errorf("recover says %q after the pushes %q", again, pushes)
	}
}

func TestKilledBeforeThePushLands(t *testing.T) {
	m := newTeam(t)
	id := m.approved("feature")
	m.killedAt(id, "pre-receive", "exit 1")
	m.hook("pre-receive", "true")
	if r := m.Run("recover"); r.Exit != 4 || !strings.Contains(r.Stdout, "unresolved") {
		t.Fatalf("recover: %+v", r)
	}
	m.Must("export", id, "-o", m.Path("packet.jsonl"))
	m.rejects(4, attest.OutcomeUnresolved, m.Path("packet.jsonl"))

	// The write may yet land, so it keeps its effect key until its approvers free that.
	m.Fails(1, attest.ActionSpent, "run", id)
	if r := m.Run(m.repo.Merge("feature")...); r.Exit == 0 {
		next := strings.TrimSpace(r.Stdout)
		m.approve(next, "alice")
		m.approve(next, "bob")
		m.stopped(next, 1, attest.EffectKeyTaken)
	} else {
		contains(t, r.Stderr, string(attest.EffectKeyTaken))
	}
	if r := m.Run("release", id, "--as", "alice"); r.Exit != 3 || !strings.Contains(r.Stderr, "1 of the 2") {
		t.Fatalf("release: %+v", r)
	}
	m.Must("release", id, "--as", "bob")
	m.Must("run", m.approved("feature"))
}

func TestWhoDoesNotMakeAThreshold(t *testing.T) {
	t.Run("one person with two keys", func(t *testing.T) {
		m := newTeam(t)
		m.Must("key", "new", "alice-2", "--principal", "alice", "--scheme", "ecdsa-p256")
		id := m.propose("feature")
		m.approve(id, "alice", "--key", m.Path("home/keys/alice.key"))
		m.approve(id, "alice", "--key", m.Path("home/keys/alice-2.key"))
		contains(t, m.stopped(id, 3, attest.ApprovalMissing), "1 of the 2")
	})
	t.Run("one key under two names", func(t *testing.T) {
		m := newTeam(t)
		m.Fails(1, attest.KeyReused, "key", "certify", "alias", "--role", "approver", "--key", m.Path("home/keys/alice.pub"))
		m.Fails(1, attest.KeyReused, "key", "certify", "agent", "--role", "approver", "--key", m.Path("home/keys/agent.pub"))
		m.Fails(1, attest.KeyReused, "key", "certify", "boss", "--role", "approver", "--key", m.Path("home/keys/root.pub"))
	})
	t.Run("whom the actor acts for", func(t *testing.T) {
		m := newTeam(t)
		m.Must("key", "certify", "agent", "--acts-for", "alice")
		id := m.propose("feature")
		m.Fails(1, attest.SelfApproval, "approve", id, "--as", "alice", "--yes")
		m.approve(id, "bob")
		m.stopped(id, 3, attest.ActionEscalated)
	})
	t.Run("an approver of another scope, or a machine", func(t *testing.T) {
		m := newTeam(t)
		m.Must("key", "new", "carol", "--role", "approver", "--owner", "finance")
		m.Must("key", "new", "bot", "--role", "approver", "--automated")
		id := m.propose("feature")
		m.Fails(1, attest.Forbidden, "approve", id, "--as", "carol", "--yes")
		m.Fails(1, attest.HumanRequired, "approve", id, "--as", "bot", "--yes")
	})
}

func TestDemo(t *testing.T) {
	t.Parallel()
	h := clitest.New(t)
	var left struct{ Root, Packet string }
	r := h.Run("demo", h.Path("demo"), "--json")
	must(t, json.Unmarshal([]byte(r.Stdout), &left, json.MatchCaseInsensitiveNames(true)))
	contains(t, r.Stderr, "[action_spent]", "tampered.intoto.jsonl: invalid", "[revoked]")
	h.Must("verify", left.Packet, "--root", left.Root)
	h.Fails(2, attest.BadInput, "demo", h.Path("demo"))
}
