package policy

import (
	"slices"
	"strings"

	"github.com/countersign/countersign/internal/format"
)

// checkRegistry checks that profiles, tools and onboarding records agree.
func (c *compiler) checkRegistry() {
	for _, name := range minus(c.RequiredProfiles, sortedKeys(c.profiles)) {
		c.missingProfile(c.declares("required_profiles", name), name)
	}
	for _, p := range c.Profiles {
		c.checkProfile(p)
	}
	covered := map[*connector][]*tool{}
	for _, t := range c.registry {
		c.checkEntry(t)
		for _, record := range c.records(t) {
			covered[record] = append(covered[record], t)
		}
	}
	for _, record := range c.Connectors {
		c.checkRecord(record, covered[record])
	}
}

func (c *compiler) missingProfile(at Position, name string) {
	c.fail(at, "R-9", "the required profile %.60q is missing", name).fix("Declare it under profiles, or stop naming it here.")
}

func (c *compiler) contradictions(s *source, who string, allowed, forbidden []string, key string) {
	for _, name := range intersect(allowed, forbidden) {
		c.fail(s.at(key, name), "R-2", "%s both allows and forbids %.60q", who, name).fix("Keep one of the two decisions.")
	}
}

func (c *compiler) checkProfile(p *profile) {
	allowed := p.Tools
	for _, id := range p.Tools {
		at, t := p.at("allowed_tools", id), c.registry[id]
		if t == nil {
			c.fail(at, "R-1", "the profile %s allows the unregistered tool %.60q", p.ID, id).fix("Register it under tools, or remove it here.")
			continue
		}
		allowed = union(allowed, t.names())
		if !slices.Contains(orDefault(t.Profiles), p.ID) {
			c.fail(at, "R-1", "the profile %s allows %s, which does not list it back", p.ID, id).fix("Add it to the tool's allowed_profiles, or remove the tool here.")
		}
		if slices.Equal(union(p.SandboxModes), []string{"read-only"}) && c.canWrite(t) {
			c.fail(at, "R-3", "the read-only profile %s allows %s, which can write", p.ID, id).
				fix("Remove the tool or make the profile a writer. If the tool only reads, give it the class read.")
		}
	}
	c.contradictions(&p.source, "the profile "+p.ID, allowed, p.Forbidden, "forbidden_tools")
	for _, action := range minus(c.RequiredProtected, p.Protected) {
		c.fail(p.at("protected_actions"), "R-9", "the profile %s does not protect %.60q", p.ID, action).fix("Add it to protected_actions.")
	}
}

var writingVerbs = []string{"create", "delete", "edit", "execute", "merge", "modify", "publish", "push", "remove", "send", "update", "write"}

// canWrite goes by a tool's class. A tool that no binding names need not have
// one, and is then judged by how the registry describes it.
func (c *compiler) canWrite(t *tool) bool {
	if class := c.tools[t.ID].Class; class != "" {
		return hasSideEffects(class)
	}
	return t.risky() || t.Category == "shell" || t.Category == "mcp" || slices.ContainsFunc(t.Actions, func(action string) bool {
		verb, _, _ := strings.Cut(strings.ToLower(action), " ")
		return slices.Contains(writingVerbs, verb)
	})
}

func (t *tool) risky() bool { return t.RiskTier == "high" || t.RiskTier == "critical" }

func (c *compiler) checkEntry(t *tool) {
	for _, name := range minus(t.Profiles, c.profileNames()) {
		c.missingProfile(t.at("allowed_profiles", name), name)
	}
	c.contradictions(&t.source, "the tool "+t.ID, t.Actions, t.Forbidden, "forbidden_actions")
	if t.risky() && len(t.Approvals) == 0 {
		c.fail(t.at("risk_tier"), "R-4", "the %s-risk tool %s has no approval condition", t.RiskTier, t.ID).fix("List them under approval_required_for.")
	}
	if slices.Contains([]string{"github", "network", "mcp"}, t.Category) && len(t.Scopes) == 0 {
		c.fail(t.at("category"), "R-5", "the %s tool %s has no scopes", t.Category, t.ID).fix("List them under allowed_scopes.")
	}
	if name, _ := t.mcp(); name != "" && c.connectors[name] == nil || t.Category == "mcp" && len(c.records(t)) == 0 {
		c.fail(t.at(), "R-6", "the mcp tool %s has no onboarding record", t.ID).fix("Add one under connectors.")
	}
}

func (c *compiler) checkRecord(r *connector, tools []*tool) {
	if r.Tool != "" && c.registry[r.Tool] == nil {
		c.unknown(r.at("tool_registry_id"), codeReference, "tool", r.Tool, sortedKeys(c.registry))
	}
	var profiles, scopes, approvals, evidence []string
	operations := r.Operations
	for _, t := range tools {
		profiles, scopes = union(profiles, orDefault(t.Profiles)), union(scopes, t.Scopes)
		approvals, evidence = union(approvals, t.Approvals), union(evidence, t.Evidence)
		if r.Status != "approved" {
			c.fail(r.at("status"), "R-6", "the onboarding record of %s is not approved", t.ID).fix("Review it and set status to approved, or remove the tool.")
		}
		_, name := t.mcp()
		operations = union(operations, []string{name})
		if slices.Contains(r.Writes, name) && c.tools[t.ID].Class == format.ClassRead {
			c.fail(t.at("class"), codeTool, "the tool %s has the class read, and %s lists it as a write", t.ID, r.ID).fix("Give it the class of what it writes.")
		}
	}
	c.contradictions(&r.source, "the connector "+r.ID, operations, r.Denied, "denied_operations")
	exceeds := func(key string, own, registered []string) {
		if extra := minus(own, registered); len(extra) > 0 && len(tools) > 0 {
			c.fail(r.at(key, extra[0]), "R-7", "the %s of %s exceed the registry's: %s", key, r.ID, join(extra)).fix("Remove them, or add them to the tool first.")
		}
	}
	lacks := func(key string, own, required []string) {
		if missing := minus(required, own); len(missing) > 0 {
			c.fail(r.at(key), "R-8", "the connector %s lacks, under %s: %s", r.ID, key, join(missing)).fix("Review them, and add them to the record.")
		}
	}
	exceeds("allowed_profiles", r.Profiles, profiles)
	exceeds("allowed_scopes", r.Scopes, scopes)
	lacks("approval_required_for", r.Approvals, approvals)
	lacks("evidence_required", r.Evidence, evidence)
	lacks("required_controls", r.Controls, c.RequiredControls)
}
