package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/format/match"
	"github.com/countersign/countersign/internal/text/english"
	"github.com/countersign/countersign/verify"
)

// approvers returns the bare names of those whose decisions an action cites.
func approvers(a *verify.Action) string {
	var names []string
	for _, d := range a.Decisions {
		names = append(names, d.Approver)
	}
	slices.Sort(names)
	return cmp.Or(strings.Join(names, ", "), "nobody")
}

// kindWords returns a decision's kind, and says so if no person made a standing one.
func kindWords(d verify.Decision) string {
	if d.Standing && d.Kind != verify.Standing {
		return d.Kind + ", standing"
	}
	return d.Kind
}

// why returns a signer's reason in quotes, so that it cannot pass for our words, and the clause that decided.
func why(reason, doctrine string) string {
	var parts []string
	if reason != "" {
		parts = append(parts, quoted(reason))
	}
	if doctrine != "" {
		parts = append(parts, "by the doctrine "+quoted(doctrine))
	}
	return cmp.Or(strings.Join(parts, ", "), "no reason given")
}

func quoted(text string) string { return `"` + strings.ReplaceAll(text, `"`, `""`) + `"` }

// covers says which actions a standing decision is for.
func covers(s *verify.Scope) string {
	text := fmt.Sprintf("%s by %s", cmp.Or(s.Tool, "any tool of the binding"), s.Actor)
	rules := format.Match{}
	for name, rule := range s.Match {
		rules[name] = format.Rule(rule)
	}
	if len(rules) > 0 {
		text += ", where " + strings.Join(match.Describe(rules), ", and ")
	}
	return text
}

// bounds says how much a standing decision admits, and until when.
func bounds(d verify.Decision) string {
	parts := []string{"any number of actions"}
	if most := d.Scope.MaxEffects; most > 0 {
		parts[0] = "at most " + english.Count(most, "action")
	} else if len(d.Scope.Limits) > 0 {
		parts = nil
	}
	for _, limit := range d.Scope.Limits {
		parts = append(parts, limit.String())
	}
	return strings.Join(append(parts, "until "+stamp(d.NotAfter)), "; ")
}

// admitted says what a standing decision admitted in the period.
func admitted(s *verify.StandingApproval) string {
	switch s.Admitted {
	case 0:
		return "no action in the period"
	case 1:
		return "1 action, at " + stamp(s.First)
	}
	return fmt.Sprintf("%s, from %s to %s", english.Count(s.Admitted, "action"), stamp(s.First), stamp(s.Last))
}

// use says what a packet knows of the actions that a standing decision admitted.
func use(d verify.Decision) string {
	if d.Use == 0 {
		return "this action; only an audit shows any others"
	}
	return fmt.Sprintf("this action, which the claim counts as number %s under it; only an audit shows any others", english.Number(d.Use))
}

// A Group is one approver's decisions of one kind, for one actor's calls of a tool under a binding.
type Group struct {
	Approver, Kind, Tool, Actor, Binding, Owner string
}

// A Total says how many decisions a group holds, and how many actions cite them.
type Total struct {
	Group
	Decisions, Actions int64
}

// totals counts approvals, so that one decision is one however many actions it admits.
type totals struct {
	of      map[Group]*Total
	counted map[standingIn]bool
}

type standingIn struct {
	total    *Total
	decision attest.ID
}

func (t *totals) add(a *verify.Action) {
	if t.of == nil {
		t.of, t.counted = map[Group]*Total{}, map[standingIn]bool{}
	}
	cite := func(approver, kind string) *Total {
		g := Group{approver, kind, a.Tool, a.Actor, bindingName(a.Binding), a.Binding.Owner}
		if t.of[g] == nil {
			t.of[g] = &Total{Group: g}
		}
		t.of[g].Actions++
		return t.of[g]
	}
	if len(a.Decisions) == 0 {
		cite("nobody", "none")
	}
	for _, d := range a.Decisions {
		in := standingIn{cite(d.Approver, kindWords(d)), d.ID}
		if !t.counted[in] {
			in.total.Decisions++
		}
		if d.Standing {
			t.counted[in] = true
		}
	}
}

// Totals returns who approved what, with the most actions first.
func (a *Audit) Totals() (all []*Total) {
	for _, total := range a.totals.of {
		all = append(all, total)
	}
	slices.SortFunc(all, func(x, y *Total) int {
		return cmp.Or(cmp.Compare(y.Actions, x.Actions), strings.Compare(fmt.Sprint(x.Group), fmt.Sprint(y.Group)))
	})
	return all
}
