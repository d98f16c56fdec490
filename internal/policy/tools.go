package policy

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	gates "github.com/countersign/countersign/internal/core/gate"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/internal/format"
)

// The principals that write and observe, unless a tool names others.
const (
	defaultGateway = "gateway"
	defaultProbe   = "probe"
)

func (c *compiler) compileTools() {
	c.tools = map[string]format.Tool{}
	for id, t := range c.registry {
		compiled, ok := c.define(t)
		c.classify(t, &compiled)
		if ok {
			c.describe(t, &compiled)
			c.assign(t, &compiled)
			c.checkCompared(t, &compiled)
			c.nameFailures(t, &compiled)
		}
		compiled.Formerly = c.formerNames(&t.source, t.ID, t.Formerly)
		c.permit(t, &compiled)
		c.tools[id] = compiled
	}
	for _, token := range c.Tokens {
		if len(token.Tools) == 0 {
			c.fail(token.at("tools"), "C-2", "the capability %s has no tool", token.ID).fix("List its tools, or remove it.")
		}
		for _, id := range minus(token.Tools, sortedKeys(c.registry)) {
			c.unknown(token.at("tools", id), "C-2", "tool", id, sortedKeys(c.registry))
		}
		if t := c.registry[token.ID]; t != nil && !slices.Equal(token.Tools, []string{t.ID}) {
			c.duplicate(token.at("id"), "the name "+t.ID, t.at("id"))
		}
	}
}

// define returns what a tool's kind of target says of it.
func (c *compiler) define(t *tool) (_ format.Tool, ok bool) {
	if t.ID == format.AdvanceTool || t.Target != nil && t.Target.Kind == format.AdvanceTool {
		c.fail(t.at("target"), "C-8", "the tool %s would be a second path between stages", t.ID).
			fix("Remove it, and declare the gate under the shape's transitions.")
		return format.Tool{}, false
	}
	if t.Target == nil {
		return format.Tool{}, true
	}
	var defined format.Tool
	spec, err := t.Target.spec()
	if err == nil {
		defined, err = c.kinds.Define(t.Target.Kind, spec)
	}
	if err != nil {
		c.fail(t.at("target"), codeTool, "the target of %s: %v", t.ID, err).fix("Correct the target.")
	}
	return defined, err == nil
}

// spec returns the target's other keys as JSON. A scalar that JSON and YAML
// might read differently is refused.
func (t *target) spec() (format.Object, error) {
	members := map[string]any{}
	for _, name := range sortedKeys(t.Spec) {
		v, err := t.Spec[name].value(func(n *node) (any, error) {
			switch count, whole := n.whole(); {
			case whole:
				return count, nil
			case n.tag == "!!bool":
				return strings.EqualFold(n.text, "true"), nil
			case n.tag == "!!str" || n.tag == "!!timestamp":
				return n.text, nil
			}
			return nil, fmt.Errorf("line %d: %.40q needs quotes, since only text, whole numbers, true and false are kept exactly", n.Line, n.text)
		})
		if err != nil {
			return nil, err
		}
		members[name] = v
	}
	return format.NewObject(members)
}

// mcp returns the connector and the server's name for an MCP tool.
func (t *tool) mcp() (connector, name string) {
	if t.Target == nil || t.Target.Kind != "mcp" {
		return "", ""
	}
	text := func(key string) string { return cmp.Or(t.Target.Spec[key], &node{}).text }
	return text("connector"), text("tool")
}

// picked returns the fields that a target's read takes from its reply, if it
// lists them.
func (t *tool) picked() []string {
	if t.Target == nil || t.Target.Spec["read"] == nil {
		return nil
	}
	fields := cmp.Or(t.Target.Spec["read"].child("fields"), &node{})
	return each(fields.items, func(n *node) string { return n.key })
}

// classify gives a tool the gravest class and all the tags that it or any of
// its capabilities has, so that no binding can make it look safer.
func (c *compiler) classify(t *tool, compiled *format.Tool) {
	class := t.Class
	compiled.Tags = union(compiled.Tags, t.Tags)
	for _, token := range c.Tokens {
		if slices.Contains(token.Tools, t.ID) {
			class, compiled.Tags = graver(class, token.Class), union(compiled.Tags, token.Tags)
		}
	}
	// A kind of target that knows its own effect is never less than consequential.
	if len(compiled.EffectKey) > 0 && class != "" && !format.Consequential(class) {
		c.fail(t.at("class"), codeTool, "the tool %s is %s by its target, and cannot be %s", t.ID, compiled.Class, class).
			fix("Remove the class, or give a consequential one.")
		class = ""
	}
	compiled.Class = cmp.Or(class, compiled.Class)
	if hasSideEffects(compiled.Class) {
		compiled.Tags = union(compiled.Tags, []string{format.TagStateChange})
	}
}

func graver(a, b string) string {
	if slices.Index(format.Classes, b) > slices.Index(format.Classes, a) {
		return b
	}
	return a
}

func hasSideEffects(class string) bool { return class != "" && class != format.ClassRead }

// describe adds the tool's own fields, effect key and expectation to its
// target's, which its driver relies on and which therefore cannot be replaced.
func (c *compiler) describe(t *tool, compiled *format.Tool) {
	fields, expect := map[string]format.Field{}, map[string]format.Expectation{}
	for name, f := range t.Fields {
		fields[name] = format.Field{From: cmp.Or(f.From, string(jsontext.Pointer("").AppendToken(name))), Optional: f.Optional, Path: f.Path}
		if fixed, ok := compiled.Fields[name]; ok && f.Path {
			fixed.Path = true // which only narrows what the driver is given
			compiled.Fields[name] = fixed
		}
		if !jsontext.Pointer(fields[name].From).IsValid() {
			c.fail(t.at("fields", name), codeTool, "%.60q is not a JSON pointer", f.From).fix("Write it like /%s.", name)
		}
	}
	for name, e := range t.Expect {
		expect[name] = format.Expectation(*e)
		if (e.Field == "") == (e.Literal == "") {
			c.fail(t.at("expect", name), codeTool, "the expectation of %s needs exactly one value", name).fix("Give field or literal.")
		}
		if picked := t.picked(); picked != nil && !slices.Contains(picked, name) {
			c.fail(t.at("expect", name), codeTool, "the probe of %s does not read %s, so nothing would be confirmed", t.ID, name).fix("%s", suggest(name, picked))
		}
	}
	compiled.Fields, compiled.Expect = extend(c, t, "fields", compiled.Fields, fields), extend(c, t, "expect", compiled.Expect, expect)
	if len(compiled.EffectKey) == 0 {
		compiled.EffectKey = t.EffectKey
	} else if t.EffectKey != nil && !slices.Equal(t.EffectKey, compiled.EffectKey) {
		c.fail(t.at("effect_key"), codeTool, "the target of %s fixes its effect key", t.ID).fix("Remove effect_key.")
	}
	known := compiled.Fields
	if compiled.Files {
		known = gates.FileTool(*compiled).Fields
		c.keyFiles(t, compiled)
	}
	need := func(at Position, name string) {
		if f, ok := known[name]; !ok || f.Optional {
			c.fail(at, codeTool, "%.60q is not a required field of %s", name, t.ID).fix("Declare it under fields, and not as optional.")
		}
	}
	for _, name := range t.EffectKey {
		need(t.at("effect_key", name), name)
		if salted(*compiled, name) {
			c.fail(t.at("effect_key", name), codeTool, "%s is salted anew for each action, so it would never repeat", name).fix("Key the effect on other fields.")
		}
	}
	for name, e := range t.Expect {
		if e.Field != "" {
			need(t.at("expect", name), e.Field)
		}
	}
	compiled.Consequence, compiled.Effect = cmp.Or(t.Consequence, compiled.Consequence), cmp.Or(t.Effect, compiled.Effect)
}

// keyFiles gives each file of a set a key of its own, and keeps an actor from
// stating the fields that the gateway takes from the set.
func (c *compiler) keyFiles(t *tool, compiled *format.Tool) {
	for _, name := range intersect(sortedKeys(t.Fields), []string{format.ArtifactField, format.FileNameField}) {
		c.fail(t.at("fields", name), codeTool, "%s publishes a set, in which each file has its own %s", t.ID, name).fix("Remove it from fields.")
	}
	if slices.Contains(t.EffectKey, format.ArtifactField) {
		c.fail(t.at("effect_key"), codeTool, "the files of %s are told apart by their names", t.ID).fix("Key the effect on %s.", format.FileNameField)
	}
	if len(t.EffectKey) > 0 {
		shared := slices.DeleteFunc(slices.Clone(t.EffectKey), func(name string) bool { return name == format.FileNameField })
		compiled.EffectKey = append(shared, format.FilesField)
	}
}

// salted reports whether a field is a digest that differs from one action to the next.
func salted(tool format.Tool, field string) bool {
	return slices.Contains(gates.DigestFields(tool), field)
}

func extend[V comparable](c *compiler, t *tool, key string, fixed, own map[string]V) map[string]V {
	for name, v := range fixed {
		if mine, ok := own[name]; ok && mine != v {
			c.fail(t.at(key, name), codeTool, "the target of %s already defines %s", t.ID, name).fix("Remove it from %s, or rename it.", key)
		}
	}
	maps.Copy(own, fixed)
	return own
}

// assign names who writes and who observes.
func (c *compiler) assign(t *tool, compiled *format.Tool) {
	if t.Target != nil {
		compiled.Gateway = cmp.Or(t.Gateway, defaultGateway)
	} else if t.Gateway != "" {
		c.fail(t.at("gateway"), codeTool, "the tool %s has a gateway and no target", t.ID).fix("Give it a target, or remove gateway.")
	}
	observable := t.Target != nil && c.kinds.Observable(compiled.Target)
	if !observable {
		if len(compiled.Expect)+len(t.Failure) > 0 || t.Probe != "" {
			c.fail(t.at("expect"), codeTool, "nothing can observe the tool %s", t.ID).fix("Give its target a read, or remove expect, failure and probe.")
		}
		return
	}
	compiled.Probe = cmp.Or(t.Probe, defaultProbe)
	if compiled.Probe == compiled.Gateway {
		c.fail(t.at("probe"), codeTool, "%s would observe its own writes", compiled.Gateway).fix("Name another principal as the probe.")
	}
}

// checkCompared refuses a field that is read and compared with nothing, since a
// packet would show it beside "confirmed" whatever its value.
func (c *compiler) checkCompared(t *tool, compiled *format.Tool) {
	for _, name := range minus(t.picked(), sortedKeys(compiled.Expect)) {
		f := c.fail(t.at("target", "read", "fields", name), codeTool, "the probe of %s reads %s and compares it with nothing, so any value would be confirmed", t.ID, name)
		f.fix("Under expect, add `%s: {literal: VALUE}`, or remove it from the read.", name)
		if len(compiled.Fields) > 0 {
			f.fix("Under expect, add `%[1]s: {literal: VALUE}` or `%[1]s: {field: NAME}` with one of %[2]s; or remove it from the read.", name, join(sortedKeys(compiled.Fields)))
		}
	}
}

// nameFailures takes a failure only on a field that is also expected to have
// another value. Otherwise the write could be confirmed and failed at once.
func (c *compiler) nameFailures(t *tool, compiled *format.Tool) {
	if len(t.Failure) == 0 || compiled.Probe == "" {
		return
	}
	if compiled.Failure == nil {
		compiled.Failure = map[string][]string{}
	}
	for name, values := range t.Failure {
		at := t.at("failure", name)
		switch expect, ok := compiled.Expect[name]; {
		case !ok:
			c.fail(at, codeTool, "the probe of %s expects nothing of %s, so it cannot fail by it", t.ID, name).fix("Read that field, and give its good value under expect.")
		case len(values) == 0:
			c.fail(at, codeTool, "the failure of %s has no value", name).fix("List the values that are final, or remove it.")
		case expect.Field == "" && slices.Contains(values, expect.Literal):
			c.fail(at, codeTool, "%.60q is both the expected %s and a failure", expect.Literal, name).fix("Remove it from one of them.")
		}
		compiled.Failure[name] = union(values)
	}
}

// permit leaves a tool to the profiles that the profile itself, the registry
// and every onboarding record all allow.
func (c *compiler) permit(t *tool, compiled *format.Tool) {
	compiled.Profiles, compiled.Protected = nil, compiled.Protected || t.Protected
	if len(c.Profiles) == 0 {
		compiled.Profiles = []string{format.Default}
	}
	for _, p := range c.Profiles {
		if slices.Contains(p.Tools, t.ID) {
			compiled.Profiles = append(compiled.Profiles, p.ID)
			compiled.Protected = compiled.Protected || len(intersect(p.Protected, t.names())) > 0
		}
	}
	compiled.Profiles = intersect(compiled.Profiles, orDefault(t.Profiles))
	for _, record := range c.records(t) {
		compiled.Profiles = intersect(compiled.Profiles, orDefault(record.Profiles))
	}
}

// names returns all that a profile can call a tool by, to forbid or protect it.
func (t *tool) names() []string { return union(t.Actions, []string{t.ID}) }

func orDefault(profiles []string) []string {
	if len(profiles) == 0 {
		return []string{format.Default}
	}
	return profiles
}

// records returns the onboarding records that cover a tool.
func (c *compiler) records(t *tool) (records []*connector) {
	name, _ := t.mcp()
	for _, record := range c.Connectors {
		if record.Tool == t.ID || record.ID == name && name != "" {
			records = append(records, record)
		}
	}
	return records
}

// profileNames returns the profiles that an actor can have.
func (c *compiler) profileNames() []string { return orDefault(sortedKeys(c.profiles)) }
