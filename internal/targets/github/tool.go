// Package github merges a pull request whose required checks have passed.
//
// GitHub's merge call cannot bind the base commit, so it is never used. The API
// is only read, and the write is package git's compare-and-swap push.
package github

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/targets"
	"github.com/countersign/countersign/internal/targets/git"
)

// Kind names this kind of target in a policy.
const Kind = "github.pr.merge"

// Why a pull request cannot be merged, besides package git's reasons.
const (
	PullClosed    attest.Reason = "pull_closed"
	PullDraft     attest.Reason = "pull_draft"
	PullStacked   attest.Reason = "pull_stacked"
	PullFromFork  attest.Reason = "pull_from_fork"
	ChecksPending attest.Reason = "checks_pending"
	ChecksFailed  attest.Reason = "checks_failed"
)

// actionsApp is the id of GitHub Actions on github.com.
const actionsApp = 15368

// A spec is what a policy requires of a pull request.
type spec struct {
	Checks   []check  `json:"checks"`
	Statuses []string `json:"statuses"`
	Forks    bool     `json:"forks"`
}

// A check is a required check run. Any app can use any name, so both must fit.
type check struct {
	Name string `json:"name"`
	App  int64  `json:"app"`
}

func (c check) String() string { return fmt.Sprintf("check %q of app %d", c.Name, c.App) }

func parse(data []byte) (*spec, error) {
	var s spec
	if err := targets.Decode("the target (each of its checks is {name: NAME, app: ID})", data, &s); err != nil {
		return nil, err
	}
	for i := range s.Checks {
		s.Checks[i].App = cmp.Or(s.Checks[i].App, actionsApp)
	}
	if slices.Contains(s.Statuses, "") || slices.ContainsFunc(s.Checks, func(c check) bool { return c.Name == "" }) {
		return nil, attest.BadInput.Errorf("each of the target's checks and statuses needs a name")
	}
	return &s, nil
}

// required words the checks for the field that approvers and assessors read.
func (s *spec) required() string {
	var names []string
	for _, c := range s.Checks {
		names = append(names, c.String())
	}
	for _, name := range s.Statuses {
		names = append(names, fmt.Sprintf("status %q", name))
	}
	return cmp.Or(strings.Join(names, ", "), "none")
}

// Define checks a declaration, and returns what a policy need not say.
func Define(spec []byte) (format.Tool, error) {
	tool := git.Tool()
	tool.Fields["pull"] = format.Field{From: "/pull"}
	tool.Fields["checks"] = format.Field{From: "/checks"}
	tool.Expect["state"] = format.Expectation{Literal: "merged"}
	_, err := parse(spec)
	return tool, err
}

// Repos are the [targets.Section] for pull requests.
type Repos []Repo

// Kind implements [targets.Section].
func (Repos) Kind() targets.Kind {
	return targets.Kind{
		Name:           Kind,
		Define:         Define,
		AlwaysObserved: true,
		Planned:        append(git.Remotes{}.Kind().Planned, "base", "head", "checks"),
	}
}

// Open implements [targets.Section].
func (r Repos) Open(f targets.Folders) (targets.Driver, error) { return New(r, f.Home, f.Cache) }
