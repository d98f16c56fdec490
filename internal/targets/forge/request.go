package forge

import (
	"context"
	"fmt"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/targets/git"
)

// A request is one pull request, under one policy.
type request struct {
	forge  forge
	api    *api
	spec   *spec
	number int
}

// admit reads the pull request, refuses one that may not be merged, and
// otherwise returns the merge with its branches and its head commit.
func (r *request) admit(ctx context.Context, want git.Merge) (git.Merge, error) {
	p, err := await(ctx, r.forge, r.api, r.number, r.spec.decided)
	if err != nil {
		return want, err
	}
	if err := r.spec.admits(p); err != nil {
		return want, err
	}
	err = p.fill(&want)
	return want, err
}

// still refuses unless the pull request is as an action describes it.
func (r *request) still(ctx context.Context, committed git.Merge) error {
	now, err := r.admit(ctx, committed)
	if err == nil && now != committed {
		return attest.ArgumentsMismatch.Errorf("the action leaves out a branch or the head commit: make it with `countersign propose`")
	}
	return err
}

// passed returns nil if each required check of a commit has succeeded.
func (r *request) passed(ctx context.Context, commit string) error {
	runs, err := r.forge.runs(ctx, r.api, r.spec, commit)
	if err != nil {
		return err
	}
	return r.spec.passedBy(runs, commit)
}

// atTurn is the last look before the claim, since nothing holds a check still
// until the push. A merge in a queue may have waited, so all is read again.
func (r *request) atTurn(ctx context.Context, m git.Merge) error {
	if r.spec.Queue {
		if err := r.still(ctx, m); err != nil {
			return err
		}
	}
	return r.passed(ctx, m.HeadCommit)
}

func (r *request) source(m git.Merge, nonce string) git.Source {
	return git.Source{
		Ref:       fmt.Sprintf("refs/pull/%d/head", r.number), // the base repository has this for a fork's too
		Style:     r.spec.Style,
		Title:     fmt.Sprintf("Merge pull request #%d from %s", r.number, m.Head),
		Reference: fmt.Sprint("#", r.number),
		Nonce:     nonce,
	}
}
