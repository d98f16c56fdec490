package git

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/targets"
)

// Why a merge cannot be made.
const (
	MergeConflict attest.Reason = "merge_conflict"
	UnknownBranch attest.Reason = "unknown_branch"
	AlreadyMerged attest.Reason = "already_merged"
	BaseMoved     attest.Reason = "base_moved"
	HeadMoved     attest.Reason = "head_moved"
	WorkTreeDirty attest.Reason = "work_tree_dirty"
	ChangeDiffers attest.Reason = "change_differs"
	NotLinear     attest.Reason = "not_linear"
	Queued        attest.Reason = "queued"
)

// A Merge is the arguments of the tool. An actor names the first three.
type Merge struct {
	Repo       string `json:"repo"`
	Base       string `json:"base"`
	Head       string `json:"head"`
	BaseCommit string `json:"base_commit"`
	HeadCommit string `json:"head_commit"`
	Diff       string `json:"diff"`

	// In the default [Style], the action fixes the commit.
	Tree        string `json:"tree,omitempty"`
	MergeCommit string `json:"merge_commit,omitempty"`

	// In the others it fixes the change, and the nonce by which a probe finds that.
	Change string `json:"change,omitempty"`
	Nonce  string `json:"nonce,omitempty"`
}

// A Source says where the head is, and how it is to land.
type Source struct {
	Ref       string
	Style     Style
	Title     string // of a merge commit
	Reference string // such as "#42", for the subject of a squash
	Nonce     string // the action's
}

// Build plans the merge that want describes, from the remote as it is now, and
// refuses if a member that want sets comes out otherwise. It only reads.
func (d *Driver) Build(ctx context.Context, want Merge, from Source) (*Push, error) {
	return d.newPush(want, from, func(p *Push, by *committer) error { return p.build(ctx, want, by) })
}

// Ready makes the push for an action that has committed to a merge. In a queue
// it first waits for its turn at the branch, which lasts until Close. Last of
// all it calls check, if there is one: that is the moment at which to read
// whatever else must hold, such as a pull request's state and its checks.
func (d *Driver) Ready(ctx context.Context, committed Merge, from Source, check func(context.Context, Merge) error) (*Push, error) {
	return d.newPush(committed, from, func(p *Push, by *committer) error {
		if from.Style.Queue {
			if err := p.takeTurn(ctx); err != nil {
				return err
			}
		}
		if err := p.build(ctx, committed, by); err != nil {
			return err
		}
		if err := p.Is(committed); err != nil {
			return err
		}
		if !from.Style.fixesCommit() {
			if err := p.moveOnto(ctx, p.tip, by.at(time.Now().Unix())); err != nil {
				return err
			}
		}
		if err := p.checkWorkTrees(ctx); err != nil || check == nil {
			return err
		}
		return check(ctx, p.Merge)
	})
}

func (d *Driver) newPush(want Merge, from Source, fill func(*Push, *committer) error) (*Push, error) {
	ref, err := BranchRef(want.Base)
	if err != nil {
		return nil, err
	}
	if !format.IsName(from.Nonce) {
		return nil, attest.BadInput.Errorf("the action's nonce cannot go in a commit message")
	}
	if err := from.Style.check(); err != nil {
		return nil, err
	}
	by, err := d.remotes[want.Repo].committer(d.home)
	if err != nil {
		return nil, err
	}
	w, err := d.open(want.Repo)
	if err != nil {
		return nil, err
	}
	p := &Push{workspace: w, ref: ref, from: from, Merge: Merge{Repo: want.Repo, Base: want.Base, Head: want.Head}}
	if err := fill(p, by); err != nil {
		w.Close()
		return nil, err
	}
	return p, nil
}

// build makes the merge on the base that approvers read.
func (p *Push) build(ctx context.Context, want Merge, by *committer) (err error) {
	if err := p.readTips(ctx, want); err != nil {
		return err
	}
	if p.Tree, err = p.mergeTrees(ctx, p.BaseCommit, p.HeadCommit); err != nil {
		return err
	}
	if p.change, err = p.describe(ctx, p.BaseCommit, p.HeadCommit, p.Tree); err != nil {
		return err
	}
	p.Diff = p.change.String()
	if err := p.fix(ctx, by); err != nil {
		return err
	}
	for _, member := range [][3]string{
		{"tree", want.Tree, p.Tree}, {"merge commit", want.MergeCommit, p.MergeCommit}, {"change", want.Change, p.Change}, {"nonce", want.Nonce, p.Nonce},
	} {
		if err := same(member[0], member[1], member[2]); err != nil {
			return err
		}
	}
	if want.Diff == "" {
		return nil
	}
	return p.checkDiff(want.Diff)
}

// readTips fetches both branches, and refuses if either has moved as it may not.
func (p *Push) readTips(ctx context.Context, want Merge) error {
	tips, err := p.fetch(ctx, p.ref, p.from.Ref)
	if err != nil {
		return err
	}
	p.tip, p.BaseCommit, p.HeadCommit = tips[0], cmp.Or(want.BaseCommit, tips[0]), tips[1]
	merged, err := p.contains(ctx, p.tip, p.HeadCommit)
	switch {
	case err != nil:
		return err
	case differs(want.HeadCommit, p.HeadCommit):
		return moved(HeadMoved, p.Head, want.HeadCommit, p.HeadCommit)
	case merged:
		return AlreadyMerged.Errorf("%s is already merged into %s: there is nothing to do", p.Head, p.Base)
	case p.BaseCommit == p.tip:
		return nil
	case !p.from.Style.Queue || !objectID.MatchString(p.BaseCommit):
		return moved(BaseMoved, p.Base, p.BaseCommit, p.tip)
	}
	grown, err := p.contains(ctx, p.tip, p.BaseCommit)
	if err == nil && !grown {
		return BaseMoved.Errorf("%s has been rewritten, and no longer holds %.12s, on which the change was shown: propose the merge again", p.Base, p.BaseCommit)
	}
	return err
}

// fix sets what the action commits to: the commit, or else the change.
func (p *Push) fix(ctx context.Context, by *committer) error {
	commits, err := p.land(ctx, by)
	if err != nil {
		return err
	}
	if p.from.Style.fixesCommit() {
		p.MergeCommit = commits[0]
		return nil
	}
	p.Tree, p.Nonce = "", p.from.Nonce
	p.Change, err = p.changeOf(ctx, commits)
	return err
}

// checkDiff refuses a diff that is not the true one, or that hides content.
func (p *Push) checkDiff(diff string) error {
	switch {
	case !targets.ResultOnly(diff):
		return same("diff", diff, p.Diff)
	case !p.change.shownBy(diff):
		return attest.ArgumentsMismatch.Errorf("the action's diff does not show all that this merge brings: propose it again, with the version of countersign that the gateway runs")
	}
	return nil
}

func differs(want, got string) bool { return want != "" && want != got }

func moved(reason attest.Reason, branch, from, to string) error {
	return reason.Errorf("%s has moved from %.12q to %.12q: propose the merge again", branch, from, to)
}

func same(what, want, got string) error {
	if differs(want, got) {
		return attest.ArgumentsMismatch.Errorf("the action's %s is not what this merge gives: propose it again, with the version of git and the signing key that the gateway has", what)
	}
	return nil
}

func (p *Push) mergeTrees(ctx context.Context, ours, theirs string) (string, error) {
	out, err := p.git(ctx, "merge-tree", "--write-tree", "--name-only", "--no-messages", ours, theirs)
	tree, files, _ := strings.Cut(out, "\n")
	switch {
	case err == nil:
		return tree, nil
	case exited(err, 1) && objectID.MatchString(tree):
		files = cmp.Or(p.secrets.Quote(strings.ReplaceAll(files, "\n", ", ")), "a renamed folder")
		return "", MergeConflict.Errorf("%s conflicts with %s in %s: resolve that on %[1]s, and propose again", p.Head, p.Base, files)
	case strings.Contains(err.Error(), "unrelated histories"):
		return "", MergeConflict.Errorf("%s and %s have no commit in common", p.Head, p.Base)
	}
	return "", p.broken(err)
}
