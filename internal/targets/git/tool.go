// Package git merges one branch into another on any git remote.
//
// The actor fixes the exact merge commit, the gateway builds it again from the
// remote's own objects, and one compare-and-swap push moves the branch to it.
// The probe then asks whether that commit is an ancestor of the branch.
package git

import "github.com/countersign/countersign/internal/format"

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
