package cli

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/cli/shell"
	"github.com/countersign/countersign/internal/client/ceremony"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home"
	"github.com/countersign/countersign/internal/home/kms"
	"github.com/countersign/countersign/internal/text/english"
)

type revokeOptions struct {
	who         *home.Who
	reason      string
	since       time.Time
	all, dryRun bool
	grant       bool
	drafts      *string
}

func (a *app) revokeCommand() *cobra.Command {
	var o revokeOptions
	c := shell.Command("revoke ID|NAME", "Revoke a principal, key, certificate, binding, workload, decision, action or grant",
		"countersign revoke bob --reason retired\ncountersign revoke 7be01d --reason compromised --since 2027-01-05 --dry-run",
		1, 1, func(args []string) error { return a.revoke(args[0], o) })
	c.Long = c.Short + `.

A name revokes that principal for good, with every key that they have or will
have. To replace one key, revoke its id from "key list" instead.

By default earlier evidence stays valid. --since and --all void it too.`
	o.who, o.drafts = whoFlags(c, ""), draftsFlag(c)
	f := c.Flags()
	f.StringVar(&o.reason, "reason", "", "the `code`: "+strings.Join(format.RevocationReasons, ", "))
	shell.TimeFlag(c, &o.since, "since", "also void what entered the log from this time on")
	f.BoolVar(&o.all, "all", false, "also void all that it was ever used for")
	f.BoolVar(&o.dryRun, "dry-run", false, "only say what it would void or make unreachable")
	f.BoolVar(&o.grant, "grant", false, "the id is whole, and of a grant that the ledger does not hold because it is unclaimed")
	f.BoolP("yes", "y", false, "has no effect, since revoke asks nothing")
	c.MarkFlagsMutuallyExclusive("since", "all")
	return c
}

func (a *app) revoke(text string, o revokeOptions) error {
	if !slices.Contains(format.RevocationReasons, o.reason) && (!o.dryRun || o.reason != "") {
		return attest.BadInput.Errorf("give a --reason: one of %s", strings.Join(format.RevocationReasons, ", "))
	}
	if o.since.After(a.Now().Add(format.Skew)) {
		return attest.BadInput.Errorf("--since is in the future, and a revocation cannot be scheduled: leave it out to revoke from now")
	}
	s, err := a.session(nil)
	if err != nil {
		return err
	}
	r := &api.Revocation{All: o.all}
	if !o.since.IsZero() {
		r.Since = format.At(o.since)
	}
	c, err := s.Home.Ceremony(a.ctx)
	if err != nil {
		return err
	}
	var what string
	if r.Target, what, err = a.revocable(s, c, text, o.grant); err != nil {
		return err
	}
	earlier := earlierRules(c, text, r)
	impact, err := a.impactOf(s, *r, earlier)
	if err != nil {
		return err
	}
	if len(earlier) > 0 {
		what += " and " + english.Count(len(earlier), "earlier version")
	}
	targets, effects := append(earlier, r.Target), describeImpact(impact)
	if n := jobsUnder(c.Running(), targets...); n > 0 {
		effects += "Ends the certificate of " + english.Count(n, "job") + ".\n"
	}
	what = strings.TrimSpace(what + " " + describeReach(r.Since, r.All))
	result := struct {
		Target attest.ID `json:"target"`
		Change attest.ID `json:"change,omitempty"`
		*api.Impact
	}{Target: r.Target, Impact: impact}
	if o.dryRun {
		return a.Result(result, "Would revoke "+what+".\n"+effects)
	}
	change := format.Change{Op: format.OpRevoke, Reason: o.reason, Since: r.Since, All: r.All}
	byRoot := func() error {
		return a.ceremony(*o.drafts, func(_ *home.Home, c *ceremony.Ceremony) error {
			for _, change.Target = range targets {
				if err := c.Change(change); err != nil {
					return err
				}
			}
			return nil
		})
	}
	if anyone(o.who) == nil {
		o.who.Role = format.RoleRevocation
	}
	if s, err = a.session(o.who); err != nil && anyone(o.who) == nil && attest.ReasonOf(err) != attest.Unavailable {
		a.Say("This home has no revocation key, so the root must sign. To revoke what is your own, use --as.")
		return byRoot()
	} else if err != nil {
		return err
	}
	for _, change.Target = range targets {
		if result.Change, err = a.change(s, change); kms.Failed(err) && anyone(o.who) == nil {
			a.Say("The root must sign, since %v.", err)
			return byRoot()
		} else if err != nil {
			return err
		}
	}
	s.Home.NoteJournal(a.ctx)
	return a.Result(result, "Revoked "+what+".\n"+effects)
}

// revocable finds the one thing that a name or an id stands for. A slip must
// not look like a revocation that took effect.
func (a *app) revocable(s *home.Session, c *ceremony.Ceremony, text string, grant bool) (target attest.ID, what string, err error) {
	if grant {
		target, err = shell.ParseFullID(text)
		return target, "grant " + target.Short(), err
	}
	found := map[attest.ID]string{}
	digits := strings.TrimPrefix(strings.ToLower(text), "sha256:")
	abbreviates := func(id attest.ID) bool { return len(digits) >= 4 && strings.HasPrefix(id.Hex(), digits) }
	for e := range c.Statements.All() {
		switch p := format.PredicateOf(e).(type) {
		case *format.Certificate:
			if p.Principal == text {
				found[format.PrincipalID(text)] = "the principal " + text + ", with all of their keys"
			}
			if abbreviates(p.Key.ID()) {
				found[p.Key.ID()] = "the key " + p.Key.ID().Short() + " of " + p.Principal
			}
		case *format.Binding:
			kind := "binding "
			if p.IsRule() {
				kind = "the workload "
			}
			if p.Name == text && c.Last(text) == e.ID() {
				found[e.ID()] = kind + p.Name + " version " + p.Version
			}
			if p.IsRule() && p.Workload.Principal == text {
				found[format.PrincipalID(text)] = "the principal " + text + ", with all of their keys"
			}
		case *format.Root:
			if text == "root" || abbreviates(e.ID()) || slices.ContainsFunc(p.Keys, func(k format.Key) bool { return abbreviates(k.ID()) }) {
				return "", "", attest.BadInput.Errorf("the root and its keys are not revoked but replaced: see `countersign root rotate`")
			}
		}
	}
	e, err := s.Resolve(a.ctx, text, format.KindDecision, format.KindCertificate, format.KindBinding, format.KindAction, format.KindGrant)
	if err == nil {
		found[e.ID()] = fmt.Sprintf("%s %s", format.KindOf(e), e.ID().Short())
	} else if attest.KindOf(err) != attest.Mistaken {
		return "", "", err
	}
	var all []string
	for target, what = range found {
		all = append(all, fmt.Sprintf("%s (%s)", what, target))
	}
	if slices.Sort(all); len(all) > 1 {
		return "", "", attest.BadInput.Errorf("%s could be %s: give a whole id", text, strings.Join(all, " or "))
	} else if len(all) == 0 {
		return "", "", attest.NotFound.Errorf("no one principal, key or statement is called %.80q, so nothing was revoked: see `countersign key list`; an unclaimed grant needs --grant", text)
	}
	return target, what, nil
}

func describeReach(since format.Time, all bool) string {
	switch {
	case all:
		return "for all time"
	case since != 0:
		return "since " + since.String()
	}
	return ""
}

func describeEnds(impact *api.Impact) string {
	var b strings.Builder
	for _, d := range impact.Ends {
		what := "an action"
		if d.Standing.Actor != "" {
			what = "calls by " + d.Standing.Actor + " (standing)"
		}
		fmt.Fprintf(&b, "Ends decision %s: %s's approval of %s.\n", d.ID.Short(), d.Approver, what)
	}
	if impact.Unlisted > 0 {
		fmt.Fprintf(&b, "Ends %s that this home may not read.\n", english.Count(impact.Unlisted, "decision"))
	}
	return b.String()
}

func describeImpact(impact *api.Impact) string {
	var b strings.Builder
	if len(impact.Voided) == 0 {
		b.WriteString("Earlier evidence stays valid.\n")
	}
	for _, e := range impact.Voided {
		fmt.Fprintf(&b, "Voids the packet of %s (%s, claimed %s).\n", e.Action, e.Tool, e.Time)
	}
	b.WriteString(describeEnds(impact))
	for _, name := range impact.Unreachable {
		fmt.Fprintf(&b, "Makes the threshold of binding %s unreachable.\n", name)
	}
	for _, role := range impact.Vacant {
		fmt.Fprintf(&b, "Leaves no key with the role %s: see `countersign key new`.\n", role)
	}
	return b.String()
}
