package cli

import "github.com/spf13/cobra"

func (a *app) policyCommand() *cobra.Command {
	return group("policy", "Check, compare, show and publish a policy", a.policyPublishCommand())
}
