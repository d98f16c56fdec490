package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/gateway"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/cli/shell"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/inbox/brief"
	"github.com/countersign/countersign/internal/text/visible"
)

// A recovery is a gateway's report, with what people have signed about it.
type recovery struct {
	*gateway.Report
	Release *api.Release `json:"release,omitempty"`
}

func (a *app) recoverCommand() *cobra.Command {
	var principal string
	c := shell.Command("recover", "Settle the claims that a crash left open, by reading only", `countersign recover`, 0, 0, func([]string) error {
		return a.recoverAll(principal)
	})
	c.Flags().StringVar(&principal, "as", "", "the gateway's `name`, if there are several")
	return c
}

func (a *app) recoverAll(principal string) error {
	s, err := a.session(nil)
	if err != nil {
		return err
	}
	g, err := s.Gateway(a.ctx, principal)
	if err != nil {
		return err
	}
	reports, failure := g.Recover(a.ctx, "")
	if len(reports) == 0 && failure != nil {
		return failure
	}
	if len(reports) == 0 {
		a.Say("There is nothing to settle. A write that is still being made is left to its gateway.")
	}
	var all []recovery
	var text strings.Builder
	var unresolved []string
	for _, r := range reports {
		status, err := s.Authority.Status(a.ctx, r.Action)
		if err != nil {
			status = new(api.Status) // the report is still worth printing
		}
		if failure == nil {
			failure = err
		}
		r.Released = r.Released || status.Freed()
		all = append(all, recovery{r, status.Release})
		text.WriteString(describeRecovery(r, status))
		if status.Unsettled() {
			unresolved = append(unresolved, r.Action.Short())
		}
	}
	if failure == nil && len(unresolved) > 0 {
		failure = attest.OutcomeUnresolved.Errorf("still unresolved: %s. Look again later; a write that will never land is for its approvers to `countersign release`", strings.Join(unresolved, ", "))
	}
	if err := a.Result(all, text.String()); err != nil {
		return err
	}
	return failure
}

// describeRecovery returns a report's line, and under it what the line leaves unsaid.
func describeRecovery(r *gateway.Report, s *api.Status) string {
	if s.Freed() {
		text := fmt.Sprintf("%s  %s  %s by %s\n", r.Action.Short(), r.Dispatch, api.Released, visible.Line(brief.Release(s.Release)))
		if r.Seen != "" {
			text += "  the probe found that " + visible.Line(r.Seen) + "\n"
		}
		return text
	}
	text := describeReport(r)
	if why := explain(r); why != "" {
		text += "  " + visible.Line(why) + "\n"
	}
	if s.Release != nil {
		text += fmt.Sprintf("  its release was signed by %s; %s\n", visible.Line(brief.Release(s.Release)), brief.ReleaseProgress(s))
	}
	return text
}

// explain says what an outcome rests on, unless that is the probe's sight of the effect.
func explain(r *gateway.Report) string {
	if err := r.Err(); err != nil {
		return err.Error()
	}
	if r.Outcome == format.Unobserved {
		return brief.TargetsWord
	}
	return ""
}
