package cli

import (
	"fmt"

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
		allowSeveral(c, &o, a.approveSeveral)
		a.allowStanding(c, &o)
	case format.Refuse:
		allowSeveral(c, &o, a.refuseSeveral)
	}
	return c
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
	decisions, err := a.signDecisions(s, []attest.ID{id}, o)
	if err != nil {
		return "", err
	}
	return decisions[0], nil
}

// signDecisions shows each action, asks once, and hands in a decision on all of them or on none.
func (a *app) signDecisions(s *home.Session, actions []attest.ID, o decideOptions) (ids []attest.ID, _ error) {
	decisions, keys := make([]*format.Decision, len(actions)), make([]*signed.Key, len(actions))
	for i, id := range actions {
		var err error
		if decisions[i], keys[i], err = a.showDecision(s, id, o); err != nil {
			return nil, err
		}
	}
	// Only an approval can make anything happen, so only that is asked about.
	if o.Verdict == format.Admit && !o.yes {
		question := "Approve"
		if len(actions) > 1 {
			question = fmt.Sprintf("Approve these %d actions", len(actions))
		}
		if err := a.confirm(question + " as " + s.Key.Principal + "?"); err != nil {
			return nil, err
		}
	}
	set := new(attest.Set)
	for i, key := range keys {
		if isFIDO(key.Certificate) {
			a.Say("Touch your security key.")
		}
		e, err := signed.Sign(decisions[i], key)
		if err != nil {
			return nil, err
		}
		set.Add(e)
		ids = append(ids, e.ID())
	}
	return ids, s.Authority.Submit(a.ctx, set)
}

// showDecision drafts a decision and shows what it allows. It also returns the key to sign it with.
func (a *app) showDecision(s *home.Session, id attest.ID, o decideOptions) (*format.Decision, *signed.Key, error) {
	review, binding, err := a.review(s, id, o.binding)
	if err != nil {
		return nil, nil, err
	}
	key := s.Key
	if o.Verdict == format.Admit {
		if key, err = a.attending(s, o.who, binding.Body); err != nil {
			return nil, nil, err
		}
	}
	decision, err := review.Decision(binding, key.Certificate, o.Terms, a.Now())
	if err != nil {
		return nil, nil, err
	}
	a.present(review, binding, decision, key.Certificate)
	return decision, key, nil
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
