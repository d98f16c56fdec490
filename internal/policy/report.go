package policy

import (
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/text/english"
)

// GPP is the draft of the Gated Permissions Process that policies follow.
const GPP = "0.19"

// GPP's profiles. Only records can show the last, so no policy supports it.
const (
	Modeled   = "modeled"
	Enforced  = "enforced"
	evidenced = "evidenced"
)

// A Report is the result of checking a policy.
type Report struct {
	Version   int       `json:"version"` // of this format
	Passed    bool      `json:"passed"`
	Digest    format.ID `json:"digest"`
	Commit    string    `json:"commit,omitempty"`  // none outside a git repository
	Modified  bool      `json:"modified,omitzero"` // the commit does not hold these files as they are
	GPP       string    `json:"gpp"`
	Profile   string    `json:"profile"` // the highest that the checks show, or "none"
	Limit     string    `json:"limit"`   // why it is no higher
	Bindings  int       `json:"bindings"`
	Workloads int       `json:"workloads,omitzero"`
	Findings  Findings  `json:"findings"`
}

// Report returns every finding, with what was checked and what that shows. For
// C-6, live holds the names of the tools that each connector's server offers;
// without it, C-6 is reported as not run.
func (p *Policy) Report(ctx context.Context, live map[string][]string) *Report {
	c := p.build(live)
	r := &Report{Version: 1, Passed: c.Err() == nil, Digest: p.Digest, GPP: GPP, Bindings: len(c.units), Workloads: len(c.rules), Findings: c.Findings}
	r.Profile, r.Limit = c.supports()
	r.Commit, r.Modified = p.commit(ctx)
	return r
}

// supports returns the highest GPP profile that the policy can show, and why
// it cannot show the next.
func (c *compiler) supports() (profile, limit string) {
	var unenforced []string
	for _, u := range c.units {
		if u.Enforcement != format.Enforced {
			unenforced = append(unenforced, u.Name+" is "+u.Enforcement)
		}
	}
	switch {
	case c.Err() != nil:
		return "none", "checks fail"
	case c.bareStages() != nil:
		return "none", "there is no binding for " + join(c.bareStages())
	case len(c.Connectors) > 0 && slices.ContainsFunc(c.Findings, func(f Finding) bool { return f.Level == NotRun }):
		return "none", "C-6 was not run for every connector"
	case len(c.untagged()) > 0:
		return "none", "no tags are stated for " + join(c.untagged()) + " (`tags: []` says that there are none)"
	case unenforced != nil:
		return Modeled, join(unenforced)
	}
	return Enforced, "only measures from real records can show " + evidenced
}

// bareStages lists the stages that have no binding. One where work only ends
// needs none.
func (c *compiler) bareStages() (bare []string) {
	c.eachStage(func(s *shape, st *stage, units []*unit) {
		bound := slices.ContainsFunc(units, func(u *unit) bool { return u.declared != nil })
		end := len(units) == 0 && st.Capabilities == nil && st != s.Stages[0]
		unused := s.node == nil && len(c.Shapes) > 0
		if !bound && !end && !unused {
			bare = append(bare, s.name()+"/"+st.ID)
		}
	})
	return bare
}

// commit returns the commit that is checked out where the policy lies, if any.
func (p *Policy) commit(ctx context.Context) (commit string, modified bool) {
	if len(p.files) == 0 {
		return "", false
	}
	git := func(args ...string) (string, error) {
		options := []string{"-C", filepath.Dir(p.files[0]), "-c", "core.fsmonitor=false", "--no-optional-locks", "--literal-pathspecs"}
		out, err := exec.CommandContext(ctx, "git", append(options, args...)...).Output()
		return strings.TrimSpace(string(out)), err
	}
	commit, err := git("rev-parse", "--verify", "HEAD")
	if err != nil {
		return "", false
	}
	path, _ := filepath.Abs(p.path)
	changes, err := git("status", "--porcelain", "--ignored", "--untracked-files=all", "--", path)
	return commit, err != nil || changes != ""
}

func (r *Report) String() string {
	var b strings.Builder
	for _, f := range r.Findings {
		fmt.Fprintln(&b, f)
	}
	commit := cmp.Or(r.Commit, "none")
	if r.Modified {
		commit += ", from which the policy differs"
	}
	result := "passed, with " + english.Count(r.Bindings, "binding")
	if r.Workloads > 0 {
		result += " and " + english.Count(r.Workloads, "workload")
	}
	if !r.Passed {
		result = "failed, with " + english.Count(len(r.Findings.Failures()), "finding")
	}
	fmt.Fprintf(&b, "\npolicy   %s\ncommit   %s\nprofile  %s under GPP %s (%s)\nresult   %s\n", r.Digest, commit, r.Profile, r.GPP, r.Limit, result)
	return strings.TrimPrefix(b.String(), "\n")
}
