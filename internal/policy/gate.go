package policy

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	gates "github.com/countersign/countersign/internal/core/gate"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/policy/doctrine"
)

// compileTerms says who decides on u's tools, on what, and for how long.
func (c *compiler) compileTerms(u *unit, t *terms) {
	u.Policy = c.Digest
	u.Enforcement = cmp.Or(t.Enforcement, format.Enforced)
	u.MaxEffects = t.Validity.MaxEffects
	u.Qualified = union(t.Preconditions.Qualification)
	u.Stop = union(t.Stop)
	u.Formerly = c.formerNames(u.source, u.Name, t.Formerly)
	if text := t.Validity.MaxDuration; text != "" {
		u.MaxDuration = seconds(text)
		if u.MaxDuration <= 0 {
			c.fail(u.at("validity", "maxDuration"), codeValue, "%.60q is not a duration of a second or more", text).
				fix("Write it like P7D, PT30M or 8h. Months and years have no fixed length.")
		}
	}
	for _, name := range minus(t.Profiles, c.profileNames()) {
		c.unknown(u.at("profiles", name), codeReference, "profile", name, c.profileNames())
	}
	for id, tool := range u.Tools {
		if t.Profiles != nil {
			tool.Profiles = intersect(tool.Profiles, t.Profiles)
		}
		tool.Protected = tool.Protected || t.Preconditions.HumanApproval != ""
		u.Tools[id] = tool
	}
	c.compileEvidence(u, t.Preconditions)
	c.compileGate(u, t, c.owner(u, t.Scope))
	c.checkGate(u, t)
	c.compileLimits(u, t.Limits)
}

func (c *compiler) owner(u *unit, names []string) *scope {
	u.Owner = orDefault(names)[0]
	if len(names) > 1 {
		c.fail(u.at("scope"), "C-3", "%s has several owning scopes: %s", u.Name, join(names)).fix("Keep one, and list the others under advisory.")
	}
	switch s := c.scopes[u.Owner]; {
	case s != nil:
		return s
	case len(names) > 0:
		c.unknown(u.at("scope"), "C-3", "scope", u.Owner, sortedKeys(c.scopes))
	case !u.ungated:
		c.fail(u.at("scope"), "C-3", "%s has no owning scope", u.Name).fix("Set scope to one of: %s.", join(sortedKeys(c.scopes)))
	}
	return &scope{}
}

func (c *compiler) compileEvidence(u *unit, p preconditions) {
	for _, name := range union(p.Evidence, p.Readiness) {
		at := u.at("preconditions", "evidence", name)
		e := c.evidence[name]
		if e == nil {
			c.unknown(at, codeReference, "evidence", name, sortedKeys(c.evidence))
			continue
		}
		r := e.requirement()
		u.Evidence = append(u.Evidence, r)
		if u.declared == nil {
			u.addField(r.Field)
		}
		c.needFieldOf(u, at, r.Field, func(t format.Tool) bool { return gates.OfEachFile(t, r) })
	}
}

func (c *compiler) compileGate(u *unit, t *terms, owner *scope) {
	g := cmp.Or(t.Gate, &gate{})
	if u.ungated {
		g = &gate{Mode: format.ModeDoctrine}
	}
	u.Gate = format.Gate{
		Escalation:   cmp.Or(t.Escalation.Role, owner.Escalation),
		Groups:       slices.Sorted(slices.Values(g.Groups)),
		Mode:         cmp.Or(g.Mode, format.ModeHuman),
		Presence:     g.Presence,
		Question:     g.Question,
		Standing:     g.Decisions == "standing" || g.Decisions == "standing-only",
		StandingOnly: g.Decisions == "standing-only",
		Threshold:    cmp.Or(g.Threshold, int64(len(g.Groups)), 1),
	}
	// A scope's constraints bind all its gates, and its preferences only those
	// that ask for doctrine.
	for _, clause := range owner.clauses(g.Key) {
		if clause.Hard || u.Gate.Mode != format.ModeHuman && !u.ungated {
			u.Gate.Doctrine = append(u.Gate.Doctrine, clause)
		}
	}
	c.checkClauses(g.Doctrine)
	for _, clause := range g.Doctrine {
		u.Gate.Doctrine = append(u.Gate.Doctrine, clause.compile())
		if !clause.Hard && u.Gate.Mode == format.ModeHuman {
			c.fail(clause.at(), codeDoctrine, "an %s gate would ignore the clause %s", format.ModeHuman, clause.ID).
				fix("Make the clause hard, or set the mode to %s.", format.ModeDoctrineThenHuman)
		}
	}
	if u.ungated {
		u.Gate.Doctrine = append(u.Gate.Doctrine, ungatedClause)
	}
	for _, a := range t.Advisory {
		if s := c.scopes[a.Scope]; s != nil {
			u.Gate.Advisory = append(u.Gate.Advisory, format.Advisor{Doctrine: s.clauses(g.Key), Owner: s.ID})
		} else {
			c.unknown(u.at("advisory"), codeReference, "scope", a.Scope, sortedKeys(c.scopes))
		}
	}
}

var ungatedClause = format.Clause{Name: "ungated", Verdict: format.Admit, When: "true"}

// clauses returns the doctrine that applies to the gate with this key.
func (s *scope) clauses(key string) (clauses []format.Clause) {
	for _, clause := range s.Doctrine {
		if clause.Gates == nil || slices.Contains(clause.Gates, key) {
			clauses = append(clauses, clause.compile())
		}
	}
	return clauses
}

func (c *clause) compile() format.Clause {
	return format.Clause{Hard: c.Hard, Name: c.ID, Verdict: c.Verdict, When: c.When}
}

func (c *compiler) checkGate(u *unit, t *terms) {
	g := u.Gate
	if g.Threshold < int64(len(g.Groups)) {
		c.fail(u.at("gate", "threshold"), codeGate, "%s takes an approver from each of %d groups, and has a threshold of %d", u.Name, len(g.Groups), g.Threshold).
			fix("Raise the threshold, or leave it out.")
	}
	if g.Escalation == "" && slices.ContainsFunc(g.Doctrine, func(c format.Clause) bool { return c.Verdict == format.Escalate }) {
		c.fail(u.at("gate"), codeGate, "the doctrine of %s can escalate, and nobody would hear", u.Name).fix("Name a group under escalation.")
	}
	protected := u.BreakGlass
	for _, tool := range u.Tools {
		protected = protected || tool.Protected
	}
	if protected && g.Mode == format.ModeDoctrine {
		c.fail(u.at("gate", "mode"), codeGate, "%s is break-glass or has a protected tool, and no human gate", u.Name).
			fix("Set the gate's mode to %s.", format.ModeHuman)
	}
	if t.Gate != nil && t.Gate.Blocking != nil && !*t.Gate.Blocking && u.Enforcement == format.Enforced {
		c.fail(u.at("gate", "blocking"), "C-7", "%s is presented as enforced, and its gate does not block", u.Name).
			fix("Remove blocking, or set enforcement to shadow.")
	}
	if slices.ContainsFunc(t.Advisory, func(a *advisor) bool { return a.Blocking }) {
		c.fail(u.at("advisory"), "C-7", "an advisory scope of %s is presented as blocking, and advice never blocks", u.Name).
			fix("Remove blocking, or move the constraint into the owning scope's doctrine.")
	}
}

// checkDoctrine checks the clauses of every scope, used or not.
func (c *compiler) checkDoctrine() {
	keys := c.gateKeys()
	for _, s := range c.Scopes {
		var clauses []*clause
		for _, sc := range s.Doctrine {
			clauses = append(clauses, &sc.clause)
			// A misspelt key would quietly switch a constraint off.
			for _, key := range minus(sc.Gates, keys) {
				c.unknown(sc.at("gates", key), codeReference, "gate with the key", key, keys)
			}
		}
		c.checkClauses(clauses)
	}
}

func (c *compiler) gateKeys() (keys []string) {
	add := func(g *gate) {
		if g != nil && g.Key != "" {
			keys = append(keys, g.Key)
		}
	}
	for _, b := range c.Bindings {
		add(b.Gate)
	}
	for _, s := range c.Shapes {
		for _, t := range s.Transitions {
			add(t.Gate)
		}
	}
	return union(keys)
}

func (c *compiler) checkClauses(clauses []*clause) {
	byID(c, "clause", clauses)
	for _, clause := range clauses {
		if err := doctrine.Validate(cmp.Or(clause.When, "true")); err != nil {
			c.fail(clause.at("when"), codeDoctrine, "the condition of %s: %v", clause.ID, err).
				fix(`Write CEL, like tool == "refund" && decimal(fields.amount) <= decimal("50").`)
		}
		if clause.Hard && clause.Verdict == format.Admit {
			c.fail(clause.at("hard"), codeDoctrine, "the constraint %s admits", clause.ID).fix("Remove hard, or refuse the opposite condition.")
		}
	}
}

var isoDuration = regexp.MustCompile(`^P(?:(\d{1,9})W)?(?:(\d{1,9})D)?(?:T(?:(\d{1,9})H)?(?:(\d{1,9})M)?(?:(\d{1,9})S)?)?$`)

// seconds reads an ISO 8601 or a Go duration, or days such as 7d, and returns 0 for anything else.
func seconds(text string) (total int64) {
	if days, ok := strings.CutSuffix(text, "d"); ok {
		text = "P" + days + "D"
	}
	parts := isoDuration.FindStringSubmatch(text)
	if parts == nil {
		d, _ := time.ParseDuration(text)
		return format.Seconds(d)
	}
	for i, unit := range []int64{7 * 86400, 86400, 3600, 60, 1} {
		n, _ := strconv.ParseInt(parts[i+1], 10, 64)
		total += n * unit
	}
	if total > format.Seconds(math.MaxInt64) {
		return 0
	}
	return total
}
