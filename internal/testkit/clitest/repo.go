package clitest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// A Repo is a real git repository with a work tree, on the branch main.
type Repo struct {
	Dir string
	t   testing.TB
}

// NewRepo returns a repository in which the branch feature is ahead of main.
func NewRepo(t testing.TB) *Repo {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	r := &Repo{dir, t}
	r.Git("init", "--initial-branch=main")
	r.Commit("README", "hello\n")
	r.Branch("feature", "feature.txt", "a feature\n")
	return r
}

// Git runs git in the repository, and returns its trimmed output.
func (r *Repo) Git(args ...string) string {
	r.t.Helper()
	cmd := exec.CommandContext(r.t.Context(), "git", append([]string{"-C", r.Dir, "-c", "user.name=Test", "-c", "user.email=test@example.com"}, args...)...)
	cmd.Env = append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1")
	out, err := cmd.CombinedOutput()
	if err != nil {
		r.t.Fatalf("git %q: %v\n%s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

// Commit commits a file to main.
func (r *Repo) Commit(file, content string) {
	r.t.Helper()
	if err := os.WriteFile(filepath.Join(r.Dir, file), []byte(content), 0o600); err != nil {
		r.t.Fatal(err)
	}
	r.Git("add", "--", file)
	r.Git("commit", "-m", "Write "+file)
}

// Branch makes a branch that is one commit ahead of main.
func (r *Repo) Branch(name, file, content string) {
	r.t.Helper()
	r.Git("switch", "-c", name)
	r.Commit(file, content)
	r.Git("switch", "main")
}

// Main returns the commit that main is at.
func (r *Repo) Main() string {
	r.t.Helper()
	return r.Git("rev-parse", "main")
}

// Merge returns the arguments that propose a branch's merge into main.
func (r *Repo) Merge(branch string) []string {
	return []string{"propose", "git.merge", "--arg", "repo=" + r.Dir, "--arg", "base=main", "--arg", "head=" + branch}
}
