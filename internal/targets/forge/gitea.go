package forge

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	gh "github.com/google/go-github/v93/github"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/targets"
	"github.com/countersign/countersign/internal/targets/git"
	"github.com/countersign/countersign/probe"
)

// Gitea is the [targets.Section] for pull requests on Gitea.
type Gitea []Repo

// Kind implements [targets.Section].
func (Gitea) Kind() targets.Kind {
	return kind("gitea.pr.merge", func(s *spec, _ *format.Tool) error {
		if len(s.Checks) > 0 {
			return attest.BadInput.Errorf("Gitea has no check runs: list the names under statuses")
		}
		return nil
	})
}

// Open implements [targets.Section].
func (repos Gitea) Open(f targets.Folders) (targets.Driver, error) {
	if slices.ContainsFunc(repos, func(r Repo) bool { return !r.App.IsZero() }) {
		return nil, attest.BadInput.Errorf("Gitea has no apps: give its repository a token")
	}
	return newDriver(gitea{}, repos, f)
}

type gitea struct{}

func (gitea) section() string { return "gitea" }

func (gitea) locate(repo string) (address, api string, err error) {
	if address, err = normalize(repo); err != nil {
		return "", "", err
	}
	site, _, _ := split(address)
	return address, site + "/api/v1", nil
}

func getJSON[T any](ctx context.Context, a *api, what, path string) (*T, error) {
	value, _, err := get(ctx, a, what, func() (value *T, resp *gh.Response, err error) {
		resp, err = a.call(ctx, http.MethodGet, path, nil, &value)
		return value, resp, err
	})
	return value, err
}

// pull leaves conflicts to git. Gitea's mergeable is also false while it is
// working that out, as it is after each push to the base.
func (gitea) pull(ctx context.Context, a *api, number int) (*pull, error) {
	type branch struct {
		Ref, SHA string
		Repo     struct {
			ID    int64
			Owner struct{ Login string }
		}
	}
	pr, err := getJSON[struct {
		State         string
		Draft, Merged bool
		Base, Head    branch
		User          struct{ Login string }
	}](ctx, a, fmt.Sprint("pull request ", number), fmt.Sprint("pulls/", number))
	if err != nil {
		return nil, err
	}
	p := &pull{
		number: number, state: stateOf(pr.Merged, pr.State), draft: pr.Draft,
		base: pr.Base.Ref, head: pr.Head.Ref, headCommit: pr.Head.SHA,
		owner: pr.Head.Repo.Owner.Login, fork: pr.Head.Repo.ID == 0 || pr.Head.Repo.ID != pr.Base.Repo.ID,
	}
	// Anyone who can read a repository can open a pull request that has no branch, by a push to refs/for.
	if strings.HasPrefix(p.head, "refs/pull/") {
		p.owner, p.fork = pr.User.Login, true
	}
	return p, nil
}

// runs reads until a page is empty, since the server chooses how long one is.
func (gitea) runs(ctx context.Context, a *api, s *spec, commit string) (runs []run, _ error) {
	if len(s.Statuses) == 0 {
		return nil, nil
	}
	for number := 1; number <= maxPages; number++ {
		page, err := getJSON[struct {
			SHA      string
			Statuses []struct {
				ID              int64
				Context, Status string
			}
		}](ctx, a, "statuses", fmt.Sprintf("commits/%s/status?limit=50&page=%d", commit, number))
		switch {
		case err != nil:
			return nil, err
		case len(page.Statuses) == 0:
			return runs, nil
		case page.SHA != commit: // Gitea takes the id for a branch's name if there is such a branch
			return nil, attest.Unavailable.Errorf("Gitea gave the statuses of %.12q for those of %.12s", page.SHA, commit)
		}
		for _, status := range page.Statuses {
			runs = append(runs, run{check: check{Name: status.Context}, id: status.ID, state: status.Status})
		}
	}
	return nil, tooManyPages("statuses")
}

// conclude marks the pull request as merged by hand, since a push leaves it open.
func (g gitea) conclude(ctx context.Context, a *api, s *spec, number int, landed git.Merge) (string, error) {
	mark := map[string]string{"Do": "manually-merged", "MergeCommitID": landed.MergeCommit}
	_, refusal := a.call(ctx, http.MethodPost, fmt.Sprintf("pulls/%d/merge", number), mark, nil)
	if refusal == nil {
		return "is marked as merged", nil
	}
	if s.rewrites() {
		return a.closePull(ctx, number, landed)
	}
	// Gitea may have found the merge for itself meanwhile.
	if p, err := g.pull(ctx, a, number); err == nil && p.state == merged {
		return "is merged", nil
	}
	return "", fmt.Errorf("%w (the repository's settings must allow manual merges)", refusal)
}

// observe adds nothing. Anyone who can merge can mark a pull request as merged
// by any commit of its base, so Gitea's word on that proves nothing.
func (gitea) observe(context.Context, *api, *spec, int, *probe.Reading) error { return nil }
