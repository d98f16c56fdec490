package policy

import (
	"slices"

	"github.com/countersign/countersign/internal/format"
)

// tagged reports whether somebody has said which tags a tool has, if only that
// it has none. A merge returns nothing to its actor, so its class says it all.
func (c *compiler) tagged(t *tool) bool {
	return t.Tags != nil || c.tools[t.ID].Merges() || slices.ContainsFunc(c.Tokens, func(token *capability) bool {
		return token.Tags != nil && slices.Contains(token.Tools, t.ID)
	})
}

// untagged returns the bound tools that are not tagged.
func (c *compiler) untagged() []string {
	return union(each(c.uses(func(u use) bool { return !c.tagged(u.tool) }), func(u use) string { return u.tool.ID }))
}

// checkUntagged takes a profile's bindings that have two tags in a stage. A tool
// that reads and is not tagged might bring the third, and nobody would be asked.
func (c *compiler) checkUntagged(units []*unit, profile string, tags []string) {
	if len(tags) != 2 || !slices.Contains(tags, format.TagStateChange) {
		return
	}
	for _, u := range c.uses(func(u use) bool {
		return slices.Contains(units, u.unit) && slices.Contains(u.Tools[u.tool.ID].Profiles, profile) && u.class() == format.ClassRead && !c.tagged(u.tool)
	}) {
		c.fail(u.tool.at(), "C-5", "the tool %s reads and has no tags, and the profile %s already has %s beside it", u.tool.ID, profile, join(tags)).
			fix("Say under tags whether it brings %s. If it does not, `tags: []` says so.", join(minus(enums["tag"], tags)))
	}
}
