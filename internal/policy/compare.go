package policy

import (
	"reflect"
	"slices"
	"strings"

	gates "github.com/countersign/countersign/internal/core/gate"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/format/match"
)

// compare notes each difference between two bindings of one name.
func (c *Change) compare(a, b *format.Binding) {
	if a.IsRule() {
		c.compareRules(a.Workload, b.Workload)
	}
	c.compareTools(a.Tools, b.Tools)
	c.compareMatch(a.Match, b.Match)
	c.compareGate(a.Gate, b.Gate)
	c.compareEvidence(a, b)
	ranked(c, "enforcement", a.Enforcement, b.Enforcement, format.Shadow, format.Enforced, format.Off)
	ranked(c, "packets", a.Packets, b.Packets, false, true)
	c.limit("maxDuration in seconds", a.MaxDuration, b.MaxDuration)
	c.limit("maxEffects", a.MaxEffects, b.MaxEffects)
	c.compareLimits(a.Limits, b.Limits)
	c.set("qualification", a.Qualified, b.Qualified, Narrows, Widens)
	c.set("stop", a.Stop, b.Stop, Narrows, Widens)
	c.set("the Rule of Two combination", a.Combination, b.Combination, Narrows, Widens)
	c.set("capabilities", a.Capabilities, b.Capabilities, Explicit, Explicit)
	c.set("formerly", a.Formerly, b.Formerly, Narrows, Explicit) // the ledger keeps a name that is dropped
	c.differs(Explicit, "the host matrix", a.Hosts, b.Hosts)
	c.differs(Explicit, "known_bypasses", bypassesOf(a), bypassesOf(b))
	c.others("", *content(a), *content(b), "Tools", "Match", "Gate", "Evidence", "Enforcement", "Packets",
		"MaxDuration", "MaxEffects", "Limits", "Qualified", "Stop", "Combination", "Capabilities", "Formerly", "Hosts", "Ext", "Version", "Workload")
	if len(c.Details) == 0 {
		c.note(Explicit, "only the version changes")
	}
}

// others notes as widening any change to a member of a struct that has no rule
// of its own, so that a member added later cannot pass as harmless.
func (c *Change) others(prefix string, a, b any, ruled ...string) {
	x, y := reflect.ValueOf(a), reflect.ValueOf(b)
	for _, f := range reflect.VisibleFields(x.Type()) {
		if name, _, _ := strings.Cut(f.Tag.Get("json"), ","); !slices.Contains(ruled, f.Name) {
			c.differs(Widens, prefix+name, x.FieldByIndex(f.Index).Interface(), y.FieldByIndex(f.Index).Interface())
		}
	}
}

func (c *Change) differs(effect Effect, what string, a, b any) {
	if !equal(a, b) {
		c.note(effect, "%s: %s becomes %s", what, spell(a), spell(b))
	}
}

// spell writes a value as the root would sign it.
func spell(v any) string {
	data, _ := format.Marshal(v) // it is part of a binding, so it encodes
	if text := string(data); !slices.Contains([]string{"null", "[]", "{}", `""`}, text) {
		return text
	}
	return "none"
}

// set notes the names that a list gains and loses.
func (c *Change) set(what string, a, b []string, gain, loss Effect) {
	if added := minus(b, a); len(added) > 0 {
		c.note(gain, "%s: adds %s", what, join(added))
	}
	if removed := minus(a, b); len(removed) > 0 {
		c.note(loss, "%s: drops %s", what, join(removed))
	}
}

func narrowsIf(ok bool) Effect {
	if ok {
		return Narrows
	}
	return Widens
}

// ranked notes a move among values that are listed from the widest.
func ranked[T comparable](c *Change, what string, a, b T, order ...T) {
	if a != b {
		c.note(narrowsIf(slices.Index(order, b) > slices.Index(order, a)), "%s: %#v becomes %#v", what, a, b)
	}
}

// limit notes a change to a ceiling for which 0 means none.
func (c *Change) limit(what string, a, b int64) {
	switch {
	case a == b:
	case a == 0:
		c.note(Narrows, "%s: no limit becomes %d", what, b)
	case b == 0:
		c.note(Widens, "%s: %d becomes no limit", what, a)
	default:
		c.note(narrowsIf(b < a), "%s: %d becomes %d", what, a, b)
	}
}

func (c *Change) compareTools(a, b map[string]format.Tool) {
	c.set("tools", sortedKeys(a), sortedKeys(b), Widens, Narrows)
	for _, id := range intersect(sortedKeys(a), sortedKeys(b)) {
		x, y := a[id], b[id]
		c.set(id+" profiles", x.Profiles, y.Profiles, Widens, Narrows)
		ranked(c, id+" protected", x.Protected, y.Protected, false, true)
		c.set(id+" tags", x.Tags, y.Tags, Explicit, Explicit) // what they cause shows in the combination
		c.differs(Explicit, id+" consequence", x.Consequence, y.Consequence)
		c.set(id+" formerly", x.Formerly, y.Formerly, Narrows, Explicit)
		c.others(id+" ", x, y, "Profiles", "Protected", "Tags", "Consequence", "Formerly")
	}
}

func (c *Change) compareMatch(a, b format.Match) {
	for _, name := range union(sortedKeys(a), sortedKeys(b)) {
		x, had := a[name]
		y, has := b[name]
		switch {
		case !had:
			c.note(Narrows, "%s must now be %s", name, match.DescribeRule(y))
		case !has:
			c.note(Widens, "%s need no longer be %s", name, match.DescribeRule(x))
		case !equal(x, y):
			effect := narrowsIf(implies(y, x))
			if effect == Narrows && implies(x, y) {
				effect = Explicit
			}
			c.note(effect, "%s was %s, and must now be %s", name, match.DescribeRule(x), match.DescribeRule(y))
		}
	}
}

func (c *Change) compareGate(a, b format.Gate) {
	if a.Mode != b.Mode {
		// Only in this pair do the same people decide, and on no more than before.
		c.note(narrowsIf(a.Mode == format.ModeDoctrineThenHuman && b.Mode == format.ModeHuman), "mode: %s becomes %s", a.Mode, b.Mode)
	}
	if a.Threshold != b.Threshold {
		c.note(narrowsIf(b.Threshold > a.Threshold), "threshold: %d becomes %d", a.Threshold, b.Threshold)
	}
	if !slices.Equal(a.Groups, b.Groups) {
		c.note(narrowsIf(gates.FewerPanels(a, b)), "groups: [%s] becomes [%s]", join(a.Groups), join(b.Groups))
	}
	ranked(c, "presence", a.Presence, b.Presence, "", format.PresenceTouch, format.PresenceVerified)
	ranked(c, "standing decisions", a.Standing, b.Standing, true, false)
	ranked(c, "only standing decisions", a.StandingOnly, b.StandingOnly, false, true)
	c.differs(narrowsIf(stricter(a, b)), "doctrine", a.Doctrine, b.Doctrine)
	c.differs(Explicit, "the question", a.Question, b.Question)
	c.differs(Explicit, "advisory", a.Advisory, b.Advisory)
	c.others("", a, b, "Mode", "Threshold", "Groups", "Presence", "Standing", "StandingOnly", "Doctrine", "Question", "Advisory")
}

// stricter reports whether b's doctrine is a's with clauses put in that refuse,
// or with clauses that admit taken off the end. A clause that fails holds the
// action, so the second is safe only if no person can decide in its place.
func stricter(a, b format.Gate) bool {
	left := a.Doctrine
	for _, clause := range b.Doctrine {
		if len(left) > 0 && left[0] == clause {
			left = left[1:]
		} else if clause.Verdict != format.Refuse {
			return false
		}
	}
	noPeople := b.Mode == format.ModeDoctrine && b.Escalation == ""
	return len(left) == 0 || noPeople && !slices.ContainsFunc(left, func(c format.Clause) bool { return c.Verdict != format.Admit })
}

func (c *Change) compareEvidence(a, b *format.Binding) {
	before, after := each(a.Evidence, requirementName), each(b.Evidence, requirementName)
	// Doctrine that looks at the evidence might admit because there is more.
	blind := !slices.ContainsFunc(b.Gate.Doctrine, func(c format.Clause) bool { return strings.Contains(c.When, "evidence") })
	c.set("evidence", before, after, narrowsIf(blind), Widens)
	for _, r := range a.Evidence {
		if i := slices.Index(after, r.Name); i >= 0 {
			c.differs(Widens, "the evidence "+r.Name, r, b.Evidence[i])
		}
	}
}

func requirementName(r format.Requirement) string { return r.Name }
