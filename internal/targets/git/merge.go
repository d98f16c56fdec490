package git

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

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
)

// A Merge is the arguments of the tool. An actor names the first three.
type Merge struct {
	Repo        string `json:"repo"`
	Base        string `json:"base"`
	Head        string `json:"head"`
	BaseCommit  string `json:"base_commit"`
	HeadCommit  string `json:"head_commit"`
	Tree        string `json:"tree"`
	MergeCommit string `json:"merge_commit"`
	Diff        string `json:"diff"`
}

// A Source says where the head is, and what the merge commit is to say.
type Source struct {
	Ref   string
	Title string
	Nonce string
}

// Build makes the merge that want describes, from the remote as it is now, and
// refuses if a member that want sets comes out otherwise. It only reads.
func (d *Driver) Build(ctx context.Context, want Merge, from Source) (*Push, error) {
	ref, err := BranchRef(want.Base)
	if err != nil {
		return nil, err
	}
	if !format.IsName(from.Nonce) {
		return nil, attest.BadInput.Errorf("the action's nonce cannot go in a commit message")
	}
	w, err := d.open(want.Repo)
	if err != nil {
		return nil, err
	}
	p := &Push{workspace: w, ref: ref, Merge: Merge{Repo: want.Repo, Base: want.Base, Head: want.Head}}
	if err := p.build(ctx, want, from); err != nil {
		w.Close()
		return nil, err
	}
	return p, nil
}

func (p *Push) build(ctx context.Context, want Merge, from Source) error {
	tips, err := p.fetch(ctx, p.ref, from.Ref)
	if err != nil {
		return err
	}
	p.BaseCommit, p.HeadCommit = tips[0], tips[1]
	merged, err := p.contains(ctx, p.BaseCommit, p.HeadCommit)
	switch {
	case err != nil:
		return err
	case differs(want.HeadCommit, p.HeadCommit):
		return moved(HeadMoved, p.Head, want.HeadCommit, p.HeadCommit)
	case merged:
		return AlreadyMerged.Errorf("%s is already merged into %s: there is nothing to do", p.Head, p.Base)
	case differs(want.BaseCommit, p.BaseCommit):
		return moved(BaseMoved, p.Base, want.BaseCommit, p.BaseCommit)
	}
	if p.Tree, err = p.mergeTrees(ctx); err != nil {
		return err
	}
	if p.MergeCommit, err = p.commit(ctx, from); err != nil {
		return p.broken(err)
	}
	if p.change, err = p.describe(ctx, p.BaseCommit, p.HeadCommit, p.Tree); err != nil {
		return err
	}
	p.Diff = p.change.String()
	if err := same("tree", want.Tree, p.Tree); err != nil {
		return err
	}
	if err := same("merge commit", want.MergeCommit, p.MergeCommit); err != nil {
		return err
	}
	if want.Diff == "" {
		return nil
	}
	return p.checkDiff(want.Diff)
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
		return attest.ArgumentsMismatch.Errorf("the action's %s is not what this merge gives: propose it again, with the version of git that the gateway runs", what)
	}
	return nil
}

func (p *Push) mergeTrees(ctx context.Context) (string, error) {
	out, err := p.git(ctx, "merge-tree", "--write-tree", "--name-only", "--no-messages", p.BaseCommit, p.HeadCommit)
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

// commit writes the merge commit. It takes its date from the later parent, so
// that the actor and the gateway make the same bytes.
func (p *Push) commit(ctx context.Context, from Source) (string, error) {
	dates, err := p.git(ctx, "rev-list", "--no-walk", "--no-commit-header", "--format=%ct", p.BaseCommit, p.HeadCommit)
	if err != nil {
		return "", err
	}
	var latest uint64
	for date := range strings.FieldsSeq(dates) {
		if seconds, err := strconv.ParseUint(date, 10, 33); err == nil {
			latest = max(latest, seconds)
		}
	}
	who := fmt.Sprintf("Countersign <gateway@countersign.invalid> %d +0000", latest+1)
	cmd := p.command(ctx, "hash-object", "-t", "commit", "-w", "--stdin")
	cmd.Stdin = strings.NewReader(fmt.Sprintf(
		"tree %s\nparent %s\nparent %s\nauthor %s\ncommitter %[4]s\n\n%s\n\nCountersign-Nonce: %s\n",
		p.Tree, p.BaseCommit, p.HeadCommit, who, from.Title, from.Nonce))
	return p.output(cmd)
}
