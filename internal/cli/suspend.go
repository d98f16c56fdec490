package cli

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/cli/shell"
	"github.com/countersign/countersign/internal/client/ceremony"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home"
	"github.com/countersign/countersign/internal/text/visible"
)

func (a *app) suspendCommand() *cobra.Command {
	var who *home.Who
	var reason string
	c := shell.Command("suspend NAME", "Stop an actor, a tool, a binding or \"everything\" from the next claim on, until it is resumed",
		"countersign suspend agent --as alice --reason \"it is looping\"\ncountersign suspend everything --as alice", 1, 1, func(args []string) error {
			s, err := a.session(who)
			if err != nil {
				return err
			}
			change, err := s.Suspension(a.ctx, args[0], reason)
			if err != nil {
				return err
			}
			id, err := a.change(s, *change)
			if err != nil {
				return err
			}
			a.Say("Suspended %s. Approvals stay, and their actions wait. A write that is already claimed is not stopped.", visible.Line(change.Suspended.String()))
			return a.Result(map[string]any{"change": id, "suspended": change.Suspended}, "")
		})
	c.Long = c.Short + ".\n\nAny one approver can. Where a name is of several kinds, write actor:NAME,\ntool:NAME or binding:NAME."
	who = whoFlags(c, format.RoleApprover)
	c.Flags().StringVar(&reason, "reason", "", "why; this `text` enters the log")
	return c
}

type unsuspendOptions struct {
	who       *home.Who
	reason    string
	root, yes bool
	drafts    *string
}

func (a *app) unsuspendCommand() *cobra.Command {
	var o unsuspendOptions
	c := shell.Command("resume NAME", "Sign that what was suspended may go on", "countersign resume agent --as alice", 1, 1, func(args []string) error {
		if o.root {
			return a.unsuspendAsRoot(args[0], o)
		}
		return a.unsuspend(args[0], o)
	})
	c.Long = c.Short + ".\n\nIt takes the approvals of every gate that it opens, within a day of each other,\nand exits with 3 until it has them. For a ledger, see \"ledger resume\"."
	o.who, o.drafts = whoFlags(c, format.RoleApprover), draftsFlag(c)
	c.Flags().StringVar(&o.reason, "reason", "", "why; this `text` enters the log")
	c.Flags().BoolVar(&o.root, "root", false, "have the root sign, in place of the approvers")
	c.Flags().BoolVarP(&o.yes, "yes", "y", false, "do not ask")
	c.MarkFlagsMutuallyExclusive("root", "as")
	return c
}

// resumption shows a suspension, and asks at a terminal whether to end it.
func (a *app) resumption(s *home.Session, name string, o unsuspendOptions) (*format.Change, error) {
	change, suspension, err := s.Resumption(a.ctx, name, o.reason)
	if err != nil {
		return nil, err
	}
	a.Say("%s. Once it is resumed, the approved actions that it held can run.", visible.Line(suspension.String()))
	if o.yes || a.terminal() == nil {
		return change, nil
	}
	return change, a.confirm("Resume it?")
}

func (a *app) unsuspend(name string, o unsuspendOptions) error {
	s, err := a.session(o.who)
	if err != nil {
		return err
	}
	change, err := a.resumption(s, name, o)
	if err != nil {
		return err
	}
	id, err := a.change(s, *change)
	if err != nil {
		return err
	}
	restrained, err := s.Authority.Restraints(a.ctx)
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(restrained.Suspensions, func(s api.Suspension) bool { return s.Suspended == change.Suspended }); i >= 0 {
		if lacks := restrained.Suspensions[i].Lacks; lacks != nil {
			return fmt.Errorf("signed, and it stays suspended: %w", lacks)
		}
		return attest.Conflict.Errorf("signed, but the policy has changed meanwhile: run this again")
	}
	a.Say("Resumed %s.", visible.Line(change.Suspended.String()))
	return a.Result(map[string]any{"change": id, "resumed": change.Suspended}, "")
}

func (a *app) unsuspendAsRoot(name string, o unsuspendOptions) error {
	s, err := a.session(nil)
	if err != nil {
		return err
	}
	change, err := a.resumption(s, name, o)
	if err != nil {
		return err
	}
	return a.ceremony(*o.drafts, func(_ *home.Home, c *ceremony.Ceremony) error { return c.Change(*change) })
}
