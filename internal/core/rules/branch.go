package rules

import (
	"cmp"
	"slices"
	"strings"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/chain"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
)

// A Branch is what the log knows of a branch that is merged into.
type Branch struct {
	Repo string `json:"repo"`
	Base string `json:"base"`
	// Since is the commit up to which it is accounted for: the tip of its last
	// history, or else the base of its first claim.
	Since string `json:"since,omitempty"`
	// Landed are the confirmed merges that no history has listed, and that no
	// later one was built on. The branch must still hold each.
	Landed []string `json:"landed,omitempty"`
	// Open are claims whose commits only a probe can name, and which may have no outcome yet.
	Open     []attest.ID `json:"open,omitempty"`
	Bypasses int64       `json:"bypasses,omitzero"` // found so far
}

// A move is what a merge does, as far as the rules know: it takes a branch from
// one state to another. They compare the ids of states, and never read one.
type move struct{ repo, base, from, to string }

// moveOf reads the fields that the format fixes for a tool that merges.
func moveOf(action *signed.Action) move {
	f := action.Body.Fields
	return move{repo: f["repo"], base: f["base"], from: f["base_commit"], to: f["merge_commit"]}
}

// BranchFields returns the fields that every merge into a branch has, or with
// no base those of every merge in the repository.
func BranchFields(repo, base string) map[string]string {
	if base == "" {
		return map[string]string{"repo": repo}
	}
	return map[string]string{"repo": repo, "base": base}
}

// BranchTable begins the key of every [Branch].
const BranchTable = "branch/"

func branchKey(repo, base string) string {
	return BranchTable + string(format.Sum([]byte(repo+"\x00"+base)))
}

// mergeKey holds the action that claimed a commit, until a history lists that.
func (b Branch) mergeKey(commit string) string {
	return key("merge", format.Sum([]byte(b.Repo+"\x00"+b.Base+"\x00"+commit)))
}

// BranchOf returns the state of a branch.
func BranchOf(s State, repo, base string) Branch {
	b := BranchAt(s, branchKey(repo, base))
	b.Repo, b.Base = repo, base
	return b
}

// BranchAt returns the branch under a key.
func BranchAt(s State, key string) Branch { return load[Branch](s, key) }

// baseKey holds the confirmed merge that moved the branch on from a commit.
func (b Branch) baseKey(commit string) string { return b.mergeKey("from " + commit) }

func noteMerge(s State, action *signed.Action) {
	m := moveOf(action)
	b := BranchOf(s, m.repo, m.base)
	b.Since = cmp.Or(b.Since, m.from)
	if m.to == "" {
		b.Open = append(b.unsettled(s), action.ID())
	} else {
		s.Set(b.mergeKey(m.to), string(action.ID()))
	}
	store(s, branchKey(b.Repo, b.Base), b)
}

// unsettled returns those of b.Open that a probe may yet confirm.
func (b Branch) unsettled(s State) []attest.ID {
	return slices.DeleteFunc(slices.Clone(b.Open), func(id attest.ID) bool {
		a := ActionOf(s, id)
		return a.Released || a.Outcome == format.Confirmed || a.Outcome == format.Failed
	})
}

func noteLanded(s State, c *chain.Chain) {
	action, m := c.Action, moveOf(c.Action)
	b := BranchOf(s, m.repo, m.base)
	if m.to == "" && c.Observation != nil {
		seen := c.Observation.Body.Fields
		m.from = seen[format.MergedOnto]
		for commit := range strings.FieldsSeq(seen[format.MergedAs]) {
			m.to = commit
			s.Set(b.mergeKey(commit), string(action.ID()))
		}
	}
	if m.to == "" {
		return // its commits stay unaccounted for
	}
	b.Landed = slices.DeleteFunc(b.Landed, func(commit string) bool { return commit == m.from })
	b.Landed = append(b.Landed, m.to)
	// It grows only while others push between merges and nobody reconciles, and
	// those pushes are then the finding.
	b.Landed = b.Landed[max(0, len(b.Landed)-format.MaxListed):]
	s.Set(b.baseKey(m.from), string(action.ID()))
	store(s, branchKey(b.Repo, b.Base), b)
}

// A Bypass is a change to a branch that no packet accounts for.
type Bypass struct {
	Commit  string `json:"commit"`
	Removed bool   `json:"removed,omitzero"` // the branch was rewound past it
}

// Err words the bypass.
func (b Bypass) Err(repo, base string) error {
	if b.Removed {
		return attest.TargetBypassed.Errorf("commit %s was removed from %s of %s, which no packet accounts for", b.Commit, base, repo)
	}
	return attest.TargetBypassed.Errorf("commit %s reached %s of %s with no packet", b.Commit, base, repo)
}

// list judges a probe's history of a branch.
func list(s Log, e *Entry) error {
	if err := s.Stands(e.Statement, e.History.By, e.Point); err != nil {
		return err
	}
	if err := s.Stands(e.Binding.Envelope, nil, e.Point); err != nil {
		return err
	}
	h, by := e.History.Body, e.History.By.Principal
	b := BranchOf(s, h.Repo, h.Base)
	switch tool := e.Binding.Body.Tools[h.Tool]; {
	case !tool.Merges() || tool.Probe != by || tool.Gateway == by:
		return attest.ProbeNotSeparate.Errorf("%s is not the probe of a merge %q under binding %s", by, h.Tool, e.Binding.Body.Name)
	case !e.Time.Within(h.Time, h.Time.Add(format.MaxWindow)):
		return attest.ProbeWindow.Errorf("the history is dated %s, and entered the log on %s", h.Time, e.Time)
	case h.Since != b.Since:
		return attest.Conflict.Errorf("the history of %s does not begin where the last one ended", h.Base)
	}
	b.Open = b.unsettled(s)
	unknown := slices.IndexFunc(h.Commits, func(commit string) bool { return s.Get(b.mergeKey(commit)) == "" })
	if unknown >= 0 && len(b.Open) > 0 {
		return attest.OutcomeUnresolved.Errorf("commit %s of %s is either a bypass or the work of action %s, which has no outcome yet: settle that with `countersign recover` or `countersign release`, and reconcile again",
			h.Commits[unknown], h.Base, b.Open[0].Short())
	}
	for _, commit := range h.Missing {
		e.Bypasses = append(e.Bypasses, Bypass{commit, true})
	}
	for _, commit := range h.Commits {
		// A commit whose write failed came some other way, even if it was approved.
		if id := s.Get(b.mergeKey(commit)); id == "" || ActionOf(s, attest.ID(id)).Outcome == format.Failed {
			e.Bypasses = append(e.Bypasses, Bypass{Commit: commit})
		}
		s.Set(b.mergeKey(commit), "")
	}
	for _, commit := range h.Missing {
		s.Set(b.mergeKey(commit), "")
	}
	// The branch is back where a merge began, so a merge may begin there again.
	if id := s.Get(b.baseKey(h.Tip)); id != "" && len(h.Missing) > 0 {
		undone := ActionOf(s, attest.ID(id))
		undone.Undone, undone.EffectKey = true, ""
		undone.save(s)
	}
	b.Landed = slices.DeleteFunc(b.Landed, func(commit string) bool {
		return slices.Contains(h.Commits, commit) || slices.Contains(h.Missing, commit)
	})
	b.Since, b.Bypasses = h.Tip, b.Bypasses+int64(len(e.Bypasses))
	store(s, branchKey(b.Repo, b.Base), b)
	return nil
}
