// Package git merges one branch into another on any git remote.
//
// The actor fixes the exact merge commit, the gateway builds it again from the
// remote's own objects, and one compare-and-swap push moves the branch to it.
// The probe then asks whether that commit is an ancestor of the branch.
//
// In a queue, a squash or a rebase, the actor fixes the change instead. The
// gateway makes the commits, and the probe works out for itself what they change.
package git

import (
	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/targets"
)

// Kind names this kind of target in a policy.
const Kind = "git.merge"

// Tool is [Style.Tool] for the default style.
func Tool() format.Tool {
	fields := map[string]format.Field{}
	for _, name := range []string{"repo", "base", "head", "base_commit", "head_commit", "tree", "merge_commit"} {
		fields[name] = format.Field{From: "/" + name}
	}
	return format.Tool{
		Class:       format.ClassIrreversible,
		Consequence: consequences[MergeCommit],
		Effect:      "repository",
		EffectKey:   []string{"repo", "base", "base_commit"},
		Expect:      map[string]format.Expectation{"merged": {Field: "merge_commit"}},
		Fields:      fields,
	}
}

func define(spec []byte) (format.Tool, error) {
	style, err := parseStyle(spec)
	if err != nil {
		return format.Tool{}, err
	}
	return style.Tool()
}

// Remotes are the [targets.Section] for merges.
type Remotes []Remote

// Kind implements [targets.Section].
func (Remotes) Kind() targets.Kind {
	return targets.Kind{
		Name:           Kind,
		Define:         define,
		AlwaysObserved: true,
		Planned:        []string{"base_commit", "head_commit", "tree", "merge_commit", "change", "nonce"},
		Outdated:       []attest.Reason{HeadMoved, BaseMoved, ChangeDiffers, MergeConflict, NotLinear, AlreadyMerged, attest.ArgumentsMismatch},
		Spellings:      map[string]func(string) (string, error){"repo": Normalize},
	}
}

// Open implements [targets.Section].
func (r Remotes) Open(f targets.Folders) (targets.Driver, error) { return New(r, f.Home, f.Cache) }
