package forge

import (
	"context"

	"github.com/countersign/countersign/internal/targets/git"
	"github.com/countersign/countersign/probe"
)

// A forge is all that differs between GitHub and Gitea. It keeps no state.
type forge interface {
	// section returns its key under targets in config.yaml.
	section() string
	// locate returns the one spelling of a repository's address, and where its API usually is.
	locate(repo string) (address, api string, err error)
	// pull reads a pull request.
	pull(ctx context.Context, a *api, number int) (*pull, error)
	// runs returns what has been reported on a commit, of the sorts that s requires.
	runs(ctx context.Context, a *api, s *spec, commit string) ([]run, error)
	// conclude has an open pull request show that it has landed, and says what it did.
	conclude(ctx context.Context, a *api, s *spec, number int, landed git.Merge) (string, error)
	// observe adds to what a probe has read from git.
	observe(ctx context.Context, a *api, s *spec, number int, reading *probe.Reading) error
}
