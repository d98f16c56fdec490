package github

import (
	"context"
	"strings"

	gh "github.com/google/go-github/v93/github"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/targets/git"
)

func state(pr *gh.PullRequest) string {
	switch {
	case pr.GetMerged():
		return "merged"
	case pr.GetState() == "open":
		return "open"
	}
	return "closed"
}

// fromFork is true too if the head's repository has been deleted.
func fromFork(pr *gh.PullRequest) bool {
	head := pr.GetHead().GetRepo().GetFullName()
	return head == "" || head != pr.GetBase().GetRepo().GetFullName()
}

// describe fills in a merge from a pull request that may be merged, and refuses
// if want says otherwise.
func (a *api) describe(ctx context.Context, s *spec, number int, want git.Merge) (git.Merge, error) {
	pr, err := a.pull(ctx, number, func(pr *gh.PullRequest) bool { return pr.Mergeable != nil || state(pr) != "open" })
	if err != nil {
		return want, err
	}
	if err := s.admits(pr, number); err != nil {
		return want, err
	}
	base, head := pr.GetBase().GetRef(), pr.GetHead().GetRef()
	ref, err := git.BranchRef(base)
	if err != nil {
		return want, err
	}
	if fromFork(pr) {
		// No branch has a colon, so a match on the repository's own cannot be met by a fork's.
		owner, _, _ := strings.Cut(pr.GetHead().GetLabel(), ":")
		head = owner + ":" + head
	}
	tip, err := a.tip(ctx, ref)
	if err != nil {
		return want, err
	}
	if err := settle(&want.Base, base, attest.ArgumentsMismatch, "base branch"); err != nil {
		return want, err
	}
	if err := settle(&want.Head, head, attest.ArgumentsMismatch, "head branch"); err != nil {
		return want, err
	}
	if err := settle(&want.HeadCommit, pr.GetHead().GetSHA(), git.HeadMoved, "head commit"); err != nil {
		return want, err
	}
	err = settle(&want.BaseCommit, tip, git.BaseMoved, "base commit")
	return want, err
}

func settle(want *string, got string, reason attest.Reason, what string) error {
	switch {
	case got == "":
		return attest.Unavailable.Errorf("GitHub's reply lacks the pull request's %s", what)
	case *want != "" && *want != got:
		return reason.Errorf("the pull request's %s is now %.100q, not %.100q: propose the merge again", what, got, *want)
	}
	*want = got
	return nil
}

func (s *spec) admits(pr *gh.PullRequest, number int) error {
	switch {
	case state(pr) == "merged":
		return git.AlreadyMerged.Errorf("pull request %d is already merged", number)
	case state(pr) == "closed":
		return PullClosed.Errorf("pull request %d is closed: reopen it first", number)
	case pr.GetDraft():
		return PullDraft.Errorf("pull request %d is a draft: mark it ready for review", number)
	case pr.Stack != nil:
		return PullStacked.Errorf("pull request %d is in a stack, and would bring others with it: take it out of the stack", number)
	case fromFork(pr) && !s.Forks:
		return PullFromFork.Errorf("pull request %d is from a fork, and the policy's target does not say forks: true", number)
	case pr.Mergeable == nil:
		return attest.Unavailable.Errorf("GitHub has yet to work out whether pull request %d can be merged: try again shortly", number)
	case !pr.GetMergeable():
		return git.MergeConflict.Errorf("pull request %d conflicts with its base: resolve that, and propose again", number)
	}
	return nil
}
