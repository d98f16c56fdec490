package cli

import (
	"cmp"
	"os/user"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/cli/shell"
	"github.com/countersign/countersign/internal/client/ceremony"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home"
	"github.com/countersign/countersign/internal/policy"
)

type publishOptions struct {
	afresh *[]string
	author string
	lists  []string // saved replies to tools/list, as ID=FILE
	yes    bool
}

func (a *app) policyPublishCommand() *cobra.Command {
	var drafts *string
	var o publishOptions
	c := shell.Command("publish [PATH]", "Have the root sign a policy's bindings, and put them in force", "countersign policy publish", 0, 1, func(args []string) error {
		return a.ceremony(*drafts, func(h *home.Home, c *ceremony.Ceremony) error { return a.publish(h, c, args, o) })
	})
	drafts, o.afresh = draftsFlag(c), afreshFlag(c)
	c.Flags().StringVar(&o.author, "author", "", "the `name` that the log keeps with the change (default the account's)")
	c.Flags().StringArrayVar(&o.lists, "tools", nil, "for C-6, a connector's saved reply to tools/list, as `ID=FILE` (default ask the home's server)")
	c.Flags().BoolVarP(&o.yes, "yes", "y", false, "retire bindings without being asked")
	return c
}

func (a *app) publish(h *home.Home, c *ceremony.Ceremony, args []string, o publishOptions) error {
	p, err := a.loadPolicy(args)
	if err != nil {
		return err
	}
	bindings, err := p.Compile()
	if err != nil {
		return err
	}
	diff := planPolicy(c, bindings, *o.afresh)
	if err := diff.Err(); err != nil {
		return err
	}
	if err := a.confirmReach(p, diff, o.lists); err != nil {
		return err
	}
	if err := a.listEnded(h, diff, c.Last); err != nil {
		return err
	}
	if len(diff.Changes) > 0 {
		a.Say("%s", diff)
	}
	// A script may retire only what nothing rests on, since publishing it again undoes that.
	if !o.yes && len(diff.Retire) > 0 && (a.terminal() != nil || diff.Loses(c.State.Used.Bindings, *o.afresh)) {
		if err := a.confirm("Retire " + strings.Join(diff.Retire, ", ") + "?"); err != nil {
			return err
		}
	}
	return c.Publish(diff.Publish, diff.Retire, cmp.Or(o.author, login()))
}

// confirmReach runs C-6 on the servers whose reach a revision says that it only makes explicit.
func (a *app) confirmReach(p *policy.Policy, diff *policy.Diff, lists []string) error {
	unlisted := slices.DeleteFunc(p.Restated(diff), func(id string) bool {
		return slices.ContainsFunc(lists, func(pair string) bool { return strings.HasPrefix(pair, id+"=") })
	})
	if len(unlisted)+len(lists) == 0 {
		return nil
	}
	live, err := a.liveTools(liveServers{connectors: unlisted, lists: lists, launch: new(launch)})
	if err != nil {
		return attest.PolicyRefused.Errorf("C-6 must confirm that this change reaches nothing new, and %v: list the server in config.yaml, or pass --tools ID=FILE", err)
	}
	return p.Report(a.ctx, live).Findings.Err()
}

func afreshFlag(c *cobra.Command) *[]string {
	return c.Flags().StringArray("afresh", nil, "give up the effect keys or the spent budget of the tool or binding with this `name`")
}

// planPolicy returns what publishing next would do to a ledger.
func planPolicy(c *ceremony.Ceremony, next []*format.Binding, afresh []string) *policy.Diff {
	past := policy.Past{UsedTools: c.State.Used.Tools, UsedBindings: c.State.Used.Bindings}
	for e := range c.Statements.All() {
		if b, ok := format.PredicateOf(e).(*format.Binding); ok {
			past.Published = append(past.Published, b)
		}
	}
	diff := policy.Plan(c.PublishedPolicy(), next)
	diff.Keep(past, afresh)
	return diff
}

func login() string {
	if u, err := user.Current(); err == nil {
		return u.Username
	}
	return ""
}
