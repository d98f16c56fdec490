package brief

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/client"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/format/match"
	"github.com/countersign/countersign/internal/policy"
)

// Work describes a work item, with what the named actor can reach, or any can.
func Work(w *client.Work, actor string, findings policy.Findings) (_ *policy.View, err error) {
	if w.Shape == "" {
		return nil, w.Open(w.ID)
	}
	item := describeWork(w)
	if item.Reachable, err = reachable(w, actor); err != nil {
		return nil, err
	}
	var published []*format.Binding
	for _, b := range w.Published {
		published = append(published, b.Body)
	}
	return policy.WorkView(item, published, findings), nil
}

// reachable returns the tools that the named actor can reach, or that any can.
func reachable(w *client.Work, only string) ([]string, error) {
	if only != "" {
		if _, err := w.Actor(only); err != nil {
			return nil, err
		}
	}
	var tools []string
	for name, actor := range w.Actors() {
		if only == "" || name == only {
			tools = slices.AppendSeq(tools, maps.Keys(client.Reach(w.Published, w.Work, actor.Certificate)))
		}
	}
	slices.Sort(tools)
	return slices.Compact(tools), nil
}

func describeWork(w *client.Work) policy.Work {
	item := policy.Work{ID: w.ID, Shape: w.Shape, Stage: w.Stage, Stopped: w.Stopped, Decisions: map[string][]string{}, Totals: map[string][]string{}}
	for _, n := range w.Narrowings {
		parts := match.Describe(n.Match)
		if len(n.Tools) > 0 {
			parts = slices.Insert(parts, 0, "only "+strings.Join(n.Tools, ", "))
		}
		item.Narrowed = append(item.Narrowed, strings.Join(parts, "; "))
	}
	for _, b := range w.Bindings {
		for _, a := range b.Allowances {
			item.Totals[b.Name] = append(item.Totals[b.Name], a.String())
		}
		for _, d := range b.Decisions {
			item.Decisions[b.Name] = append(item.Decisions[b.Name], describeStanding(d))
		}
	}
	return item
}

func describeStanding(d api.Decision) string {
	s := d.Standing
	text := fmt.Sprintf("%s: %s admits %s by %s", d.ID.Short(), d.Approver, cmp.Or(s.Tool, "every tool"), s.Actor)
	if len(s.Match) > 0 {
		text += " if " + strings.Join(match.Describe(s.Match), " and ")
	}
	text += fmt.Sprintf(", until %s, used %d", d.NotAfter, d.Effects)
	if s.MaxEffects > 0 {
		text += fmt.Sprint(" of ", s.MaxEffects)
	}
	for _, a := range d.Allowances {
		text += "; " + a.String()
	}
	if d.Lapsed != nil {
		text += fmt.Sprintf("; ended (%s)", d.Lapsed.Reason)
	}
	return text
}
