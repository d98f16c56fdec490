package format

import (
	"errors"
	"slices"
)

// A History is a probe's list of what has come onto one branch since it last
// looked. It is in the log and in no packet.
type History struct {
	Base    string   `json:"base"`              // the branch
	Binding ID       `json:"binding"`           // whose tool names the probe
	Commits []string `json:"commits,omitempty"` // the first-parent line from Since to Tip, oldest first
	Ext     Object   `json:"ext,omitempty"`
	Missing []string `json:"missing,omitempty"` // commits that the branch held, and no longer does
	Nonce   string   `json:"nonce"`
	Repo    string   `json:"repo"`
	Signer  ID       `json:"signer"`
	Since   string   `json:"since,omitempty"` // absent at the first look, which lists nothing
	Time    Time     `json:"time"`
	Tip     string   `json:"tip,omitempty"` // absent if there is no such branch
	Tool    string   `json:"tool"`
}

// Kind implements [Predicate].
func (*History) Kind() Kind            { return KindHistory }
func (h *History) header() Header      { return Header{Signer: h.Signer} }
func (h *History) subjects() []subject { return about("binding", h.Binding) }

func (h *History) validate() error {
	if len(h.Commits)+len(h.Missing) > MaxHistory {
		return OverLimit("a history", MaxHistory, "commits")
	}
	all := slices.Concat(h.Commits, h.Missing)
	switch {
	case h.Repo == "" || h.Base == "":
		return errors.New("it needs a repository and a branch")
	case slices.ContainsFunc(all, func(id string) bool { return id == "" || !IsHex(id) }) || !distinct(all):
		return errors.New("its commits must be distinct, and in hex")
	case len(h.Commits) > 0 && h.Commits[len(h.Commits)-1] != h.Tip:
		return errors.New("its last commit must be its tip")
	case len(all) == 0 && h.Since != "" && h.Since != h.Tip:
		return errors.New("the branch has moved, and it lists no change")
	}
	return nil
}

// The fields in which a probe says where a merge landed, if its action has no merge_commit.
const (
	MergedOnto = "merged_onto" // the commit that the branch was at
	MergedAs   = "merged_as"   // those that its first-parent line gained, oldest first, between spaces
)

// Merges reports whether a tool's write moves a branch: from the commit in its
// field base_commit to the one in merge_commit, or else as its probe observes.
func (t Tool) Merges() bool {
	return t.Target.Kind == "git.merge" || t.Target.Kind == "github.pr.merge" || t.Target.Kind == "gitea.pr.merge"
}
