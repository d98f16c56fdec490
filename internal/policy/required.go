package policy

import (
	"slices"

	gates "github.com/countersign/countersign/internal/core/gate"
	"github.com/countersign/countersign/internal/format"
)

// A use is one tool under one binding that can admit it.
type use struct {
	*unit
	tool *tool
}

func (u use) class() string { return u.Tools[u.tool.ID].Class }

func (c *compiler) uses(keep func(use) bool) (uses []use) {
	for _, u := range c.units {
		if u.declared == nil || u.Enforcement == format.Off {
			continue
		}
		for _, id := range sortedKeys(u.Tools) {
			if one := (use{u, c.registry[id]}); keep(one) {
				uses = append(uses, one)
			}
		}
	}
	return uses
}

// preferring returns the uses that pass a test, or all of them if none does, so
// that a requirement never comes to be about nothing.
func preferring(uses []use, test func(use) bool) []use {
	if !slices.ContainsFunc(uses, test) {
		return uses
	}
	return slices.DeleteFunc(slices.Clone(uses), func(u use) bool { return !test(u) })
}

// checkRequired holds the bindings to what tools, connectors and profiles say
// is required, which is. What no binding admits needs nothing.
func (c *compiler) checkRequired() {
	for _, t := range c.registry {
		uses := c.uses(func(u use) bool { return u.tool == t })
		for _, what := range t.Approvals {
			c.needApproval(&t.source, "the tool "+t.ID, what, uses)
		}
		for _, what := range t.Evidence {
			c.needEvidence(&t.source, "the tool "+t.ID, what, uses)
		}
	}
	for _, r := range c.Connectors {
		c.checkRecordRequired(r)
	}
	for _, p := range c.Profiles {
		uses := c.uses(func(u use) bool { return slices.Contains(u.Tools[u.tool.ID].Profiles, p.ID) })
		for _, what := range p.Evidence {
			c.needEvidence(&p.source, "the profile "+p.ID, what, preferring(uses, func(u use) bool { return format.Consequential(u.class()) }))
		}
	}
}

// checkRecordRequired takes an entry to be about the tools that it names or
// that list it too, and failing those about the tools that write.
func (c *compiler) checkRecordRequired(r *connector) {
	var covered []*tool
	for _, t := range c.registry {
		if slices.Contains(c.records(t), r) {
			covered = append(covered, t)
		}
	}
	about := func(named func(*tool) bool) []use {
		uses := c.uses(func(u use) bool { return slices.Contains(covered, u.tool) })
		if slices.ContainsFunc(covered, named) {
			return slices.DeleteFunc(uses, func(u use) bool { return !named(u.tool) })
		}
		return preferring(uses, func(u use) bool { return hasSideEffects(u.class()) })
	}
	for _, what := range r.Approvals {
		c.needApproval(&r.source, "the connector "+r.ID, what, about(func(t *tool) bool {
			_, name := t.mcp()
			return what == name || slices.Contains(t.names(), what) || slices.Contains(t.Approvals, what)
		}))
	}
	for _, what := range r.Evidence {
		c.needEvidence(&r.source, "the connector "+r.ID, what, about(func(t *tool) bool { return slices.Contains(t.Evidence, what) }))
	}
}

func (c *compiler) needApproval(s *source, who, what string, uses []use) {
	for _, u := range uses {
		if !gates.NeedsHuman(u.Binding, u.tool.ID) {
			c.fail(s.at("approval_required_for", what), "R-10", "%s requires approval for %.60q, and %s can admit %s with no person", who, what, u.Name, u.tool.ID).
				fix("Set that gate's mode to %s, or register the calls that need no person as a tool of their own.", format.ModeHuman)
		}
	}
}

// needEvidence passes over break-glass, which every packet marks as the exception.
func (c *compiler) needEvidence(s *source, who, what string, uses []use) {
	for _, u := range uses {
		if !u.BreakGlass && !slices.Contains(each(u.Evidence, requirementName), what) {
			c.fail(s.at("evidence_required", what), "R-11", "%s requires the evidence %.60q, and %s admits %s without it", who, what, u.Name, u.tool.ID).
				fix("Name an item of evidence here, and list it under that binding's preconditions.evidence. Words that are only for readers go under description.")
		}
	}
}
