package git

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/countersign/countersign/attest"
)

// local runs git in one of the user's own folders.
func (p *Push) local(ctx context.Context, dir string, args ...string) (string, error) {
	cmd := p.commandIn(ctx, dir, append([]string{"--no-optional-locks", "-c", "core.fsmonitor=false"}, args...)...)
	return p.output(cmd)
}

// workTrees returns the folders on this machine whose files a push would move.
func (p *Push) workTrees(ctx context.Context) (dirs []string, _ error) {
	if !isLocal(p.repo) {
		return nil, nil
	}
	repo := p.repo
	if _, err := os.Stat(repo); errors.Is(err, fs.ErrNotExist) {
		repo += ".git" // as git itself looks for it
	}
	out, err := p.local(ctx, repo, "worktree", "list", "--porcelain", "-z")
	if err != nil {
		return nil, attest.Unavailable.Errorf("cannot tell where %s is checked out: %v", p.Base, err)
	}
	var dir string
	for line := range strings.SplitSeq(out, "\x00") {
		switch {
		case strings.HasPrefix(line, "worktree "):
			dir = strings.TrimPrefix(line, "worktree ")
		case line == "branch "+p.ref:
			dirs = append(dirs, dir)
		case line == "detached" && p.busyIn(ctx, dir):
			return nil, WorkTreeDirty.Errorf("%s is being rebased or bisected in %s: finish that, and run again", p.Base, dir)
		}
	}
	return dirs, nil
}

// busyIn reports whether a detached work tree has left the branch for a rebase
// or a bisection. Git would move its files all the same.
func (p *Push) busyIn(ctx context.Context, dir string) bool {
	gitDir, err := p.local(ctx, dir, "rev-parse", "--absolute-git-dir")
	if err != nil {
		return false // nor can git move files there
	}
	for _, name := range []string{"rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START"} {
		data, _ := os.ReadFile(filepath.Join(gitDir, name)) // it is there only meanwhile
		if branch := strings.TrimSpace(string(data)); branch == p.ref || branch == p.Base {
			return true
		}
	}
	return false
}

// checkWorkTrees refuses a push to a branch that is checked out with changes,
// or with a file that the merge would replace and git does not hold.
func (p *Push) checkWorkTrees(ctx context.Context) error {
	dirs, err := p.workTrees(ctx)
	if err != nil || len(dirs) == 0 {
		return err
	}
	diff, err := p.git(ctx, "diff-tree", "-r", "-z", p.BaseCommit, p.Tree)
	if err != nil {
		return p.broken(err)
	}
	for _, dir := range dirs {
		changes, err := p.local(ctx, dir, "status", "--porcelain", "--untracked-files=no", "--ignore-submodules")
		if err != nil {
			return attest.Unavailable.Errorf("%s is checked out in %s, which cannot be read: %v (if it is gone, run `git worktree prune`)", p.Base, dir, err)
		}
		if changes != "" {
			return WorkTreeDirty.Errorf("%s is checked out in %s with uncommitted changes: stash them, and run again", p.Base, dir)
		}
		path, err := parseCheckout(diff).obstacle(dir)
		if err != nil {
			return attest.Unavailable.Errorf("%s is checked out in %s, which cannot be read: %v", p.Base, dir, err)
		}
		if path != "" {
			return WorkTreeDirty.Errorf("%s is checked out in %s, where the merge would destroy %.200q, which git does not track: move it away, and run again", p.Base, dir, path)
		}
	}
	return nil
}

// restoreWorkTrees undoes half a push. Git moves the files before the branch, so
// a race lost between the two leaves the merge staged.
func (p *Push) restoreWorkTrees(ctx context.Context, summary string) {
	if summary == staleLease || strings.Contains(summary, "Working directory") {
		return // git did not get as far as the files
	}
	dirs, _ := p.workTrees(ctx) // a merge that stays staged loses nothing
	for _, dir := range dirs {
		if _, err := p.local(ctx, dir, "diff-index", "--cached", "--quiet", p.Tree, "--"); err != nil {
			continue
		}
		diff, err := p.local(ctx, dir, "diff-tree", "-r", "-z", p.Tree, "HEAD", "--")
		if err != nil {
			continue
		}
		if path, err := parseCheckout(diff).obstacle(dir); err == nil && path == "" {
			_, _ = p.local(ctx, dir, "read-tree", "-u", "-m", p.Tree, "HEAD") // which overwrites no edit
		}
	}
}
