package policy

import (
	"slices"

	"github.com/countersign/countersign/internal/format"
)

// checkStages is C-1. A binding that is off still counts, or switching one off
// in an emergency could not be published.
func (c *compiler) checkStages() {
	c.eachStage(func(s *shape, st *stage, units []*unit) {
		var bound []string
		given := c.resolve(st.Capabilities, &st.source)
		for _, u := range units {
			tools := minus(sortedKeys(u.Tools), []string{format.AdvanceTool})
			bound = union(bound, tools)
			if extra := minus(tools, given); st.Capabilities != nil && len(extra) > 0 {
				c.fail(u.at("capabilities"), "C-1", "%s admits %s, which the stage %s does not list", u.Name, join(extra), st.ID).
					fix("Add to the stage's capabilities, or take from the binding's.")
			}
		}
		unbound := func(at Position, who, id string) {
			if class := c.tools[id].Class; format.Consequential(class) && !slices.Contains(bound, id) {
				c.fail(at, "C-1", "%s can reach the %s tool %s, and no binding there admits it", who, class, id).
					fix("Attach a binding for it to the stage %s of %s, or take the tool away.", st.ID, s.name())
			}
		}
		for _, id := range given {
			unbound(st.at("capabilities"), "the stage "+st.ID, id)
		}
		// With no shapes there is one stage, and it has all that the profiles allow.
		if len(c.Shapes) == 0 {
			for _, p := range c.Profiles {
				for _, id := range p.Tools {
					unbound(p.at("allowed_tools", id), "in the default stage, the profile "+p.ID, id)
				}
			}
		}
	})
}

// checkOwnership is C-4.
func (c *compiler) checkOwnership() {
	c.eachStage(func(_ *shape, st *stage, units []*unit) {
		var accountable []string // the classes that the stage's principal may own
		for _, s := range c.scopes {
			if s.ID == st.Accountable || slices.Contains(s.Principals, st.Accountable) {
				accountable = union(accountable, s.Classes)
			}
		}
		for _, u := range slices.DeleteFunc(units, func(u *unit) bool { return u.ungated }) {
			var classes []string
			for _, tool := range u.Tools {
				classes = intersect(append(classes, tool.Class), format.Classes)
			}
			if owner := c.scopes[u.Owner]; owner != nil && len(minus(classes, owner.Classes)) > 0 {
				c.fail(u.at("scope"), "C-4", "the scope %s owns %s, and cannot own %s", u.Owner, u.Name, join(minus(classes, owner.Classes))).
					fix("Add to the scope's classes, or give the binding to a scope that has them.")
			}
			if lacking := minus(classes, accountable); st.Accountable != "" && len(lacking) > 0 {
				c.fail(st.at("accountable"), "C-4", "%s is accountable for the stage %s, and cannot own %s, which %s admits", st.Accountable, st.ID, join(lacking), u.Name).
					fix("List them under the principals of a scope with those classes, or make another accountable.")
			}
		}
	})
}

// combine applies the Rule of Two to what each profile holds in each stage,
// and is C-5. A combination lists all its members, the binding itself too.
func (c *compiler) combine() {
	c.eachStage(func(s *shape, st *stage, units []*unit) {
		for _, profile := range c.profileNames() {
			var members []*unit
			var names, tags []string
			for _, u := range units {
				if own := tagsOf(u.Binding, profile); len(own) > 0 {
					members, names, tags = append(members, u), union(names, []string{u.Name}), union(tags, own)
				}
			}
			if !allThree(tags) {
				c.checkUntagged(units, profile, tags)
				continue
			}
			c.add(Note, members[0].at(), "C-5", "in the stage %s of %s, the profile %s combines all three tags through %s: a human's decision must name that",
				st.ID, s.name(), profile, join(names))
			for _, u := range members {
				u.Combination = union(u.Combination, names)
				if u.Gate.Mode == format.ModeDoctrine {
					c.fail(u.at("gate", "mode"), "C-5", "%s has no human gate, and gives the profile %s %s of all three tags", u.Name, profile, join(tagsOf(u.Binding, profile))).
						fix("Set its mode to %s, or move one tag to another stage or profile.", format.ModeHuman)
				}
			}
		}
	})
}

// checkLive is C-6.
func (c *compiler) checkLive(live map[string][]string) {
	if len(live) == 0 {
		c.add(NotRun, Position{}, "C-6", "no live server was compared with the bindings")
		return
	}
	for _, record := range c.Connectors {
		if _, ok := live[record.ID]; !ok {
			c.add(NotRun, record.at(), "C-6", "the server of %s was not compared with the bindings", record.ID)
		}
	}
	for name, offered := range live {
		record := c.connectors[name]
		if record == nil {
			c.unknown(c.at(), "C-6", "connector", name, sortedKeys(c.connectors))
			continue
		}
		for _, tool := range minus(offered, union(record.Denied, c.admittedFrom(name))) {
			c.fail(record.at(), "C-6", "the server of %s offers %.128q, which no binding admits", name, tool).
				fix("Register and bind it, or list it under denied_operations.")
		}
	}
}

// admittedFrom returns a server's own names for its tools that some actor can use.
func (c *compiler) admittedFrom(connector string) (names []string) {
	for _, u := range c.units {
		for id, tool := range u.Tools {
			if u.declared == nil || u.Enforcement == format.Off || len(tool.Profiles) == 0 {
				continue
			}
			if from, name := c.registry[id].mcp(); from == connector {
				names = append(names, name)
			}
		}
	}
	return names
}
