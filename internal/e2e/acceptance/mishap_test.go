package acceptance

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

// countPushes returns how often the repository has been pushed to since.
func (m *team) countPushes() func() int {
	m.hook("pre-receive", "echo push >> '"+m.Write("pushes", "")+"'")
	return func() int { return strings.Count(m.Read("pushes"), "\n") }
}

// ended runs a process that may fail, but not by a panic.
func (m *team) ended(cmd *exec.Cmd, meanwhile func()) (exit int, said string) {
	m.t.Helper()
	var output strings.Builder
	cmd.Stdout, cmd.Stderr = &output, &output
	must(m.t, cmd.Start())
	meanwhile()
	_ = cmd.Wait()
	if strings.Contains(output.String(), "goroutine ") {
		m.t.Fatalf("%q panicked:\n%s", cmd.Args, &output)
	}
	return cmd.ProcessState.ExitCode(), output.String()
}

// settles checks that an action whose run met a mishap can be taken up again,
// and ends in a packet that tells the truth about the branch.
func (m *team) settles(id, branch string) (landed bool) {
	m.t.Helper()
	if r := m.Run("run", id); r.Exit != 0 && !strings.Contains(r.Stderr, string(attest.ActionSpent)) {
		m.t.Fatalf("run, after the mishap: %+v", r)
	}
	m.Run("recover")
	m.Must("export", id, "-o", m.Path("packet.jsonl"))
	landed = m.repo.Git("branch", "--list", branch, "--merged", "main") != ""
	verdict := m.Run("verify", m.Path("packet.jsonl"), "--root", m.Root)
	if landed && verdict.Exit != 0 || !landed && verdict.Exit != 4 {
		m.t.Fatalf("the merge landed: %v, and verify says %+v", landed, verdict)
	}
	if !landed {
		for _, name := range []string{"alice", "bob"} {
			m.Run("release", id, "--as", name) // refused, if the outcome freed the effect key itself
		}
	}
	return landed
}

func (m *team) passesAudit() {
	m.t.Helper()
	m.Must("export", "--dir", m.Path("export"))
	if r := m.Run("audit", m.Path("export"), "--root", m.Root); r.Exit != 0 && r.Exit != 4 {
		m.t.Fatalf("audit: %+v", r)
	}
}

// A limit on the size of files stands in for a full disk, which only root could
// make. As it rises, a later and later write of the run fails.
func TestAFullDiskLosesNothing(t *testing.T) {
	m := newTeam(t)
	sh := testenv.Program(t, "sh")
	pushes := m.countPushes()
	for blocks, exit := 0, -1; exit != 0; blocks += 40 {
		branch := fmt.Sprint("full-", blocks)
		m.repo.Branch(branch, branch, branch)
		id, before := m.approved(branch), pushes()
		cmd := m.Command("run", id, "-o", branch+".jsonl")
		cmd.Path, cmd.Args = sh, append([]string{sh, "-c", fmt.Sprintf(`ulimit -f %d; exec "$@"`, blocks), "sh"}, cmd.Args...)
		var said string
		exit, said = m.ended(cmd, func() {})
		t.Logf("%d blocks: exit %d: %s", blocks, exit, said)
		if _, err := os.Stat(m.Path(branch + ".jsonl")); (err == nil) != (exit == 0) || blocks == 0 && exit != 6 {
			t.Fatalf("exit %d, and the packet: %v", exit, err)
		}
		if m.settles(id, branch); pushes() > before+1 {
			t.Fatalf("%d pushes", pushes()-before)
		}
	}
	m.passesAudit()
}

func TestCtrlCAtAnyMomentLosesNothing(t *testing.T) {
	m := newTeam(t)
	pushes := m.countPushes()
	for delay, exit := time.Duration(0), -1; exit != 0; delay += 5*time.Millisecond + delay/4 {
		branch := fmt.Sprint("after-", delay.Milliseconds())
		m.repo.Branch(branch, branch, branch)
		id, before := m.approved(branch), pushes()
		cmd := m.Command("run", id)
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // a terminal signals git too
		var said string
		exit, said = m.ended(cmd, func() {
			time.Sleep(delay)
			_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGINT)
		})
		t.Logf("after %v: exit %d: %s", delay, exit, said)
		if m.settles(id, branch); pushes() > before+1 {
			t.Fatalf("%d pushes", pushes()-before)
		}
		m.repo.Git("reset", "--hard") // git itself may have been stopped between the work tree and the branch
	}
	m.passesAudit()
}

func TestAnInterruptedInitCanBeRunAgain(t *testing.T) {
	m := newTeam(t)
	for delay, exit := time.Duration(0), -1; exit != 0; delay += 2*time.Millisecond + delay/4 {
		m.Dir = m.Path(fmt.Sprint("after-", delay.Milliseconds()))
		cmd := m.Command("init", "--approver", "alice")
		exit, _ = m.ended(cmd, func() {
			time.Sleep(delay)
			_ = cmd.Process.Signal(os.Interrupt)
		})
		if exit != 0 {
			m.Must("init", "--approver", "alice")
		}
		m.Must("pending")
	}
}

func TestAReadOnlyHomeAdmitsNothing(t *testing.T) {
	m := newTeam(t)
	id, pushes := m.approved("feature"), m.countPushes()
	cmd := m.Command("run", id)
	chmod := func(file, folder fs.FileMode) {
		must(t, filepath.WalkDir(m.Dir, func(path string, d fs.DirEntry, err error) error {
			if err != nil || !d.IsDir() {
				return os.Chmod(path, file)
			}
			return os.Chmod(path, folder)
		}))
	}
	if os.Getuid() == 0 { // whom no mode stops
		cmd.Path = m.Write("countersign", string(testenv.ReadFile(t, cmd.Path)))
		for _, path := range []string{cmd.Path, cmd.Dir, filepath.Dir(cmd.Dir)} {
			must(t, os.Chmod(path, 0o755))
		}
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	}
	chmod(0o444, 0o555)
	exit, said := m.ended(cmd, func() {})
	chmod(0o600, 0o700)
	contains(t, said, "read-only")
	if exit != 6 || pushes() != 0 {
		t.Errorf("exit %d after %d pushes: %s", exit, pushes(), said)
	}
	m.Must("run", id)
}

// With the branch put back, only the ledger stands between each action and a push.
func TestNoLostPageOfTheLedgerAdmitsAnything(t *testing.T) {
	if testenv.Race {
		t.Skip("hundreds of runs, one after another, show the race detector nothing new")
	}
	m := newTeam(t)
	base := m.repo.Main()
	m.repo.Branch("revoked", "a", "a")
	m.repo.Branch("refused", "b", "b")
	spent, revoked, refused := m.approved("feature"), m.propose("revoked"), m.approved("refused")
	m.approve(revoked, "alice")
	m.Must("revoke", m.approve(revoked, "bob"), "--reason", "retired")
	m.Must("refuse", refused, "--as", "bob")
	m.Must("run", spent)
	m.repo.Git("reset", "--hard", base)
	pushes, whole := m.countPushes(), []byte(m.Read("home/ledger.db"))
	const page = 4096
	for at := 0; at < len(whole); at += page {
		damaged := slices.Clone(whole)
		clear(damaged[at : at+page])
		for _, id := range []string{spent, revoked, refused} {
			m.Write("home/ledger.db", string(damaged))
			if r := m.Run("run", id); r.Exit == 0 || pushes() != 0 {
				t.Fatalf("without the page at %d, after %d pushes: %+v", at, pushes(), r)
			}
		}
	}
}

func TestAClockThatJumps(t *testing.T) {
	const year = 365 * 24 * time.Hour
	t.Run("back", func(t *testing.T) {
		m := newTeam(t)
		id := m.approved("feature")
		m.Advance(-time.Hour)
		contains(t, m.stopped(id, 5, attest.HeadStale), "clock")
		m.Advance(time.Hour)
		m.Must("run", id)
	})
	t.Run("back, to revive an approval", func(t *testing.T) {
		m := newTeam(t)
		id := m.approved("feature")
		m.Advance(3 * 24 * time.Hour)
		m.stopped(id, 3, attest.DecisionExpired)
		m.Advance(-3 * 24 * time.Hour)
		m.stopped(id, 5, attest.HeadStale)
	})
	t.Run("years ahead, and back", func(t *testing.T) {
		m := newTeam(t)
		id := m.approved("feature")
		m.Advance(12 * year)
		contains(t, m.Run("run", id).Stderr, "clock", "key renew")
		m.Advance(-12 * year)
		m.Must("run", id, "-o", m.Path("packet.jsonl"))
		m.verifies(m.Path("packet.jsonl"))
	})
	t.Run("years ahead, rightly", func(t *testing.T) {
		m := newTeam(t)
		m.Advance(12 * year)
		m.Must("key", "renew")
		m.verifies(m.merged("one"))
	})
}
