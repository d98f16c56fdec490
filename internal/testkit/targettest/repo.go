// Package targettest gives tests real targets to write to.
package targettest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/countersign/countersign/internal/targets"
)

// A Repo is a git repository with a work tree.
type Repo struct {
	Dir string
	t   testing.TB
}

// NewRepo returns a repository with main checked out, and a branch named
// feature that has diverged from it and merges cleanly.
func NewRepo(t testing.TB, initFlags ...string) *Repo {
	t.Helper()
	r := &Repo{t.TempDir(), t}
	r.Git(append([]string{"init", "--quiet", "--initial-branch=main"}, initFlags...)...)
	r.Commit("main", "README", "one\n")
	r.Git("branch", "feature")
	r.Commit("feature", "feature.txt", "a feature\n")
	r.Commit("main", "main.txt", "meanwhile\n")
	return r
}

// Bare returns a bare copy. It takes no [Repo.Commit].
func (r *Repo) Bare() *Repo {
	r.t.Helper()
	bare := &Repo{filepath.Join(r.t.TempDir(), "repo.git"), r.t}
	r.Git("clone", "--quiet", "--bare", ".", bare.Dir)
	return bare
}

// Git runs git there, apart from the user's configuration, and returns its output.
func (r *Repo) Git(args ...string) string {
	r.t.Helper()
	cmd := exec.Command("git", append([]string{"-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "maintenance.auto=false"}, args...)...)
	cmd.Dir, cmd.Env = r.Dir, append(targets.Environment(), "GIT_CONFIG_NOSYSTEM=1")
	out, err := cmd.CombinedOutput()
	if err != nil {
		r.t.Fatalf("git %q: %v\n%s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

// Tip returns the commit that a revision names.
func (r *Repo) Tip(revision string) string {
	r.t.Helper()
	return r.Git("rev-parse", "--verify", revision)
}

// Commit adds a commit to a branch, given pairs of a file's name and content,
// and leaves main checked out.
func (r *Repo) Commit(branch string, files ...string) {
	r.t.Helper()
	if branch != "main" {
		r.Git("switch", "--quiet", branch)
		defer r.Git("switch", "--quiet", "main")
	}
	for i := 0; i < len(files); i += 2 {
		WriteFile(r.t, filepath.Join(r.Dir, files[i]), files[i+1])
	}
	r.Git("add", "--all")
	r.Git("commit", "--quiet", "--allow-empty", "--message=Change "+branch)
}

// WriteFile writes a file and its folders, and returns its path. A script is
// made executable.
func WriteFile(t testing.TB, path, content string) string {
	t.Helper()
	mode := os.FileMode(0o600)
	if strings.HasPrefix(content, "#!") {
		mode = 0o700
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), mode); err != nil {
		t.Fatal(err)
	}
	return path
}
