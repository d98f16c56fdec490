package policy

import (
	"cmp"
	"slices"
	"strings"

	gates "github.com/countersign/countersign/internal/core/gate"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/format/match"
)

// Compile returns the bindings by name and then the rules for jobs, if the policy passes its checks. Their
// Root, Replaces and Author are for the publisher to set.
func (p *Policy) Compile() ([]*format.Binding, error) {
	c := p.build(nil)
	if err := c.Err(); err != nil {
		return nil, err
	}
	return append(c.bindings(), c.rules...), nil
}

// A compiler resolves a policy's names. It is also the checker, so that what
// is checked is what would be published.
type compiler struct {
	*Policy
	Findings

	registry   map[string]*tool
	profiles   map[string]*profile
	connectors map[string]*connector
	tokens     map[string]*capability
	scopes     map[string]*scope
	evidence   map[string]*evidence
	shapes     map[string]*shape // by name@version

	tools map[string]format.Tool
	units []*unit
	rules []*format.Binding // for jobs
}

// A unit is a compiled binding or transition, and where it was written.
type unit struct {
	*format.Binding
	*source
	declared *binding // nil for a transition
	ungated  bool     // a transition that nobody has to decide
}

func (p *Policy) build(live map[string][]string) *compiler {
	c := &compiler{Policy: p, Findings: slices.Clone(p.faults)}
	if !p.truncated {
		c.index()
		c.compileTools()
		for _, b := range p.Bindings {
			c.compileBinding(b)
		}
		for _, s := range p.Shapes {
			c.compileTransitions(s)
		}
		c.compileWorkloads()
		c.checkNames()
		c.checkRegistry()
		c.checkDoctrine()
		c.checkStages()
		c.checkOwnership()
		c.combine()
		c.checkOverlaps()
		c.checkRequired()
		c.checkLive(live)
		c.checkEnforcement()
		c.checkBypasses()
	}
	c.Findings = c.sorted()
	return c
}

func (c *compiler) bindings() (bindings []*format.Binding) {
	for _, u := range c.units {
		bindings = append(bindings, u.Binding)
	}
	slices.SortFunc(bindings, func(a, b *format.Binding) int { return cmp.Compare(a.Name, b.Name) })
	return bindings
}

func (c *compiler) index() {
	c.registry = byID(c, "tool", c.Tools)
	c.profiles = byID(c, "profile", c.Profiles)
	c.connectors = byID(c, "connector", c.Connectors)
	c.tokens = byID(c, "capability", c.Tokens)
	c.scopes = byID(c, "scope", c.Scopes)
	c.evidence = byID(c, "evidence", c.Evidence)
	c.indexShapes()
	if len(c.Scopes) == 0 {
		c.scopes[format.Default] = &scope{entry: entry{ID: format.Default}, Classes: format.Classes}
	}
}

func byID[T interface{ base() *entry }](c *compiler, what string, list []T) map[string]T {
	m := map[string]T{}
	for _, item := range list {
		e := item.base()
		if first, taken := m[e.ID]; taken {
			c.duplicate(e.at("id"), "the "+what+" "+e.ID, first.base().at("id"))
		} else if e.ID != "" {
			m[e.ID] = item
		}
	}
	return m
}

func (c *compiler) checkNames() {
	seen := map[string]*unit{}
	for _, u := range c.units {
		if first := seen[u.Name]; first != nil && u.Name != "" {
			c.duplicate(u.at("id"), "the binding "+u.Name, first.at("id"))
		}
		seen[u.Name] = u
	}
}

func (c *compiler) compileBinding(b *binding) {
	u := &unit{source: &b.source, declared: b, Binding: &format.Binding{
		Attach:       c.attach(b),
		BreakGlass:   b.BreakGlass,
		Capabilities: union(b.Capabilities),
		Name:         b.ID,
		Packets:      b.Packets,
		Sandbox:      b.Sandbox,
		Tools:        map[string]format.Tool{},
		Version:      b.Version,
	}}
	if len(b.Capabilities) == 0 {
		c.fail(b.at("capabilities"), "C-2", "the binding %s has no capability", b.ID).fix("List capability tokens or tools under capabilities.")
	}
	for _, id := range c.resolve(b.Capabilities, &b.source) {
		u.Tools[id] = c.tools[id]
		if c.tools[id].Class == "" && c.registry[id].Target == nil {
			c.fail(c.registry[id].at(), codeTool, "the tool %s is bound, and has no class", id).
				fix("Give it or its capability a class: %s.", join(format.Classes))
		}
		if c.tools[id].Probe != "" && !gates.TakesGrant(u.Binding, id) {
			c.add(Note, b.at("capabilities"), codeTool, "%s only counts the calls of %s, so its probe never looks", b.ID, id).
				fix("Set `packets: true` on the binding, or give the tool a consequential class.")
		}
	}
	if len(b.ReliesOn) > 0 {
		u.Hosts = c.hostsID
	}
	c.compileSubject(u, b.Subject)
	c.compileTerms(u, &b.terms)
	c.units = append(c.units, u)
}

// resolve returns the registered tools that the tokens under s's key
// "capabilities" stand for.
func (c *compiler) resolve(tokens []string, s *source) (ids []string) {
	for _, name := range tokens {
		switch token := c.tokens[name]; {
		case token != nil:
			ids = union(ids, intersect(token.Tools, sortedKeys(c.registry)))
		case c.registry[name] != nil:
			ids = union(ids, []string{name})
		default:
			c.unknown(s.at("capabilities", name), "C-2", "capability or tool", name, union(sortedKeys(c.tokens), sortedKeys(c.registry)))
		}
	}
	return ids
}

func (c *compiler) compileSubject(u *unit, subject map[string]*rule) {
	u.Match = format.Match{}
	for name, r := range subject {
		at := u.at("subject", name)
		u.Match[name] = format.Rule{Equals: union(r.Equals), Max: r.Max, Min: r.Min, Pattern: r.Pattern}
		c.needField(u, at, name)
		for id, t := range u.Tools {
			if salted(t, name) {
				c.fail(at, codeSubject, "%s of %s is salted anew for each action, so no subject can match it", name, id).fix("Make the argument itself a field, and match that.")
			}
		}
		if order, ok := match.CompareDecimals(cmp.Or(r.Min, r.Max, "0"), cmp.Or(r.Max, r.Min, "0")); !ok {
			c.fail(at, codeSubject, "a limit of %s is not a decimal", name).fix("Write it like 100 or -0.25, with no exponent, comma or leading zero.")
		} else if order > 0 {
			c.fail(at, codeSubject, "the min of %s is above its max", name).fix("Swap them.")
		}
		c.checkSpelling(u, at, name, r)
		if strings.Contains(r.Pattern, " |") || strings.Contains(r.Pattern, "| ") {
			c.add(Note, at, codeSubject, "the space beside | is part of what %s must match", name).fix("Remove it, unless the value has it.")
		}
	}
}

// checkSpelling notes a value that no action would match, because a proposal
// spells it another way.
func (c *compiler) checkSpelling(u *unit, at Position, field string, r *rule) {
	var spell func(string) (string, error)
	for _, id := range sortedKeys(u.Tools) {
		if own := c.kinds.Named(u.Tools[id].Target.Kind).Spellings[field]; own != nil {
			spell = own
		}
	}
	if spell == nil {
		return
	}
	for _, value := range union(r.Equals, strings.Split(r.Pattern, "|")) {
		if spelt, err := spell(value); err == nil && spelt != value && !strings.Contains(value, "*") {
			c.add(Note, at, codeSubject, "no action will match the %s %.200q", field, value).fix("Write it as %s.", spelt)
		}
	}
}

// needField checks that every tool of u has a field. One that lacks it would
// read as admitted, and never be.
func (c *compiler) needField(u *unit, at Position, name string) {
	c.needFieldOf(u, at, name, func(format.Tool) bool { return false })
}

func (c *compiler) needFieldOf(u *unit, at Position, name string, exempt func(format.Tool) bool) {
	for _, id := range sortedKeys(u.Tools) {
		fields := u.Tools[id].Fields
		undefined := u.declared != nil && c.registry[id].Target != nil && u.Tools[id].Target.Kind == "" // and reported as such
		if _, ok := fields[name]; ok || undefined || exempt(u.Tools[id]) {
			continue
		}
		f := c.fail(at, codeSubject, "the tool %s has no field %s, so %s could never admit it", id, name, u.Name)
		if f.fix("Add it to the tool's fields, or bind the tool apart."); len(fields) > 0 {
			f.fix("%s %s", f.Fix, suggest(name, sortedKeys(fields)))
		}
	}
}
