package policy

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/internal/format"
)

// name returns the shape as a binding names it.
func (s *shape) name() string { return s.ID + "@" + cmp.Or(s.Version, "1") }

func (s *shape) stageNames() (names []string) {
	for _, st := range s.Stages {
		names = append(names, st.ID)
	}
	return names
}

func (c *compiler) indexShapes() {
	c.shapes = map[string]*shape{}
	for _, s := range c.Shapes {
		byID(c, "stage", s.Stages)
		if first := c.shapes[s.name()]; first != nil {
			c.duplicate(s.at("id"), "the shape "+s.name(), first.at("id"))
		} else if len(s.Stages) > 0 {
			c.shapes[s.name()] = s
		}
		if strings.Contains(s.ID, "@") {
			c.fail(s.at("id"), codeValue, "the id of a shape cannot hold @").fix("Put what follows it under version.")
		}
		if s.name() == format.DefaultShape && len(s.Stages) > 0 && s.Stages[0].ID != format.Default {
			c.fail(s.at("stages"), codeValue, "the default work item opens in the stage %s", format.Default).fix("Put that stage first, or rename the shape.")
		}
	}
	if c.shapes[format.DefaultShape] == nil {
		c.shapes[format.DefaultShape] = &shape{entry: entry{ID: format.Default}, Stages: []*stage{{entry: entry{ID: format.Default}}}}
	}
}

// attach finds a binding's stage. A version or a stage may be left out where
// there is only one.
func (c *compiler) attach(b *binding) format.Attach {
	if b.Attach.Shape != "" && b.Attach.Flow != "" {
		c.fail(b.at("attach"), codeDuplicate, "flow is another word for shape").fix("Keep one of them.")
	}
	name := cmp.Or(b.Attach.Shape, b.Attach.Flow, format.DefaultShape)
	found := slices.DeleteFunc(sortedKeys(c.shapes), func(n string) bool { return n != name && c.shapes[n].ID != name })
	switch {
	case len(found) == 0:
		c.unknown(b.at("attach"), codeReference, "shape", name, sortedKeys(c.shapes))
		return format.Attach{}
	case len(found) > 1:
		c.fail(b.at("attach"), codeReference, "the shape %s has several versions", name).fix("Name one of: %s.", join(found))
	}
	s := c.shapes[found[0]]
	if b.Attach.Stage == "" && len(s.Stages) > 1 {
		c.fail(b.at("attach"), codeReference, "%s does not say which stage of %s it applies in", b.ID, s.name()).
			fix("Set attach.stage to one of: %s.", join(s.stageNames()))
	}
	return c.stage(s, cmp.Or(b.Attach.Stage, s.Stages[0].ID), b.at("attach", "stage"))
}

func (c *compiler) stage(s *shape, name string, at Position) format.Attach {
	if !slices.Contains(s.stageNames(), name) {
		c.unknown(at, codeReference, "stage", name, s.stageNames())
		return format.Attach{}
	}
	return format.Attach{First: s.Stages[0].ID, Shape: s.name(), Stage: name}
}

// compileTransitions makes one binding of each transition, however many paths
// declare it. Those paths must then agree, which is C-8.
func (c *compiler) compileTransitions(s *shape) {
	first := map[[2]string]*unit{}
	for _, t := range s.Transitions {
		u, edge := c.compileTransition(s, t), [2]string{t.From, t.To}
		if first[edge] == nil {
			first[edge], c.units = u, append(c.units, u)
		} else if !same(first[edge].Binding, u.Binding) {
			c.fail(t.at(), "C-8", "%s takes %s from %s to %s under another gate than the path at %s",
				cmp.Or(t.Via, "this path"), s.name(), t.From, t.To, first[edge].at()).
				fix("Give both the same gate, or remove one path.")
		}
	}
}

func (c *compiler) compileTransition(s *shape, t *transition) *unit {
	advance, err := c.kinds.Define(format.AdvanceTool, nil)
	if err != nil {
		c.fail(t.at(), codeTool, "%v", err)
	}
	advance.Gateway, advance.Profiles = defaultGateway, c.profileNames()
	c.stage(s, t.To, t.at("to"))
	u := &unit{source: &t.source, ungated: t.Gate == nil, Binding: &format.Binding{
		Attach:  c.stage(s, t.From, t.at("from")),
		Match:   format.Match{"from": {Equals: []string{t.From}}, "to": {Equals: []string{t.To}}},
		Name:    s.name() + "/" + t.From + "-to-" + t.To,
		Tools:   map[string]format.Tool{format.AdvanceTool: advance},
		Version: cmp.Or(t.Version, "1"),
	}}
	c.compileTerms(u, &t.terms)
	return u
}

// addField lets a transition carry the digest that its evidence is about.
func (u *unit) addField(name string) {
	advance := u.Tools[format.AdvanceTool]
	fields := map[string]format.Field{name: {From: string(jsontext.Pointer("").AppendToken(name))}}
	maps.Copy(fields, advance.Fields)
	advance.Fields = fields
	u.Tools[format.AdvanceTool] = advance
}

// eachStage visits the stages with the bindings and transitions attached to them.
func (c *compiler) eachStage(visit func(s *shape, st *stage, units []*unit)) {
	for _, name := range sortedKeys(c.shapes) {
		for _, st := range c.shapes[name].Stages {
			elsewhere := func(u *unit) bool { return u.Attach.Shape != name || u.Attach.Stage != st.ID }
			visit(c.shapes[name], st, slices.DeleteFunc(slices.Clone(c.units), elsewhere))
		}
	}
}
