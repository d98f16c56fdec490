package targets

import "context"

// A Checker is a driver that can try what it was given, with no effect on any target.
type Checker interface {
	Check(ctx context.Context) []Finding
}

// A Finding is what a check showed of one thing that config.yaml lists.
type Finding struct {
	Name  string
	Claim string // what is true of it if Err is nil, such as "can be read"
	Err   error
}

// A Reconciler is a driver whose targets keep a list of their own changes, so
// that a probe can find those that went around the gateway. Its words are those
// of [format.History], and the ids of changes mean nothing to its callers.
type Reconciler interface {
	// Repos returns the repositories that the driver may reach.
	Repos() []string
	// DefaultBranch returns the branch that is listed unasked, or "".
	DefaultBranch(ctx context.Context, repo string) (string, error)
	// History lists a branch from a change on, which is empty for a first look.
	// It also looks for the changes that landed after that one.
	History(ctx context.Context, repo, branch, since string, landed ...string) (*History, error)
}

// A History is what has come onto a branch since a change.
type History struct {
	Tip     string   // empty if there is no such branch
	Commits []string // oldest first
	Missing []string // of the changes that were asked after, those that it does not hold
}
