package gate

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/format/match"
)

// Stricter returns what a asks of a call of a tool that b does not. If both
// reach the call and there is any such thing, b must not admit it.
//
// Break-glass is the one exception: it is compared only with its own kind.
func Stricter(a, b *format.Binding, tool string) []string {
	if a.Enforcement != format.Enforced || b.Enforcement != format.Enforced || a.BreakGlass != b.BreakGlass {
		return nil
	}
	more := demands(a, b, tool)
	// Two equal budgets would add up, so the first by name takes the calls that they share.
	if len(more) == 0 && (a.MaxEffects > 0 || len(a.Limits) > 0) && a.Name < b.Name && len(demands(b, a, tool)) == 0 {
		return []string{"that the call counts against its own budget"}
	}
	return more
}

func demands(a, b *format.Binding, tool string) (more []string) {
	ask := func(only bool, what string, args ...any) {
		if only {
			more = append(more, fmt.Sprintf(what, args...))
		}
	}
	x, y := a.Gate, b.Gate
	people := x.Mode != format.ModeDoctrine
	presences := []string{"", format.PresenceTouch, format.PresenceVerified}
	ask(NeedsHuman(a, tool) && !NeedsHuman(b, tool), "a person's decision")
	ask(!NeedsHuman(a, tool) && !NeedsHuman(b, tool) && admitsLess(x.Doctrine, y.Doctrine), "that its own doctrine admits the call")
	ask(people && a.Owner != b.Owner, "a decision of the scope %s", a.Owner)
	ask(x.Threshold > y.Threshold, "%d approvals", x.Threshold)
	ask(!FewerPanels(x, y), "approvers of the groups %q", x.Groups)
	ask(slices.Index(presences, x.Presence) > slices.Index(presences, y.Presence), "the presence %q", x.Presence)
	ask(people && !x.Standing && y.Standing, "an exact decision")
	ask(y.Escalation == "" && slices.ContainsFunc(x.Doctrine, gives(format.Escalate)), "a role to escalate to")
	for _, r := range a.Evidence {
		ask(!slices.ContainsFunc(b.Evidence, func(other format.Requirement) bool { return sameRequirement(r, other) }), "the evidence %s", r.Name)
	}
	for _, q := range a.Qualified {
		ask(!slices.Contains(b.Qualified, q), "the qualification %s", q)
	}
	ask(lower(a.MaxDuration, b.MaxDuration), "decisions of at most %d seconds", a.MaxDuration)
	ask(lower(a.MaxEffects, b.MaxEffects), "a budget of %d", a.MaxEffects)
	for _, l := range a.Limits {
		ask(!Bounds(b.Limits, l), "%s", l)
	}
	ask(TakesGrant(a, tool) && !TakesGrant(b, tool), "a packet")
	return more
}

// Bounds reports whether calls that keep to some limits also keep to another.
func Bounds(limits []format.Limit, l format.Limit) bool {
	return slices.ContainsFunc(limits, func(own format.Limit) bool {
		order, ok := match.CompareDecimals(own.Most(), l.Most())
		return own.Sum == l.Sum && own.By == l.By && ok && order <= 0 && own.Per >= l.Per && (own.Hard || !l.Hard)
	})
}

// lower compares two ceilings, of which 0 means none.
func lower(a, b int64) bool { return a > 0 && (b == 0 || a < b) }

func sameRequirement(a, b format.Requirement) bool {
	a.Name, b.Name = "", ""
	return reflect.DeepEqual(a, b)
}

func gives(verdict string) func(format.Clause) bool {
	return func(c format.Clause) bool { return c.Verdict == verdict }
}

// admitsLess reports whether b's doctrine might admit a call that a's leaves
// waiting. Conditions are compared as text. Refusals, escalations and hard
// holds are left out, since they bind every binding of the call anyway.
func admitsLess(a, b []format.Clause) bool {
	has := func(clauses []format.Clause, verdict, when string) bool {
		return slices.ContainsFunc(clauses, func(c format.Clause) bool { return c.Verdict == verdict && c.When == when })
	}
	if slices.ContainsFunc(a, func(c format.Clause) bool { return c.Verdict == format.Hold && !c.Hard && !has(b, format.Hold, c.When) }) {
		return true
	}
	return !has(a, format.Admit, "true") && slices.ContainsFunc(b, func(c format.Clause) bool { return c.Verdict == format.Admit && !has(a, format.Admit, c.When) })
}

// FewerPanels reports whether every panel that satisfies b's groups holds one
// that satisfies a's. A new group also brings new people, who could fill the
// seats that a's threshold has beyond its groups.
func FewerPanels(a, b format.Gate) bool {
	unseated, newcomers := slices.Clone(a.Groups), false
	for _, group := range b.Groups {
		if i := slices.Index(unseated, group); i >= 0 {
			unseated = slices.Delete(unseated, i, i+1)
		}
		newcomers = newcomers || !slices.Contains(a.Groups, group)
	}
	spareSeats := a.Threshold > int64(len(a.Groups))
	return len(a.Groups) == 0 || len(unseated) == 0 && (!spareSeats || !newcomers)
}

// AppliesTo reports whether a binding has a say in a call, even one that it
// would not admit. An actor does not escape it by lacking a qualification, nor
// by writing a number in a form that its limits cannot read.
func AppliesTo(b *format.Binding, actor *format.Certificate, a *format.Action) bool {
	if !slices.Contains(b.Tools[a.Tool].Profiles, actor.Profile) {
		return false
	}
	for name, rule := range b.Match {
		value, ok := a.Fields[name]
		if _, decimal := match.CompareDecimals(value, "0"); !decimal {
			rule.Min, rule.Max = "", ""
		}
		if !ok || !match.Holds(rule, value) {
			return false
		}
	}
	return true
}
