package git

import (
	"context"
	"strings"
)

// local runs git in one of the user's own folders.
func (p *Push) local(ctx context.Context, dir string, args ...string) (string, error) {
	cmd := p.command(ctx, append([]string{"--no-optional-locks", "-c", "core.fsmonitor=false"}, args...)...)
	cmd.Dir, cmd.Env = dir, p.environment()
	return p.output(cmd)
}

// workTree returns the folder on this machine where the branch is checked out, or "".
func (p *Push) workTree(ctx context.Context) string {
	if !isLocal(p.repo) {
		return ""
	}
	dir, _ := p.local(ctx, p.repo, "for-each-ref", "--format=%(worktreepath)", p.ref)
	return strings.TrimSuffix(dir, "/.git")
}

// checkWorkTree refuses, while that still spends nothing, a push that git would
// reject because the branch is checked out with changes.
func (p *Push) checkWorkTree(ctx context.Context) error {
	dir := p.workTree(ctx)
	if dir == "" {
		return nil
	}
	// If this fails, the push has the last word.
	if changes, _ := p.local(ctx, dir, "status", "--porcelain", "--untracked-files=no", "--ignore-submodules"); changes != "" {
		return WorkTreeDirty.Errorf("%s is checked out in %s with uncommitted changes: stash them, and run again", p.Base, dir)
	}
	return nil
}

// restoreWorkTree undoes half a push. Git moves the files before the branch, so
// a race lost between the two leaves the merge staged.
func (p *Push) restoreWorkTree(ctx context.Context, summary string) {
	dir := p.workTree(ctx)
	if dir == "" || summary == staleLease || strings.Contains(summary, "Working directory") {
		return // git did not get as far as the files
	}
	if _, err := p.local(ctx, dir, "diff-index", "--cached", "--quiet", p.Tree, "--"); err == nil {
		_, _ = p.local(ctx, dir, "read-tree", "-u", "-m", p.Tree, "HEAD") // which overwrites no edit
	}
}
