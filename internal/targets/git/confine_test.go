package git

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/countersign/countersign/gateway"
	"github.com/countersign/countersign/internal/targets/launch"
	"github.com/countersign/countersign/internal/testkit/targettest"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

func TestAHookCannotReadTheHome(t *testing.T) {
	if !launch.CanConfine() {
		t.Skip("this system has no Landlock")
	}
	for _, unconfined := range []bool{false, true} {
		home, repo := t.TempDir(), targettest.NewRepo(t).Bare()
		key := targettest.WriteFile(t, filepath.Join(home, "keys", "gateway.key"), "CANARY")
		// The repository is in the home too, and stays open.
		if err := os.Rename(repo.Dir, filepath.Join(home, "app.git")); err != nil {
			t.Fatal(err)
		}
		repo.Dir = filepath.Join(home, "app.git")
		hook(t, repo, "pre-receive", "cat '"+key+"' >seen; exit 0")
		d := testenv.Must(New([]Remote{{Repo: "app.git", Unconfined: unconfined}}, home, filepath.Join(home, "cache")))
		a := targettest.MustPropose(t, d, Tool(), merge(repo.Dir, "main", "feature"))
		a.Send(a.Prepare(), gateway.Acknowledged)
		if seen := string(testenv.ReadFile(t, repo.Dir, "seen")); (seen == "CANARY") != unconfined || !a.Confirmed() {
			t.Errorf("with unconfined %v, the hook read %q", unconfined, seen)
		}
	}
}

func TestAHomeInTheWorkTree(t *testing.T) {
	repo := targettest.NewRepo(t)
	repo.Commit("main", "old/file", "old\n")
	repo.Git("switch", "--quiet", "--create", "tidy")
	repo.Git("mv", "old", "new")
	repo.Git("commit", "--quiet", "-m", "Move a folder")
	repo.Git("switch", "--quiet", "main")
	home := filepath.Join(repo.Dir, ".countersign")
	d := testenv.Must(New([]Remote{{Repo: repo.Dir}}, home, filepath.Join(home, "cache")))
	a := targettest.MustPropose(t, d, Tool(), merge(repo.Dir, "main", "tidy"))
	a.Send(a.Prepare(), gateway.Acknowledged)
	if status := repo.Git("status", "--porcelain", "--untracked-files=no"); status != "" || string(testenv.ReadFile(t, repo.Dir, "new/file")) != "old\n" {
		t.Errorf("the work tree is out of step: %q", status)
	}
}

func TestTheWorkspaceFollowsNoLinkOut(t *testing.T) {
	config := targettest.WriteFile(t, filepath.Join(t.TempDir(), "config.yaml"), "kept")
	w := &workspace{dir: t.TempDir()}
	if err := os.Symlink(config, filepath.Join(w.dir, "packed-refs")); err != nil {
		t.Skip(err)
	}
	if err := w.write("packed-refs", "lost"); err == nil {
		t.Error("a link that a hook left was written through")
	}
}
