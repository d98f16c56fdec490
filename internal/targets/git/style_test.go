package git

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/gateway"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/targets"
	"github.com/countersign/countersign/internal/testkit/targettest"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

func proposeIn(t *testing.T, repo *targettest.Repo, spec string) (*targettest.Action, error) {
	t.Helper()
	tool, err := targets.Kinds{Remotes{}.Kind()}.Define(Kind, format.Object(spec))
	if err != nil {
		return nil, err
	}
	return targettest.Propose(t, driver(t, Remote{Repo: repo.Dir}), tool, merge(repo.Dir, "main", "feature"))
}

func TestSquashAndRebaseKeepWhatPeopleWrote(t *testing.T) {
	t.Parallel()
	for method, want := range map[string]string{
		"squash": "Test: Change feature\n\n* Add more\n\nIt was missing.\n\nCo-authored-by: Bo <bo@example.com>\nCountersign-Nonce: N",
		"rebase": "Bo: Add more\n\nIt was missing.\n\nCountersign-Nonce: N\n\nTest: Change feature\n\nCountersign-Nonce: N",
	} {
		t.Run(method, func(t *testing.T) {
			t.Parallel()
			repo, spec := targettest.NewRepo(t, "--object-format=sha256"), `{"method":"`+method+`"}`
			repo.Commit("feature", "more.txt", "more\n")
			repo.Git("switch", "feature")
			repo.Git("commit", "--amend", "--author=Bo <bo@example.com>", "-m", "Add more\n\nIt was missing.")
			repo.Git("switch", "main")
			stale := testenv.Must(proposeIn(t, repo, spec))
			repo.Commit("main", "later.txt", "later\n")
			targettest.WantReason(t, stale.Refusal(), BaseMoved)

			base, a := repo.Tip("main"), testenv.Must(proposeIn(t, repo, spec))
			a.Send(a.Prepare(), gateway.Acknowledged)
			if got := strings.ReplaceAll(repo.Git("log", "--format=%an: %B", base+"..main"), a.Nonce, "N"); got != want {
				t.Errorf("the log is\n%s", got)
			}
			_, err := proposeIn(t, repo, spec)
			targettest.WantReason(t, err, AlreadyMerged)
			repo.Git("branch", "-D", "feature")
			repo.Git("gc", "--quiet", "--prune=now")
			if a.Driver = driver(t, Remote{Repo: repo.Dir}); !a.Confirmed() {
				t.Error("a probe that never saw the head does not confirm")
			}
			repo.Git("fsck", "--strict")
		})
	}
}

func TestTheProbeWorksOutTheChange(t *testing.T) {
	t.Parallel()
	repo := targettest.NewRepo(t)
	a := testenv.Must(proposeIn(t, repo, `{"queue":true,"method":"squash"}`))
	for content, want := range map[string]bool{"a  feature\n": false, "a feature\n": true} {
		repo.Git("reset", "--hard", a.Fields["base_commit"])
		repo.Commit("main", "feature.txt", content)
		repo.Git("commit", "--amend", "-m", "Change feature\n\n"+trailer+a.Nonce)
		if a.Confirmed() != want {
			t.Errorf("%q under the action's nonce: confirmed is %v", content, !want)
		}
	}
}

func TestAQueueRefuses(t *testing.T) {
	t.Parallel()
	repo := targettest.NewRepo(t)
	_, err := proposeIn(t, repo, `{"method":"octopus"}`)
	targettest.WantReason(t, err, attest.BadInput)

	a := testenv.Must(proposeIn(t, repo, `{"queue":true}`))
	d, committed := a.Driver.(*Driver), testenv.Must(decode(a.Arguments))
	from := testenv.Must(source(committed, a.Spec, a.Nonce))
	failed := errors.New("a check failed")
	if _, err := d.Ready(t.Context(), committed, from, func(context.Context, Merge) error { return failed }); !errors.Is(err, failed) {
		t.Errorf("with a failed check: %v", err)
	}
	planned := testenv.Must(d.Build(t.Context(), committed, from))
	defer planned.Close()
	a.Send(planned, gateway.NotSent)
	committed.Change = string(format.Sum(nil))
	_, err = d.Ready(t.Context(), committed, from, nil)
	targettest.WantReason(t, err, attest.ArgumentsMismatch)

	repo.Git("commit", "--amend", "-m", "Rewritten")
	targettest.WantReason(t, a.Refusal(), BaseMoved)
	repo.Git("switch", "feature")
	repo.Git("merge", "--no-edit", "main")
	repo.Git("switch", "main")
	targettest.WantReason(t, a.Refusal(), HeadMoved)
	_, err = proposeIn(t, repo, `{"method":"rebase"}`)
	targettest.WantReason(t, err, NotLinear)
}

func TestAChangeIsTheSameFurtherDownItsFile(t *testing.T) {
	t.Parallel()
	repo := targettest.NewRepo(t)
	repo.Commit("main", "list", "1\n2\n3\n4\n5\n6\n")
	repo.Git("branch", "--force", "feature")
	repo.Commit("feature", "list", "1\n2\n3\n4\n5\nsix\n")
	a := testenv.Must(proposeIn(t, repo, `{"queue":true}`))
	repo.Commit("main", "list", "0\n1\n2\n3\n4\n5\n6\n")
	a.Send(a.Prepare(), gateway.Acknowledged)
	if got := repo.Git("show", "main:list"); !a.Confirmed() || got != "0\n1\n2\n3\n4\n5\nsix" {
		t.Errorf("the list is %q", got)
	}
}
