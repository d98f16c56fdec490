package brief

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/countersign/countersign/internal/client"
	"github.com/countersign/countersign/internal/core/gate"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/format/match"
)

// Scope words all that a standing decision would admit.
func Scope(e *client.Scope, until format.Time) []Fact {
	b := e.Binding.Body
	facts := new(Brief)
	add := facts.term
	var tools []string
	open := map[string]bool{}
	for _, name := range e.Tools {
		t := b.Tools[name]
		tools = append(tools, strings.TrimSpace(fmt.Sprintf("%s (%s) %s", name, t.Class, t.Consequence)))
		for field := range t.Fields {
			open[field] = true
		}
		pointers, takesAny := gate.PrivateArguments(t)
		if takesAny {
			pointers = []string{"any argument that is not a field"}
		}
		for _, pointer := range pointers {
			if e.Example == nil {
				open[strings.TrimPrefix(pointer, "/")] = true
			}
		}
	}
	limits := slices.Concat(match.Describe(b.Match), match.Describe(e.Match))
	slices.Sort(limits)
	for _, limited := range []format.Match{b.Match, e.Match} {
		for field := range limited {
			delete(open, field)
		}
	}
	add("Actor", fmt.Sprintf("%s, while its profile is %s", e.Actor.Principal, e.Actor.Profile))
	add("Work", fmt.Sprintf("%s, until it stops or leaves the stage %s", e.Work, b.Attach.Stage))
	add("Binding", fmt.Sprintf("%s version %s, owned by %s", b.Name, b.Version, b.Owner))
	add("Tools", tools...)
	add("Only if", slices.Compact(limits)...)
	if e.Example != nil {
		add("Only if", "every other argument is that of action "+e.Example.Action.ID().Short())
	}
	add("Not limited", cmp.Or(strings.Join(slices.Sorted(maps.Keys(open)), ", "), "nothing"))
	add("Sandbox", b.Sandbox)
	add("Calls", describeCount(e.Count, b.MaxEffects))
	var windows []string
	for _, l := range slices.Concat(e.Limits, b.Limits) {
		windows = append(windows, l.String())
	}
	add("Limits", windows...)
	add("Until", until.String())
	if b.Gate.Threshold > 1 {
		add("Needs", fmt.Sprintf("%d approvers, of whom you are one", b.Gate.Threshold))
	}
	if len(b.Combination) > 0 {
		add("Rule of Two", "under "+strings.Join(b.Combination, ", ")+", this actor reads untrusted input, reaches sensitive data and changes state")
	}
	if b.BreakGlass {
		add("Break-glass", "this goes around the ordinary gate, and every packet will say so")
	}
	if b.Enforcement == format.Shadow {
		add("Shadow", "this binding is not enforced, so its calls run whatever you decide")
	}
	add("Question", b.Gate.Question)
	return facts.Terms
}

func describeCount(decision, binding int64) string {
	text := "any number"
	if decision > 0 {
		text = fmt.Sprint("at most ", decision)
	}
	if binding > 0 {
		text += fmt.Sprintf(", within the binding's %d for this work", binding)
	}
	return text
}
