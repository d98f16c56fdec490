package git

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/gofrs/flock"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
)

// turnWait is how long one run waits for its turn. Its grant ages meanwhile.
const turnWait = 15 * time.Second

// takeTurn waits until no other merge that shares the cache is between reading
// this branch and closing its push. The turn only spares merges from losing to
// each other: the compare-and-swap is what keeps the branch safe. A process
// that dies gives up its turn.
func (p *Push) takeTurn(ctx context.Context) error {
	lock := flock.New(p.store + "." + format.Sum([]byte(p.ref)).Hex()[:32] + ".turn")
	waiting, cancel := context.WithTimeout(ctx, turnWait)
	defer cancel()
	_, err := lock.TryLockContext(waiting, 20*time.Millisecond)
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		return &attest.Error{Reason: Queued, Waiting: true, Message: fmt.Sprintf("other merges into %s are ahead of this one: run it again, or with --wait", p.Base)}
	}
	if err != nil {
		return attest.Unavailable.Errorf("cannot take a turn at %s: %v", p.Base, err)
	}
	p.turn = lock
	return nil
}

// moveOnto makes the commits that are pushed, on the branch's tip. It refuses
// unless they make the change that the action names.
func (p *Push) moveOnto(ctx context.Context, tip string, by *committer) (err error) {
	read := p.BaseCommit
	p.BaseCommit = tip
	if p.Tree, err = p.mergeTrees(ctx, tip, p.HeadCommit); err != nil {
		return err
	}
	commits, err := p.land(ctx, by)
	if err != nil {
		return err
	}
	change, err := p.changeOf(ctx, commits)
	if err != nil {
		return err
	}
	if change != p.Change {
		return ChangeDiffers.Errorf("%s has moved from %.12s to %.12s, where merging %s is no longer the change that was shown: propose the merge again, so that its approvers see it as it is now", p.Base, read, tip, p.Head)
	}
	p.MergeCommit = commits[len(commits)-1]
	return nil
}
