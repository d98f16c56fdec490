package forge

import (
	"context"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/targets/git"
)

// The states of a pull request.
const (
	open   = "open"
	closed = "closed"
	merged = "merged"
)

// A pull is what a forge says of a pull request.
type pull struct {
	number                 int
	state                  string
	base, head, headCommit string
	owner                  string // of a fork's head
	draft, stacked         bool
	fork                   bool // also if the head's repository has been deleted
	undecided, conflicts   bool // by the forge's own trial merge
}

func stateOf(isMerged bool, state string) string {
	switch {
	case isMerged:
		return merged
	case state == open:
		return open
	}
	return closed
}

// await reads a pull request until it is settled, or a few seconds have passed.
func await(ctx context.Context, f forge, a *api, number int, settled func(*pull) bool) (*pull, error) {
	for try := 1; ; try++ {
		p, err := f.pull(ctx, a, number)
		if err != nil || settled(p) || try == tries {
			return p, err
		}
		if err := a.sleep(ctx, time.Second); err != nil {
			return nil, err
		}
	}
}

// decided reports whether there is no more to wait for. A queue leaves conflicts
// to git, since each merge that lands sends the forge back to its trial.
func (s *spec) decided(p *pull) bool { return !p.undecided || p.state != open || s.Queue }

func (s *spec) admits(p *pull) error {
	switch {
	case p.state == merged:
		return git.AlreadyMerged.Errorf("pull request %d is already merged", p.number)
	case p.state == closed:
		return PullClosed.Errorf("pull request %d is closed: reopen it first", p.number)
	case p.draft:
		return PullDraft.Errorf("pull request %d is a draft: mark it ready for review", p.number)
	case p.stacked:
		return PullStacked.Errorf("pull request %d is in a stack, and would bring others with it: take it out of the stack", p.number)
	case p.fork && !s.Forks:
		return PullFromFork.Errorf("pull request %d is from a fork, and the policy's target does not say forks: true", p.number)
	case !s.decided(p):
		return attest.Unavailable.Errorf("the forge has yet to work out whether pull request %d can be merged: try again shortly", p.number)
	case p.conflicts:
		return git.MergeConflict.Errorf("pull request %d conflicts with its base: resolve that, and propose again", p.number)
	}
	return nil
}

// fill completes a merge from the pull request, and refuses if want says
// otherwise. The base commit is left to git, since no forge keeps it up to date.
func (p *pull) fill(want *git.Merge) error {
	head := p.head
	if p.fork {
		// No branch has a colon, so a match on the repository's own cannot be met by a fork's.
		head = p.owner + ":" + head
	}
	if err := settle(&want.Base, p.base, attest.ArgumentsMismatch, "base branch"); err != nil {
		return err
	}
	if err := settle(&want.Head, head, attest.ArgumentsMismatch, "head branch"); err != nil {
		return err
	}
	return settle(&want.HeadCommit, p.headCommit, git.HeadMoved, "head commit")
}

func settle(want *string, got string, reason attest.Reason, what string) error {
	switch {
	case got == "":
		return attest.Unavailable.Errorf("the forge's reply lacks the pull request's %s", what)
	case *want != "" && *want != got:
		return reason.Errorf("the pull request's %s is now %.100q, not %.100q: propose the merge again", what, got, *want)
	}
	*want = got
	return nil
}
