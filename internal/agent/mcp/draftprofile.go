package mcp

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/policy"
	"github.com/countersign/countersign/internal/targets/upstream"
)

// place sets the profiles that a draft declares, and its advice, from what is published.
func (d *draft) place(published []*format.Binding) {
	own, profile := slices.Concat(d.Reads, d.Writes), cmp.Or(d.Profile, format.Default)
	if len(own) == 0 {
		return
	}
	others, profiles := d.neighbours(published)
	named := slices.ContainsFunc(profiles, func(p string) bool { return p != format.Default })
	switch {
	case profile != format.Default && !slices.Contains(profiles, profile):
		d.Profiles = []draftedProfile{{profile, own}}
		d.advise("Only an actor of the profile %s reaches these tools. Make one with `countersign key new %[2]s --role actor --profile %[1]s`, "+
			"and serve its agent with `countersign mcp --as %[2]s`. The two stay apart only if no agent has both keys.", profile, d.Connector+"-agent")
		if !named && len(others) > 0 {
			d.Profiles = append(d.Profiles, draftedProfile{format.Default, others})
			d.advise("A policy with profiles admits only the tools that they list, so the draft lists those that are published under the profile default. " +
				"Add any others there. If the policy declares that profile already, take it out of the draft.")
		}
	case named:
		d.advise("The published policy has profiles, so add %s to the allowed_tools of the profile %s.", ids(own), profile)
	}
	if drawn := policy.Drawn(published, profile, d.bindings(), d.tags()); len(drawn) > 0 {
		d.advise("These tools would put %s under the Rule of Two: one actor could read untrusted input, reach sensitive data and change state. "+
			"Publishing would then take a new version of each, and its calls a person's decision that names the combination. "+
			"To keep them apart, draft again with `--profile %s`, or another name that no profile has.", strings.Join(drawn, ", "), d.Connector)
	} else if published == nil && d.Profile == "" {
		d.advise("No published binding was found to compare with. If the policy has others that change state or have tags, " +
			"these tools may put them under the Rule of Two: `--profile NAME` keeps them apart.")
	}
}

// neighbours returns the published tools that are not this server's, and the profiles that reach them.
func (d *draft) neighbours(published []*format.Binding) (tools []drafted, profiles []string) {
	for _, b := range published {
		for id, t := range b.Tools {
			if s := upstream.SpecOf(t); id != format.AdvanceTool && (s == nil || s.Connector != d.Connector) {
				tools, profiles = append(tools, drafted{ID: id}), append(profiles, t.Profiles...)
			}
		}
	}
	slices.SortFunc(tools, func(a, b drafted) int { return cmp.Compare(a.ID, b.ID) })
	return tools, profiles
}

// bindings returns the names of those in the draft.
func (d *draft) bindings() (names []string) {
	if len(d.Reads) > 0 {
		names = append(names, d.Connector+"-read")
	}
	if len(d.Writes) > 0 {
		names = append(names, d.Connector+"-write")
	}
	return names
}

// tags returns those that the draft's tools have between them.
func (d *draft) tags() []string {
	tags := []string{format.TagUntrustedInput, format.TagSensitiveAccess}
	if len(d.Writes) > 0 {
		tags = append(tags, format.TagStateChange)
	}
	return tags
}

func (d *draft) advise(text string, args ...any) {
	d.Advice = append(d.Advice, fmt.Sprintf(text, args...))
}
