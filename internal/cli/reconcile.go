package cli

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/cli/shell"
	"github.com/countersign/countersign/internal/client/reconcile"
	"github.com/countersign/countersign/internal/targets/git"
	"github.com/countersign/countersign/internal/text/english"
)

func (a *app) reconcileCommand() *cobra.Command {
	var r api.ReconcileRequest
	c := shell.Command("reconcile TOOL", "Have the probe list a branch, and log each change that has no packet",
		"countersign reconcile git.merge\ncountersign reconcile git.merge --repo git@git.example:shop/api.git --branch release", 1, 1, func(args []string) (err error) {
			if r.Tool = args[0]; r.Repo != "" {
				if r.Repo, err = git.Normalize(r.Repo); err != nil {
					return err
				}
			}
			results, err := a.reconcile(&r)
			if err != nil {
				return err
			}
			return a.printReconciled(results)
		})
	c.Flags().StringVar(&r.Repo, "repo", "", "only the repository at this `address`")
	c.Flags().StringVar(&r.Base, "branch", "", "only the branch of this `name` (default each one merged into or listed before, and each repository's default)")
	return c
}

func (a *app) reconcile(r *api.ReconcileRequest) (all []*api.Reconciled, _ error) {
	s, err := a.session(nil)
	if err != nil {
		return nil, err
	}
	view, err := s.Directory.Sync(a.ctx)
	if err != nil {
		return nil, err
	}
	drivers, err := s.Home.Targets()
	if err != nil {
		return nil, err
	}
	probes, err := reconcile.Probes(drivers.Reconciler, view.InForce(), r.Tool)
	if err != nil {
		return nil, err
	}
	for _, probe := range probes {
		results, err := s.Home.Reconcile(a.ctx, probe, r)
		if err != nil && len(all) == 0 {
			return nil, err
		} else if err != nil { // what the others found is in the log, and will not be found again
			results = []*api.Reconciled{{Repo: "the probe " + probe, Error: api.AsError(err)}}
		}
		all = append(all, results...)
	}
	if !slices.ContainsFunc(all, func(r *api.Reconciled) bool { return r.History != "" || r.Error != nil }) {
		return nil, attest.NotFound.Errorf("there is no branch to reconcile: it must exist, be within a binding of %s, and be in a repository that the probe's config.yaml lists", r.Tool)
	}
	return all, nil
}

func (a *app) printReconciled(results []*api.Reconciled) error {
	var text string
	var bypassed, fault error
	for _, r := range results {
		text += table([][]string{{describeReconciled(r)}})
		for _, b := range r.Bypasses {
			bypassed = b.Err(r.Repo, r.Base)
			text += indent(table([][]string{{"bypass: " + bypassed.Error()}}), "  ")
		}
		if r.Error != nil && fault == nil {
			fault = r.Error
		}
	}
	err := fault
	if bypassed != nil {
		err = bypassed
	}
	if failed := a.Result(struct {
		Reason   attest.Reason     `json:"reason,omitempty"`
		Branches []*api.Reconciled `json:"branches"`
	}{attest.ReasonOf(err), results}, text); failed != nil || err == nil {
		return failed
	}
	return shell.ExitCode(attest.ExitCode(err))
}

func describeReconciled(r *api.Reconciled) string {
	var found string
	switch {
	case r.Error != nil:
		found = fmt.Sprintf("not listed: %s [%s]", r.Error.Message, r.Error.Reason)
	case r.History == "":
		found = "there is no such branch"
	case r.Since == "":
		found = fmt.Sprintf("first look, at %.12s: what comes after it must have a packet, and nothing before it was examined", r.Tip)
	case len(r.Bypasses) == 0:
		found = fmt.Sprintf("%s since %.12s, and none without a claim", english.Count(r.Commits, "commit"), r.Since)
	default:
		found = fmt.Sprintf("%s since %.12s; logged %s with no packet", english.Count(r.Commits, "commit"), r.Since, english.Count(len(r.Bypasses), "change"))
	}
	if r.Earlier > 0 {
		found += fmt.Sprintf(" (earlier runs logged %s with no packet)", english.Count(r.Earlier, "change"))
	}
	if r.Base == "" {
		return r.Repo + ": " + found
	}
	return fmt.Sprintf("%s of %s: %s", r.Base, r.Repo, found)
}
