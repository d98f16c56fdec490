package forge

import (
	"context"
	"fmt"
	"strings"

	gh "github.com/google/go-github/v93/github"

	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/targets"
	"github.com/countersign/countersign/internal/targets/git"
	"github.com/countersign/countersign/probe"
)

// GitHub is the [targets.Section] for pull requests on GitHub.
type GitHub []Repo

// Kind implements [targets.Section].
func (GitHub) Kind() targets.Kind {
	return kind("github.pr.merge", func(s *spec, tool *format.Tool) error {
		if !s.rewrites() {
			tool.Expect["state"] = format.Expectation{Literal: merged}
		}
		return nil
	})
}

// Open implements [targets.Section].
func (repos GitHub) Open(f targets.Folders) (targets.Driver, error) {
	return newDriver(github{}, repos, f)
}

const (
	publicGitHub = "https://github.com"
	actionsApp   = 15368 // the id of GitHub Actions there
)

type github struct{}

func (github) section() string { return "github" }

// locate also takes OWNER/NAME, for a repository on github.com.
func (github) locate(repo string) (address, api string, err error) {
	if !strings.Contains(repo, ":") {
		repo = publicGitHub + "/" + repo
	}
	if address, err = normalize(repo); err != nil {
		return "", "", err
	}
	switch site, _, _ := split(address); {
	case strings.Count(site, "/") != 2:
		return "", "", notARepo(repo)
	case site == publicGitHub:
		return address, "https://api.github.com", nil
	case strings.HasSuffix(site, ".ghe.com"): // Enterprise Cloud with data residency
		return address, strings.Replace(site, "://", "://api.", 1), nil
	default:
		return address, site + "/api/v3", nil
	}
}

func (github) pull(ctx context.Context, a *api, number int) (*pull, error) {
	pr, _, err := get(ctx, a, fmt.Sprint("pull request ", number), func() (*gh.PullRequest, *gh.Response, error) {
		return a.PullRequests.Get(ctx, a.owner, a.name, number)
	})
	if err != nil {
		return nil, err
	}
	base, head := pr.GetBase(), pr.GetHead()
	from := head.GetRepo().GetFullName()
	owner, _, _ := strings.Cut(head.GetLabel(), ":")
	return &pull{
		number: number, state: stateOf(pr.GetMerged(), pr.GetState()),
		base: base.GetRef(), head: head.GetRef(), headCommit: head.GetSHA(),
		owner: owner, fork: from == "" || from != base.GetRepo().GetFullName(),
		draft: pr.GetDraft(), stacked: pr.Stack != nil,
		undecided: pr.Mergeable == nil, conflicts: pr.Mergeable != nil && !*pr.Mergeable,
	}, nil
}

func (g github) runs(ctx context.Context, a *api, s *spec, commit string) (runs []run, err error) {
	if len(s.Checks) > 0 {
		if runs, err = g.checkRuns(ctx, a, commit); err != nil {
			return nil, err
		}
	}
	if len(s.Statuses) == 0 {
		return runs, nil
	}
	statuses, err := g.statuses(ctx, a, commit)
	return append(runs, statuses...), err
}

// checkRuns asks for all of them, since GitHub's "latest" is within one suite,
// and goes by when a run ended.
func (github) checkRuns(ctx context.Context, a *api, commit string) (runs []run, _ error) {
	all, err := pages(ctx, a, "check runs", func(page gh.ListOptions) (*gh.ListCheckRunsResults, *gh.Response, error) {
		return a.Checks.ListCheckRunsForRef(ctx, a.owner, a.name, commit, &gh.ListCheckRunsOptions{Filter: new("all"), ListOptions: page})
	})
	for _, page := range all {
		for _, r := range page.CheckRuns {
			c, state := check{r.GetName(), r.GetApp().GetID()}, r.GetStatus()
			if state == "completed" {
				state = r.GetConclusion()
			}
			// A run of no app would pass for a status.
			if r.GetHeadSHA() == commit && c.App != 0 {
				runs = append(runs, run{check: c, id: r.GetID(), started: r.GetStartedAt().Time, state: state})
			}
		}
	}
	return runs, err
}

func (github) statuses(ctx context.Context, a *api, commit string) (runs []run, _ error) {
	all, err := pages(ctx, a, "statuses", func(page gh.ListOptions) (*gh.CombinedStatus, *gh.Response, error) {
		return a.Repositories.GetCombinedStatus(ctx, a.owner, a.name, commit, &page)
	})
	for _, page := range all {
		for _, s := range page.Statuses {
			runs = append(runs, run{check: check{Name: s.GetContext()}, id: s.GetID(), state: s.GetState()})
		}
	}
	return runs, err
}

// conclude closes a pull request that was rewritten, since GitHub has no call
// that marks one as merged. It sees for itself when the base holds the head.
func (github) conclude(ctx context.Context, a *api, s *spec, number int, landed git.Merge) (string, error) {
	if !s.rewrites() {
		return "", nil
	}
	return a.closePull(ctx, number, landed)
}

// observe waits, since GitHub marks a pull request as merged a moment after the push.
func (g github) observe(ctx context.Context, a *api, s *spec, number int, reading *probe.Reading) error {
	if s.rewrites() {
		return nil
	}
	pushed := len(reading.Fields) > 0
	p, err := await(ctx, g, a, number, func(p *pull) bool { return !pushed || p.state == merged })
	if err != nil {
		return err
	}
	reading.Fields["state"] = p.state
	reading.Raw = fmt.Appendf(reading.Raw, "%s\tpull/%d\n", p.state, number)
	return nil
}
