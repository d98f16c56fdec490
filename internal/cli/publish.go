package cli

import (
	"cmp"
	"os/user"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/internal/ceremony"
	"github.com/countersign/countersign/internal/home"
	"github.com/countersign/countersign/internal/policy"
)

func (a *app) policyPublishCommand() *cobra.Command {
	var drafts *string
	var author string
	c := command("publish [PATH]", "Have the root sign a policy's bindings, and put them in force", "countersign policy publish", 0, 1, func(args []string) error {
		return a.ceremony(*drafts, func(_ *home.Home, c *ceremony.Ceremony) error {
			bindings, err := a.compilePolicy(args)
			if err != nil {
				return err
			}
			diff := policy.Plan(c.Published(), bindings)
			if err := diff.Err(); err != nil {
				return err
			}
			if len(diff.Changes) > 0 {
				a.say("%s", diff)
			}
			return c.Publish(diff.Publish, diff.Retire, cmp.Or(author, login()))
		})
	})
	drafts = draftsFlag(c)
	c.Flags().StringVar(&author, "author", "", "the `name` that the log keeps with the change (default the account's)")
	return c
}

func login() string {
	if u, err := user.Current(); err == nil {
		return u.Username
	}
	return ""
}
