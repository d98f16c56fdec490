//go:build unix

package teamtest

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/gateway"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/targets/git"
	"github.com/countersign/countersign/internal/testkit/clitest"
	"github.com/countersign/countersign/internal/testkit/pgtest"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

// A queue is a home made by init --queue, with its repository.
type queue struct {
	*clitest.Home
	repo *clitest.Repo
	t    *testing.T
}

func newQueue(t *testing.T, method git.Method, args ...string) *queue {
	repo := clitest.NewRepo(t)
	q := &queue{clitest.Init(t, append([]string{"--queue", "--approver", "alice", "--repo", repo.Dir}, args...)...), repo, t}
	if method != git.MergeCommit {
		q.Publish(strings.NewReplacer("method: merge", "method: "+string(method), "  version: 1", "  version: 2").Replace(q.Read("home/policy.yaml")))
	}
	return q
}

func (q *queue) approved(branch string) string {
	id := q.Must(q.repo.Merge(branch)...)
	q.Must("approve", id, "--as", "alice", "--yes")
	return id
}

// sentBack runs an action that must come back with a reason, having changed and spent nothing.
func (q *queue) sentBack(id string, reason attest.Reason, says string) {
	q.t.Helper()
	before := q.repo.Main()
	for range 2 {
		if said := q.Fails(1, reason, "run", id); !strings.Contains(said, says) || q.repo.Main() != before {
			q.t.Errorf("main went from %s to %s, and run said: %s", before, q.repo.Main(), said)
		}
	}
	q.Says(0, []string{"show", id}, says)
}

func (q *queue) accountedFor() {
	q.t.Helper()
	q.Must("reconcile", "git.merge")
	q.Must(q.audit("clean")...)
}

// audit exports the log to a new folder, and returns the command that audits that.
func (q *queue) audit(name string) []string {
	q.Must("export", "--dir", q.Path(name))
	return []string{"audit", q.Path(name), "--root", q.Root}
}

func TestAQueueLandsFiveBranches(t *testing.T) {
	t.Parallel()
	for name, method := range map[string]git.Method{"SQLite merge": git.MergeCommit, "SQLite squash": git.Squash, "PostgreSQL rebase": git.Rebase} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var args []string
			if strings.HasPrefix(name, "PostgreSQL") {
				args = []string{"--ledger", pgtest.WithPassword(pgtest.Start(t).NewDatabase(t))}
			}
			landFive(t, newQueue(t, method, args...))
		})
	}
}

func landFive(t *testing.T, q *queue) {
	repo := q.repo
	repo.Commit("list", "1\n2\n3\n4\n5\n")
	repo.Branch("clash", "list", "I\n2\n3\n4\n5\n")
	repo.Branch("near", "list", "1\n2\n3\nfour\n5\n")
	repo.Branch("b0", "list", "one\n2\n3\n4\n5\n")
	for i := 1; i < 5; i++ {
		repo.Branch(fmt.Sprint("b", i), fmt.Sprint("file", i), "new\n")
	}
	repo.Git("switch", "b1")
	repo.Commit("more", "a second commit\n")
	repo.Git("switch", "main")
	read := repo.Main()
	clash, near, twin := q.approved("clash"), q.approved("near"), q.approved("b2")
	var ids []string
	for i := range 5 {
		ids = append(ids, q.approved(fmt.Sprint("b", i)))
	}
	pushes := filepath.Join(repo.Dir, ".git", "pushes")
	q.hook("post-receive", "cat >> '"+pushes+"'")

	var running sync.WaitGroup
	for _, id := range ids {
		cmd := q.Command("run", id, "--wait", "-o", q.Path(id[len(id)-12:]))
		running.Go(func() {
			if out, err := cmd.CombinedOutput(); err != nil {
				t.Errorf("%v: %s", err, out)
			}
		})
	}
	running.Wait()
	if got := repo.Git("diff", "--name-only", read, "main"); got != "file1\nfile2\nfile3\nfile4\nlist\nmore" {
		t.Fatalf("main gained %q", got)
	}
	// Each packet names the base that was read, and the two ends of one push.
	moves := strings.Split(strings.TrimSpace(string(testenv.Must(os.ReadFile(pushes)))), "\n")
	packets := map[string]string{}
	for _, id := range ids {
		var report struct {
			Action struct{ Fields, Observed map[string]string } `json:"action"`
		}
		packet := q.Path(id[len(id)-12:])
		if err := json.Unmarshal([]byte(q.Must("--json", "verify", packet, "--root", q.Root)), &report); err != nil || report.Action.Fields["base_commit"] != read {
			t.Fatalf("%v: %+v", err, report)
		}
		seen := report.Action.Observed
		packets[seen[format.MergedOnto]] = seen[format.MergedAs]
	}
	for _, move := range moves {
		if ends := strings.Fields(move); len(moves) != 5 || !strings.HasSuffix(packets[ends[0]], ends[1]) {
			t.Errorf("the pushes are %q, and the packets say %q", moves, packets)
		}
	}

	q.sentBack(clash, git.MergeConflict, "conflicts with main in list")
	q.sentBack(near, git.ChangeDiffers, "no longer the change that was shown")
	q.Fails(1, attest.EffectKeyTaken, "run", twin)
	q.Fails(1, git.AlreadyMerged, repo.Merge("b2")...)
	q.accountedFor()

	// A push around the gateway is found, though a queued merge was built on it.
	next := q.approved("feature")
	repo.Commit("around", "no packet\n")
	around := repo.Main()
	q.Must("run", next)
	if said := q.Says(1, []string{"reconcile", "git.merge"}, around); strings.Contains(said, "commit "+repo.Main()) {
		t.Errorf("the merge is blamed too: %s", said)
	}
	q.Says(1, q.audit("bypassed"), around)
}

func (q *queue) hook(name, script string) {
	if err := os.WriteFile(filepath.Join(q.repo.Dir, ".git", "hooks", name), []byte("#!/bin/sh\n"+script+"\n"), 0o700); err != nil {
		q.t.Fatal(err)
	}
}

// Each seed orders the faults anew. Whatever the order, a report says what the
// branch shows, and reconcile blames the outsider's commits and no others.
func TestAQueueUnderFaults(t *testing.T) {
	t.Parallel()
	for seed, method := range []git.Method{git.MergeCommit, git.Squash, git.Rebase} {
		t.Run(string(method), func(t *testing.T) {
			t.Parallel()
			q := newQueue(t, method)
			repo := q.repo
			repo.Git("switch", "--detach")
			var outsiders, ours []string
			for _, fault := range rand.New(rand.NewPCG(uint64(seed), 0)).Perm(3) {
				branch := fmt.Sprint("b", fault)
				repo.Git("switch", "-c", branch, "main")
				repo.Commit(branch, "new\n")
				repo.Git("switch", "--detach")
				id, want, outsider := q.approved(branch), format.Failed, ""
				switch fault {
				case 0: // somebody else's push wins the race
					outsider = repo.Git("commit-tree", "-p", "main", "-m", "Around", "main^{tree}")
					q.hook("update", "git update-ref refs/heads/main "+outsider)
				case 1:
					q.hook("update", "exit 1")
				case 2: // the push lands, and its answer is lost
					want = format.Confirmed
					q.hook("reference-transaction", `[ "$1" != committed ] || kill -9 $PPID`)
				}
				var report gateway.Report
				q.JSON(&report, "run", id)
				q.hook("update", "")
				q.hook("reference-transaction", "")
				landed := repo.Git("ls-tree", "main", branch) != ""
				if report.Outcome != want || landed != (want == format.Confirmed) || outsider != "" && (report.Reason != git.BaseMoved || repo.Main() != outsider) {
					t.Fatalf("fault %d: landed is %v, and the report is %+v", fault, landed, report)
				}
				q.Fails(1, attest.ActionSpent, "run", id)
				if outsider != "" {
					outsiders = append(outsiders, outsider)
				}
				if !landed {
					q.Must("run", q.approved(branch))
				}
				ours = append(ours, repo.Main())
			}
			said := q.Says(1, []string{"reconcile", "git.merge"}, outsiders...)
			for _, commit := range ours {
				if strings.Contains(said, "commit "+commit) {
					t.Errorf("a merge is blamed: %s", said)
				}
			}
		})
	}
}

func TestReconcileWaitsForAnOpenMerge(t *testing.T) {
	t.Parallel()
	q := newQueue(t, git.Squash)
	id := q.approved("feature")
	// The push lands, and then nobody can read the repository.
	objects := filepath.Join(q.repo.Dir, ".git", "objects")
	q.hook("post-receive", fmt.Sprintf("mv '%s' '%[1]s.away'", objects))
	q.Says(4, []string{"run", id}, "unresolved")
	if err := os.Rename(objects+".away", objects); err != nil {
		t.Fatal(err)
	}
	if r := q.Run("reconcile", "git.merge"); r.Exit == 0 || !strings.Contains(r.Stdout+r.Stderr, "has no outcome yet") {
		t.Fatalf("%+v", r)
	}
	q.Must("recover")
	q.accountedFor()
}

func TestTheGatewaySignsItsCommits(t *testing.T) {
	t.Parallel()
	keygen := testenv.Program(t, "ssh-keygen")
	for name, args := range map[string][]string{"exact": nil, "queue": {"--queue"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			repo := clitest.NewRepo(t)
			q := &queue{clitest.Init(t, append(args, "--approver", "alice", "--repo", repo.Dir)...), repo, t}
			config, _, _ := strings.Cut(q.Read("home/config.yaml"), "targets:")
			q.Write("home/config.yaml", fmt.Sprintf("%stargets: {git: [{repo: %q, signing_key: {file: sign}, committer: Merges <merges@example.com>}]}\n", config, repo.Dir))
			q.Write("home/sign", "not a key\n")
			q.Fails(2, attest.BadInput, repo.Merge("feature")...)
			if err := os.Remove(q.Path("home/sign")); err != nil {
				t.Fatal(err)
			}
			testenv.Must(exec.Command(keygen, "-q", "-t", "ed25519", "-N", "", "-f", q.Path("home/sign")).Output())
			q.Must("run", q.approved("feature"))
			allowed := q.Write("allowed", "merges@example.com "+q.Read("home/sign.pub"))
			if got := repo.Git("-c", "gpg.ssh.allowedSignersFile="+allowed, "log", "-1", "--format=%G? %ce", "main"); got != "G merges@example.com" {
				t.Errorf("git says %q", got)
			}
			q.accountedFor()
		})
	}
}
