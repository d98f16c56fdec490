// Package forge merges a pull request whose required checks have passed, on
// GitHub or Gitea.
//
// Neither forge's merge call can bind the base commit, so the write is package
// git's compare-and-swap push, and git is what shows that it landed.
package forge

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

// Why a pull request cannot be merged, besides package git's reasons.
const (
	PullClosed    attest.Reason = "pull_closed"
	PullDraft     attest.Reason = "pull_draft"
	PullStacked   attest.Reason = "pull_stacked"
	PullFromFork  attest.Reason = "pull_from_fork"
	ChecksPending attest.Reason = "checks_pending"
	ChecksFailed  attest.Reason = "checks_failed"
)

// A spec is what a policy requires of a pull request, and how it is to land.
type spec struct {
	git.Style
	Checks   []check  `json:"checks"`
	Statuses []string `json:"statuses"`
	Forks    bool     `json:"forks"`
}

// A check is a required check run. Any app can use any name, so both must fit.
// A commit status is a check of no app.
type check struct {
	Name string `json:"name"`
	App  int64  `json:"app"`
}

func (c check) String() string {
	if c.App == 0 {
		return fmt.Sprintf("status %q", c.Name)
	}
	return fmt.Sprintf("check %q of app %d", c.Name, c.App)
}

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

// rewrites reports whether the base gains copies of the head's commits, in
// which no forge recognises its pull request.
func (s *spec) rewrites() bool { return s.Method == git.Squash || s.Method == git.Rebase }

// all returns the required check runs, and then the required statuses.
func (s *spec) all() []check {
	all := slices.Clone(s.Checks)
	for _, name := range s.Statuses {
		all = append(all, check{Name: name})
	}
	return all
}

// required words the checks for the field that approvers and assessors read.
func (s *spec) required() string {
	var names []string
	for _, c := range s.all() {
		names = append(names, c.String())
	}
	return cmp.Or(strings.Join(names, ", "), "none")
}

// kind returns a forge's kind of target. Adapt fits the tool to that forge.
func kind(name string, adapt func(*spec, *format.Tool) error) targets.Kind {
	define := func(declaration []byte) (format.Tool, error) {
		s, err := parse(declaration)
		if err != nil {
			return format.Tool{}, err
		}
		tool, err := s.Tool()
		if err != nil {
			return format.Tool{}, err
		}
		tool.Fields["pull"] = format.Field{From: "/pull"}
		tool.Fields["checks"] = format.Field{From: "/checks"}
		err = adapt(s, &tool)
		return tool, err
	}
	return targets.Kind{
		Name:           name,
		Define:         define,
		AlwaysObserved: true,
		Planned:        append(git.Remotes{}.Kind().Planned, "base", "head", "checks"),
		Outdated:       git.Remotes{}.Kind().Outdated,
	}
}
