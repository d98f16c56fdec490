package git

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/countersign/countersign/gateway"
	"github.com/countersign/countersign/internal/testkit/targettest"
)

const onlyCopy = "my only copy\n"

func ignoreAll(t *testing.T, repo *targettest.Repo) {
	targettest.WriteFile(t, filepath.Join(repo.Dir, ".git", "info", "exclude"), "*\n")
}

func wantKept(t *testing.T, path string) {
	t.Helper()
	if data, err := os.ReadFile(path); string(data) != onlyCopy {
		t.Errorf("%s holds %q, %v", path, data, err)
	}
}

func TestAMergeDestroysNoUntrackedFile(t *testing.T) {
	repo := targettest.NewRepo(t)
	repo.Commit("feature", ".env", "example\n", "conf/app.yaml", "example\n")
	ignoreAll(t, repo)
	a := propose(t, Remote{Repo: repo.Dir})
	w := a.Prepare()
	for mine, top := range map[string]string{".env": ".env", ".env/deep/key": ".env", "conf": "conf", "conf/app.yaml": "conf"} {
		path := targettest.WriteFile(t, filepath.Join(repo.Dir, mine), onlyCopy)
		targettest.WantReason(t, a.Refusal(), WorkTreeDirty)
		a.Send(w, gateway.NotSent)
		wantKept(t, path)
		if err := os.RemoveAll(filepath.Join(repo.Dir, top)); err != nil {
			t.Fatal(err)
		}
	}
	for link, to := range map[string]string{"conf": t.TempDir(), ".env": "nowhere"} {
		if err := os.Symlink(to, filepath.Join(repo.Dir, link)); err != nil {
			t.Skip(err)
		}
		targettest.WantReason(t, a.Refusal(), WorkTreeDirty)
		if err := os.Remove(filepath.Join(repo.Dir, link)); err != nil {
			t.Fatal(err)
		}
	}
	beside := targettest.WriteFile(t, filepath.Join(repo.Dir, "conf", "local.yaml"), onlyCopy)
	a.Send(w, gateway.Acknowledged)
	wantKept(t, beside)
}

func TestAFolderBecomesAFileOnlyIfAllInItIsTracked(t *testing.T) {
	repo := targettest.NewRepo(t)
	repo.Commit("main", "out/kept", "x\n")
	repo.Git("switch", "-C", "feature")
	repo.Git("rm", "-r", "out", "README")
	repo.Commit("feature", "out", "a file\n", "README/index", "a folder\n")
	ignoreAll(t, repo)
	a := propose(t, Remote{Repo: repo.Dir})
	mine := targettest.WriteFile(t, filepath.Join(repo.Dir, "out", "mine"), onlyCopy)
	targettest.WantReason(t, a.Refusal(), WorkTreeDirty)
	if err := os.Remove(mine); err != nil {
		t.Fatal(err)
	}
	a.Send(a.Prepare(), gateway.Acknowledged)
}

func TestEveryWorkTreeIsGuarded(t *testing.T) {
	repo := targettest.NewRepo(t)
	ignoreAll(t, repo)
	a, other := propose(t, Remote{Repo: repo.Dir}), filepath.Join(t.TempDir(), "other")
	repo.Git("worktree", "add", "--force", other, "main")
	targettest.WriteFile(t, filepath.Join(other, "feature.txt"), onlyCopy)
	targettest.WantReason(t, a.Refusal(), WorkTreeDirty)

	repo.Git("switch", "--detach")
	repo.Git("-C", other, "bisect", "start")
	repo.Git("-C", other, "checkout", "--detach")
	targettest.WantReason(t, a.Refusal(), WorkTreeDirty)
}

func TestAnEditThatStatusHidesIsKept(t *testing.T) {
	for _, flag := range []string{"--assume-unchanged", "--skip-worktree"} {
		repo := targettest.NewRepo(t)
		repo.Commit("feature", "README", "two\n")
		repo.Git("update-index", flag, "README")
		mine := targettest.WriteFile(t, filepath.Join(repo.Dir, "README"), onlyCopy)
		a := propose(t, Remote{Repo: repo.Dir})
		a.Send(a.Prepare(), gateway.Rejected)
		wantKept(t, mine)
	}
}
