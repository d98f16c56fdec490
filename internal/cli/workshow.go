package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/client"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home"
	"github.com/countersign/countersign/internal/match"
	"github.com/countersign/countersign/internal/policy"
)

type workShowOptions struct {
	who           *home.Who
	actor, source string
	servers       liveServers
	mermaid       bool
}

func (a *app) workShowCommand() *cobra.Command {
	var o workShowOptions
	c := command("show [ID]", "Show a work item: its stage, its standing decisions and what is reachable",
		"countersign work show\ncountersign work show SHOP-142 --actor builder --mermaid", 0, 1, func(args []string) error {
			return a.showWork(cmp.Or(args...), o)
		})
	o.who = whoFlags(c, "")
	f := c.Flags()
	f.StringVar(&o.actor, "actor", "", "show what the actor of this `name` can reach (default what any can)")
	f.BoolVar(&o.mermaid, "mermaid", false, "print a Mermaid flowchart")
	f.StringVar(&o.source, "policy", "", "add the C-6 and C-8 findings of the policy at this `path`")
	f.StringArrayVar(&o.servers.lists, "tools", nil, "with --policy, a connector's saved reply to tools/list, as `ID=FILE`")
	return c
}

func (a *app) showWork(id string, o workShowOptions) error {
	_, w, err := a.work(anyone(o.who), id)
	if err != nil {
		return err
	}
	if w.Shape == "" {
		return w.Open(w.ID)
	}
	item := describeWork(w)
	if item.Reachable, err = reachable(w, o.actor); err != nil {
		return err
	}
	findings, err := a.sourceFindings(o)
	if err != nil {
		return err
	}
	var published []*format.Binding
	for _, b := range w.Published {
		published = append(published, b.Body)
	}
	view := policy.WorkView(item, published, findings)
	text := view.String()
	if o.mermaid {
		text = view.Mermaid()
	}
	return a.result(struct {
		*policy.View
		InForce []api.WorkBinding `json:"inForce"`
	}{view, w.Bindings}, text)
}

// sourceFindings checks a policy's source, which the ledger does not hold.
func (a *app) sourceFindings(o workShowOptions) (policy.Findings, error) {
	if o.source == "" && len(o.servers.lists) == 0 {
		return nil, nil
	}
	p, err := a.loadPolicy(slices.DeleteFunc([]string{o.source}, func(path string) bool { return path == "" }))
	if err != nil {
		return nil, err
	}
	live, err := a.liveTools(o.servers)
	if err != nil {
		return nil, err
	}
	return p.View(live).Findings, nil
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
			tools = slices.AppendSeq(tools, maps.Keys(client.Reach(w.Published, w.State(), actor.Certificate)))
		}
	}
	slices.Sort(tools)
	return slices.Compact(tools), nil
}

func describeWork(w *client.Work) policy.Work {
	item := policy.Work{ID: w.ID, Shape: w.Shape, Stage: w.Stage, Stopped: w.Stopped, Decisions: map[string][]string{}}
	for _, n := range w.Narrowings {
		parts := match.Describe(n.Match)
		if len(n.Tools) > 0 {
			parts = slices.Insert(parts, 0, "only "+strings.Join(n.Tools, ", "))
		}
		item.Narrowed = append(item.Narrowed, strings.Join(parts, "; "))
	}
	for _, b := range w.Bindings {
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
	if d.Lapsed != nil {
		text += fmt.Sprintf("; ended (%s)", d.Lapsed.Reason)
	}
	return text
}
