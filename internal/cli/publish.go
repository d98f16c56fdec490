package cli

import (
	"cmp"
	"os/user"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/internal/ceremony"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home"
	"github.com/countersign/countersign/internal/policy"
)

func (a *app) policyPublishCommand() *cobra.Command {
	var drafts *string
	var afresh *[]string
	var author string
	c := command("publish [PATH]", "Have the root sign a policy's bindings, and put them in force", "countersign policy publish", 0, 1, func(args []string) error {
		return a.ceremony(*drafts, func(_ *home.Home, c *ceremony.Ceremony) error {
			bindings, err := a.compilePolicy(args)
			if err != nil {
				return err
			}
			diff := planPolicy(c, bindings, *afresh)
			if err := diff.Err(); err != nil {
				return err
			}
			if len(diff.Changes) > 0 {
				a.say("%s", diff)
			}
			return c.Publish(diff.Publish, diff.Retire, cmp.Or(author, login()))
		})
	})
	drafts, afresh = draftsFlag(c), afreshFlag(c)
	c.Flags().StringVar(&author, "author", "", "the `name` that the log keeps with the change (default the account's)")
	return c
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
	diff := policy.Plan(c.Published(), next)
	diff.Keep(past, afresh)
	return diff
}

func login() string {
	if u, err := user.Current(); err == nil {
		return u.Username
	}
	return ""
}
