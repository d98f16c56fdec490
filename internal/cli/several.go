package cli

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/cli/shell"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home"
)

// allowSeveral lets a command take several ids.
func allowSeveral(c *cobra.Command, o *decideOptions, several func([]string, decideOptions) error) {
	c.Use += "..."
	oneID, one := c.Args, c.RunE
	c.Args = func(c *cobra.Command, args []string) error { return oneID(c, args[:min(1, len(args))]) }
	c.RunE = func(c *cobra.Command, args []string) error {
		switch {
		case len(args) == 1:
			return one(c, args)
		case o.draft != "":
			return errors.New("--draft takes one action")
		}
		return several(args, *o)
	}
}

// actions opens a session, and completes some ids, of which it drops repeats.
func (a *app) actions(who *home.Who, texts []string) (s *home.Session, ids []attest.ID, err error) {
	if s, err = a.session(who); err != nil {
		return nil, nil, err
	}
	for _, text := range texts {
		e, err := s.Resolve(a.ctx, text, format.KindAction)
		if err != nil {
			return nil, nil, err
		}
		if !slices.Contains(ids, e.ID()) {
			ids = append(ids, e.ID())
		}
	}
	return s, ids, nil
}

// approveSeveral is for actions that belong together, such as a release's files and its image.
func (a *app) approveSeveral(texts []string, o decideOptions) error {
	s, ids, err := a.actions(o.who, texts)
	if err != nil {
		return err
	}
	decisions, err := a.signDecisions(s, ids, o)
	if err != nil {
		return err
	}
	type approval struct {
		Action   attest.ID `json:"action"`
		Decision attest.ID `json:"decision"`
	}
	var all []approval
	var rows [][]string
	for i, id := range ids {
		all, rows = append(all, approval{id, decisions[i]}), append(rows, []string{id.Short(), "approved", string(decisions[i])})
	}
	return a.Result(all, table(rows))
}

// refuseSeveral signs nothing if an id names no action. After that, one action
// that cannot be refused spares none of the others.
func (a *app) refuseSeveral(texts []string, o decideOptions) error {
	s, ids, err := a.actions(o.who, texts)
	if err != nil {
		return fmt.Errorf("nothing was refused: %w", err)
	}
	type refusal struct {
		Action   attest.ID     `json:"action"`
		Decision attest.ID     `json:"decision,omitempty"`
		Error    *attest.Error `json:"error,omitempty"`
	}
	var all []refusal
	var rows [][]string
	var failures []error
	for _, id := range ids {
		decision, err := a.signDecision(s, id, o)
		all = append(all, refusal{id, decision, api.AsError(err)})
		if err != nil {
			rows, failures = append(rows, []string{id.Short(), "not refused", err.Error()}), append(failures, err)
		} else {
			rows = append(rows, []string{id.Short(), "refused", string(decision)})
		}
	}
	if err := a.Result(all, table(rows)); err != nil || len(failures) == 0 {
		return err
	}
	a.Say("%d of %d were not refused.", len(failures), len(ids))
	return shell.ExitCode(attest.ExitCode(failures[0]))
}
