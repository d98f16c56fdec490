package cli

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/cli/shell"
	"github.com/countersign/countersign/internal/client"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home"
	"github.com/countersign/countersign/internal/inbox/brief"
	"github.com/countersign/countersign/internal/text/visible"
)

type decideOptions struct {
	client.Terms
	who     *home.Who
	binding string
	draft   string
	yes     bool
}

func (a *app) approveCommand() *cobra.Command {
	return a.decideCommand("approve", format.Admit, "Read an action and sign that it may happen", "")
}

func (a *app) refuseCommand() *cobra.Command {
	return a.decideCommand("refuse", format.Refuse, "Sign that an action must not happen, which ends it", ` --reason "it drops a table"`)
}

func (a *app) holdCommand() *cobra.Command {
	return a.decideCommand("hold", format.Hold, "Keep an action waiting until you decide again", " --for 2h")
}

func (a *app) escalateCommand() *cobra.Command {
	return a.decideCommand("escalate", format.Escalate, "Pass an action to the binding's escalation role", "")
}

func (a *app) decideCommand(name, verdict, short, example string) *cobra.Command {
	o := decideOptions{Terms: client.Terms{Verdict: verdict}}
	c := shell.Command(name+" ID", short, "countersign "+name+" 3f2a9c --as alice"+example, 1, 1, func(args []string) error { return a.decide(args[0], o) })
	o.who = whoFlags(c, format.RoleApprover)
	c.Flags().StringVar(&o.binding, "binding", "", "the `name` of the binding to decide under, if several cover the action")
	c.Flags().StringVar(&o.Reason, "reason", "", "why; this `text` enters the evidence")
	c.Flags().BoolVarP(&o.yes, "yes", "y", false, "sign without being asked")
	c.Flags().StringVar(&o.draft, "draft", "", "sign nothing, and write to this `file` the bytes for ssh-keygen to sign elsewhere: see submit")
	durationFlag(c, &o.Life, "for", "how long it lasts (default: an approval 24h or the binding's limit, a hold until you decide again)")
	switch verdict {
	case format.Admit:
		a.allowStanding(c, &o)
	case format.Refuse:
		a.allowSeveral(c, &o)
	}
	return c
}

// allowSeveral lets a command take several ids.
func (a *app) allowSeveral(c *cobra.Command, o *decideOptions) {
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
		return a.refuseSeveral(args, *o)
	}
}

// refuseSeveral signs nothing if an id names no action. After that, one action
// that cannot be refused spares none of the others.
func (a *app) refuseSeveral(texts []string, o decideOptions) error {
	s, err := a.session(o.who)
	if err != nil {
		return err
	}
	var ids []attest.ID
	for _, text := range texts {
		e, err := s.Resolve(a.ctx, text, format.KindAction)
		if err != nil {
			return fmt.Errorf("nothing was refused: %w", err)
		}
		if !slices.Contains(ids, e.ID()) {
			ids = append(ids, e.ID())
		}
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

func (a *app) decide(text string, o decideOptions) error {
	if o.draft != "" {
		return a.draftDecision(text, o)
	}
	s, id, err := a.action(o.who, text)
	if err != nil {
		return err
	}
	decision, err := a.signDecision(s, id, o)
	if err != nil {
		return err
	}
	return a.decided(s, id, decision)
}

// signDecision signs a decision on an action, and hands it in.
func (a *app) signDecision(s *home.Session, id attest.ID, o decideOptions) (attest.ID, error) {
	review, binding, err := a.review(s, id, o.binding)
	if err != nil {
		return "", err
	}
	key := s.Key
	if o.Verdict == format.Admit {
		if key, err = a.attending(s, o.who, binding.Body); err != nil {
			return "", err
		}
	}
	decision, err := review.Decision(binding, key.Certificate, o.Terms, a.Now())
	if err != nil {
		return "", err
	}
	// Only an approval can make anything happen, so only that is asked about.
	if a.present(review, binding, decision, key.Certificate); o.Verdict == format.Admit && !o.yes {
		if err := a.confirm("Approve as " + key.Principal + "?"); err != nil {
			return "", err
		}
	}
	if isFIDO(key.Certificate) {
		a.Say("Touch your security key.")
	}
	return s.Submit(a.ctx, decision, key)
}

// review fetches an action that can still be decided on, and picks its binding.
func (a *app) review(s *home.Session, id attest.ID, name string) (*client.Review, *signed.Binding, error) {
	review, err := s.Review(a.ctx, id)
	if err != nil {
		return nil, nil, err
	}
	binding, err := review.Binding(name)
	return review, binding, err
}

// present shows what an approval would allow.
func (a *app) present(review *client.Review, binding *signed.Binding, d *format.Decision, by *signed.Certificate) {
	if d.Verdict == format.Admit {
		a.brief(review, binding)
		a.Say("Your approval covers exactly this action, once, until %s.", min(d.NotAfter, by.NotAfter))
	}
}

func (a *app) brief(review *client.Review, binding *signed.Binding) {
	fmt.Fprintln(a.Stderr, brief.Of(review, binding).Text(coloured(a.Stderr)))
}

// decided says where an action stands after a decision.
func (a *app) decided(s *home.Session, action, decision attest.ID) error {
	status, err := s.Authority.Status(a.ctx, action)
	if err != nil {
		return err
	}
	switch {
	case status.State == api.Ready:
		a.Say("Signed. The action is %s.", visible.Line(brief.Onward(status)))
	case status.Obstacle != nil:
		a.Say("Signed; %v.", status.Obstacle)
	}
	return a.Result(struct {
		Decision attest.ID `json:"decision"`
		progress
	}{decision, progressOf(status)}, string(decision))
}

// change signs a change with the session's key, and hands it in.
func (a *app) change(s *home.Session, c format.Change) (attest.ID, error) {
	state, err := s.Authority.Excerpt(a.ctx, new(api.Concern))
	if err != nil {
		return "", err
	}
	c.Signer, c.Epoch, c.Nonce = s.Key.ID(), state.Epoch, format.Nonce()
	return s.Submit(a.ctx, &c, s.Key)
}
