package cli

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/internal/cli/shell"
	"github.com/countersign/countersign/internal/home"
	"github.com/countersign/countersign/internal/home/doctor"
	"github.com/countersign/countersign/internal/policy"
	"github.com/countersign/countersign/internal/targets/mux"
)

func (a *app) doctorCommand() *cobra.Command {
	var path string
	c := shell.Command("doctor", "Check expiry, file modes, clocks, what can be reached, and which roles share this home", "countersign doctor", 0, 0, func([]string) error {
		h, err := a.homeAsItIs()
		if err != nil {
			return err
		}
		var p *policy.Policy
		if path != "" {
			if p, err = policy.Load(mux.Kinds(), path); err != nil {
				return err
			}
		} else if _, err := os.Stat(h.Path(home.PolicyFile)); err == nil {
			if p, err = policy.Load(mux.Kinds(), h.Path(home.PolicyFile)); err != nil {
				a.Say("The home's policy cannot be read, so its hosts are left out: see `countersign policy check`.")
			}
		}
		findings := doctor.Examine(a.ctx, h, p)
		var rows [][]string
		for _, f := range findings {
			rows = append(rows, []string{f.Status, f.Check, f.Message})
		}
		if err := a.Result(findings, table(rows)); err != nil {
			return err
		}
		return findings.Err()
	})
	c.Long = c.Short + ".\n\nIt changes nothing. It exits with 0 if there are only warnings, and with 6 if\nsomething that this home needs cannot be reached."
	c.Flags().StringVar(&path, "policy", "", "the policy whose host controls to list, as a `PATH` (default the home's)")
	return c
}
