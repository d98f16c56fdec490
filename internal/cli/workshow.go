package cli

import (
	"cmp"
	"slices"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/cli/shell"
	"github.com/countersign/countersign/internal/home"
	"github.com/countersign/countersign/internal/inbox/brief"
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
	c := shell.Command("show [ID]", "Show a work item: its stage, its standing decisions and what is reachable",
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
	findings, err := a.sourceFindings(o)
	if err != nil {
		return err
	}
	view, err := brief.Work(w, o.actor, findings)
	if err != nil {
		return err
	}
	text := view.String()
	if o.mermaid {
		text = view.Mermaid()
	}
	return a.Result(struct {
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
