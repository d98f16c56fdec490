package policy

import (
	"fmt"
	"slices"

	"github.com/countersign/countersign/internal/format"
)

// tagsOf returns what a binding brings to an actor of this profile. A transition brings nothing.
func tagsOf(b *format.Binding, profile string) (tags []string) {
	for id, tool := range b.Tools {
		if id != format.AdvanceTool && b.Enforcement != format.Off && slices.Contains(tool.Profiles, profile) {
			tags = union(tags, tool.Tags)
		}
	}
	return tags
}

func allThree(tags []string) bool { return len(tags) == len(enums["tag"]) }

// Drawn returns the published bindings whose Rule of Two combination would
// grow, if bindings with these names and tags joined a profile's default stage.
func Drawn(published []*format.Binding, profile string, names, tags []string) (drawn []string) {
	for _, b := range published {
		own := tagsOf(b, profile)
		if len(own) == 0 || b.Attach.Shape != format.DefaultShape || b.Attach.Stage != format.Default || slices.Contains(names, b.Name) {
			continue
		}
		if tags = union(tags, own); len(minus(names, b.Combination)) > 0 {
			drawn = union(drawn, []string{b.Name})
		}
	}
	if !allThree(tags) {
		return nil
	}
	return drawn
}

// keepApart follows the refusal of a binding that others draw into a combination.
const keepApart = "to leave such a binding as it is, keep the other tools apart, in a profile that only another actor has: " +
	"for an MCP server, draft it again with `countersign mcp draft CONNECTOR --profile NAME`"

// oldVersion says why a change from a to b needs a new version. A combination
// changes with other bindings, so its cause is named: nobody may have edited this one.
func (c *Change) oldVersion(a, b *format.Binding) (refusal string, drawn bool) {
	joins, leaves := minus(b.Combination, union(a.Combination, []string{b.Name})), minus(a.Combination, union(b.Combination, []string{b.Name}))
	but := *b
	but.Combination = a.Combination
	switch {
	case same(a, &but) && len(joins) > 0:
		return fmt.Sprintf("%s would come under the Rule of Two with %s: to accept that, give it a new version, which ends the decisions made under version %s",
			b.Name, join(joins), c.From), true
	case same(a, &but) && len(leaves) > 0:
		return fmt.Sprintf("%s would no longer be under the Rule of Two with %s, which widens it: give it a new version", b.Name, join(leaves)), false
	}
	first := c.Details[slices.IndexFunc(c.Details, func(d Detail) bool { return d.Effect == c.Effect })]
	return fmt.Sprintf("%s %s under its old version %s (%s): give it a new version", b.Name, c.Effect, c.From, first.What), false
}
