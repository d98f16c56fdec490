package github

import (
	"context"
	"fmt"
	"slices"
	"strings"

	gh "github.com/google/go-github/v93/github"

	"github.com/countersign/countersign/attest"
)

// A tally is what keeps a commit from passing.
type tally struct{ failed, pending []string }

// add takes every state reported under one name. Only success passes: a
// skipped check tested nothing, and an unknown state may mean anything.
func (t *tally) add(name string, states []string) {
	if len(states) == 0 {
		t.pending = append(t.pending, name+" is not reported")
	}
	for _, state := range states {
		if slices.Contains([]string{"pending", "queued", "in_progress", "waiting", "requested"}, state) {
			t.pending = append(t.pending, name+" is "+state)
		} else if state != "success" {
			t.failed = append(t.failed, fmt.Sprintf("%s is %.40q", name, state))
		}
	}
}

// passed returns nil if each required check and status of a commit succeeded.
func (a *api) passed(ctx context.Context, s *spec, commit string) error {
	var t tally
	if len(s.Checks) > 0 {
		runs, err := a.checkRuns(ctx, commit)
		if err != nil {
			return err
		}
		for _, c := range s.Checks {
			t.add(c.String(), runs[c])
		}
	}
	if len(s.Statuses) > 0 {
		statuses, err := a.statuses(ctx, commit)
		if err != nil {
			return err
		}
		for _, name := range s.Statuses {
			t.add(fmt.Sprintf("status %q", name), statuses[name])
		}
	}
	switch {
	case len(t.failed) > 0:
		return ChecksFailed.Errorf("on %.12s, %s", commit, strings.Join(t.failed, ", "))
	case len(t.pending) > 0:
		return &attest.Error{Reason: ChecksPending, Waiting: true, Message: fmt.Sprintf("on %.12s, %s", commit, strings.Join(t.pending, ", "))}
	}
	return nil
}

func (a *api) checkRuns(ctx context.Context, commit string) (map[check][]string, error) {
	all, err := pages(ctx, a, "check runs", func(page gh.ListOptions) (*gh.ListCheckRunsResults, *gh.Response, error) {
		return a.Checks.ListCheckRunsForRef(ctx, a.owner, a.name, commit, &gh.ListCheckRunsOptions{Filter: new("latest"), ListOptions: page})
	})
	states := map[check][]string{}
	for _, page := range all {
		for _, run := range page.CheckRuns {
			c, state := check{run.GetName(), run.GetApp().GetID()}, run.GetStatus()
			if state == "completed" {
				state = run.GetConclusion()
			}
			if run.GetHeadSHA() == commit {
				states[c] = append(states[c], state)
			}
		}
	}
	return states, err
}

func (a *api) statuses(ctx context.Context, commit string) (map[string][]string, error) {
	all, err := pages(ctx, a, "statuses", func(page gh.ListOptions) (*gh.CombinedStatus, *gh.Response, error) {
		return a.Repositories.GetCombinedStatus(ctx, a.owner, a.name, commit, &page)
	})
	states := map[string][]string{}
	for _, page := range all {
		for _, status := range page.Statuses {
			states[status.GetContext()] = append(states[status.GetContext()], status.GetState())
		}
	}
	return states, err
}
