// Package git merges one branch into another on any git remote.
//
// The actor fixes the exact merge commit, the gateway builds it again from the
// remote's own objects, and one compare-and-swap push moves the branch to it.
// The probe then asks whether that commit is an ancestor of the branch.
package git

import (
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/targets"
)

// Kind names this kind of target in a policy.
const Kind = "git.merge"

// Tool returns what a policy need not say about a merge.
func Tool() format.Tool {
	fields := map[string]format.Field{}
	for _, name := range []string{"repo", "base", "head", "base_commit", "head_commit", "tree", "merge_commit"} {
		fields[name] = format.Field{From: "/" + name}
	}
	return format.Tool{
		Class:       format.ClassIrreversible,
		Consequence: "Pushes a merge commit to the base branch, where others may fetch it at once.",
		Effect:      "repository",
		EffectKey:   []string{"repo", "base", "base_commit"},
		Expect:      map[string]format.Expectation{"merged": {Field: "merge_commit"}},
		Fields:      fields,
	}
}

// Remotes are the [targets.Section] for merges.
type Remotes []Remote

// Kind implements [targets.Section].
func (Remotes) Kind() targets.Kind {
	return targets.Kind{
		Name:           Kind,
		Define:         targets.Fixed(Tool),
		AlwaysObserved: true,
		Planned:        []string{"base_commit", "head_commit", "tree", "merge_commit"},
		Spellings:      map[string]func(string) (string, error){"repo": Normalize},
	}
}

// Open implements [targets.Section].
func (r Remotes) Open(f targets.Folders) (targets.Driver, error) { return New(r, f.Home, f.Cache) }
