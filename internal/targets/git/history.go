package git

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/targets"
)

var _ targets.Reconciler = (*Driver)(nil)

// History implements [targets.Reconciler]. The commits are the first-parent line.
func (d *Driver) History(ctx context.Context, repo, branch, since string, merged ...string) (*targets.History, error) {
	asked := slices.DeleteFunc(slices.Clone(merged), func(id string) bool { return id == since })
	if since != "" {
		asked = slices.Insert(asked, 0, since)
	}
	if slices.ContainsFunc(asked, func(id string) bool { return !objectID.MatchString(id) }) {
		return nil, attest.BadInput.Errorf("%.200q are not the ids of commits", asked)
	}
	ref, err := BranchRef(branch)
	if err != nil {
		return nil, err
	}
	w, err := d.open(repo)
	if err != nil {
		return nil, err
	}
	defer w.Close()
	tips, err := w.fetch(ctx, ref)
	if attest.ReasonOf(err) == UnknownBranch {
		return &targets.History{Missing: asked}, nil
	} else if err != nil {
		return nil, err
	}
	h := &targets.History{Tip: tips[0]}
	for _, id := range asked {
		held, err := w.contains(ctx, h.Tip, id)
		if err != nil {
			return nil, err
		} else if !held {
			h.Missing = append(h.Missing, id)
		}
	}
	// Past a rewrite there is no line to follow, and the rewrite is the finding.
	if since == "" || slices.Contains(h.Missing, since) {
		return h, nil
	}
	out, err := w.git(ctx, "rev-list", "--first-parent", "--reverse", h.Tip, "^"+since, "--")
	if err != nil {
		return nil, w.broken(err)
	}
	h.Commits = strings.Fields(out)
	return h, nil
}

// Repos returns the repositories that the driver may reach.
func (d *Driver) Repos() []string { return slices.Sorted(maps.Keys(d.remotes)) }

// DefaultBranch returns the branch that a repository's HEAD names, or "".
func (d *Driver) DefaultBranch(ctx context.Context, repo string) (string, error) {
	w, err := d.open(repo)
	if err != nil {
		return "", err
	}
	defer w.Close()
	out, err := w.output(w.reading(ctx, []string{"ls-remote", "--symref"}, []string{"HEAD"}))
	if err != nil {
		return "", w.unreachable(err)
	}
	for line := range strings.SplitSeq(out, "\n") {
		if rest, ok := strings.CutPrefix(line, "ref: "+heads); ok && strings.HasSuffix(rest, "\tHEAD") {
			return strings.TrimSuffix(rest, "\tHEAD"), nil
		}
	}
	return "", nil
}
