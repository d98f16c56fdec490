package git

import (
	"cmp"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/targets"
)

// A Style is how a policy has a tool merge. The zero Style makes a merge commit
// on exactly the base that approvers read.
type Style struct {
	// Queue lets the base move on, as long as the change stays the same.
	Queue  bool   `json:"queue"`
	Method Method `json:"method"`
}

// A Method says which commits the base gains.
type Method string

// The methods. The default is MergeCommit.
const (
	MergeCommit Method = "merge"
	Squash      Method = "squash"
	Rebase      Method = "rebase"
)

func (s Style) method() Method { return cmp.Or(s.Method, MergeCommit) }

// fixesCommit reports whether an action names the commit that is pushed.
// Otherwise it names the change, and the probe finds the commits that make it.
func (s Style) fixesCommit() bool { return !s.Queue && s.method() == MergeCommit }

func parseStyle(spec []byte) (s Style, _ error) {
	if err := targets.Decode("the target", spec, &s); err != nil {
		return s, err
	}
	return s, s.check()
}

var consequences = map[Method]string{
	MergeCommit: "Pushes a merge commit to the base branch, where others may fetch it at once.",
	Squash:      "Pushes the change to the base branch as one commit, where others may fetch it at once.",
	Rebase:      "Pushes a copy of each commit to the base branch, where others may fetch them at once.",
}

func (s Style) check() error {
	if consequences[s.method()] == "" {
		return attest.BadInput.Errorf("the method %.40q is not one of merge, squash and rebase", s.Method)
	}
	return nil
}

// Tool returns what a policy need not say about a merge in this style.
func (s Style) Tool() (format.Tool, error) {
	tool := Tool()
	if err := s.check(); err != nil || s.fixesCommit() {
		return tool, err
	}
	delete(tool.Fields, "tree")
	delete(tool.Fields, "merge_commit")
	tool.Fields["change"], tool.Fields["nonce"] = format.Field{From: "/change"}, format.Field{From: "/nonce"}
	tool.Expect = map[string]format.Expectation{"change": {Field: "change"}}
	tool.Consequence = consequences[s.method()]
	if s.Queue {
		tool.EffectKey = []string{"repo", "base", "head_commit"}
		tool.Consequence += " Other merges may land first: this one follows them if its change stays the same."
	}
	return tool, nil
}
