package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/cli/shell"
	"github.com/countersign/countersign/internal/client"
	"github.com/countersign/countersign/internal/client/ceremony"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home"
	"github.com/countersign/countersign/internal/inbox/brief"
	"github.com/countersign/countersign/internal/text/visible"
)

type releaseOptions struct {
	who       *home.Who
	reason    string
	root, yes bool
	drafts    *string
}

func (a *app) releaseCommand() *cobra.Command {
	var o releaseOptions
	c := shell.Command("release ID", "Sign that a write will never land, so that its effect can be proposed again",
		"countersign release 3f2a9c --as alice --reason \"the remote never received it\"\ncountersign release 3f2a9c --root --reason \"the probe is gone\"",
		1, 1, func(args []string) error { return a.release(args[0], o) })
	c.Long = c.Short + `.

A release takes the approvals that the action's gate takes, each with a run of
this command. The probe looks before each signature and after the last, and an
effect that it sees is never released. This exits with 3 until the key is free.`
	o.who, o.drafts = whoFlags(c, format.RoleApprover), draftsFlag(c)
	f := c.Flags()
	f.StringVar(&o.reason, "reason", "", "why; this `text` enters the log")
	f.BoolVar(&o.root, "root", false, "sign with the root, which needs no approver and no answer from the probe")
	f.BoolVarP(&o.yes, "yes", "y", false, "sign without being asked, as happens anyway away from a terminal")
	c.MarkFlagsMutuallyExclusive("root", "as")
	c.MarkFlagsMutuallyExclusive("root", "key")
	return c
}

func (a *app) release(text string, o releaseOptions) error {
	if o.root {
		o.who = nil
	} else if *o.drafts != "" {
		return attest.BadInput.Errorf("--output is for the root's drafts, so it needs --root")
	}
	s, id, err := a.action(o.who, text)
	if err != nil {
		return err
	}
	review, err := s.Review(a.ctx, id)
	if err != nil {
		return err
	}
	if review.Status.Unsettled() {
		if review, err = a.lookFirst(s, review); err != nil {
			return err
		}
		if review.Status.Freed() { // this look was all that earlier signatures waited for
			return a.released(review, "")
		}
	}
	if err := review.Releasable(); err != nil {
		return err
	}
	if err := a.confirmRelease(review, o); err != nil {
		return err
	}
	change := format.Change{Op: format.OpRelease, Target: id, Reason: o.reason}
	if o.root {
		return a.releaseAsRoot(*o.drafts, change)
	}
	return a.releaseAsApprover(s, review, o.who, change)
}

func (a *app) confirmRelease(review *client.Review, o releaseOptions) error {
	if o.yes || a.terminal() == nil {
		a.Say("Action %s: %s.", review.Action.ID().Short(), visible.Line(brief.Situation(review)))
		return nil
	}
	a.brief(review, review.Bindings[0])
	return a.confirm("If this write has landed or ever does, a retry repeats it. Release it?")
}

func (a *app) releaseAsRoot(drafts string, change format.Change) error {
	if err := a.ceremony(drafts, func(_ *home.Home, c *ceremony.Ceremony) error { return c.Change(change) }); err != nil {
		return err
	}
	a.Say("Released by the root. Action %s stays spent, and the same effect may be proposed again.", change.Target.Short())
	return nil
}

func (a *app) releaseAsApprover(s *home.Session, review *client.Review, who *home.Who, change format.Change) (err error) {
	signer := *s
	if signer.Key, err = a.attending(s, who, review.Bindings[0].Body); err != nil {
		return err
	}
	if isFIDO(signer.Key.Certificate) {
		a.Say("Touch your security key.")
	}
	id, err := a.change(&signer, change)
	if err != nil {
		return err
	}
	if review, err = s.Review(a.ctx, change.Target); err != nil {
		return err
	}
	if r := review.Status.Release; r != nil && r.Lacks != nil && r.Lacks.Reason == attest.OutcomeUnresolved {
		if review, err = a.lookFirst(s, review); err != nil {
			return err
		}
	}
	return a.released(review, id)
}

// lookFirst has the probe look, and returns the action as it then stands. A
// probe that is out of reach stops no signature, since no approver's frees the
// key until it has looked.
func (a *app) lookFirst(s *home.Session, review *client.Review) (*client.Review, error) {
	id := review.Action.ID()
	report, unreached := s.Look(a.ctx, review)
	if unreached != nil {
		a.Say("warning: the probe has not looked: %v", unreached)
	} else if report != nil && report.Outcome == format.Unresolved && report.Message != "" {
		a.Say("warning: %s", visible.Line(report.Message))
	}
	review, err := s.Review(a.ctx, id)
	if err == nil && unreached == nil && review.Status.State == api.Claimed {
		return nil, attest.OutcomeUnresolved.Errorf("the gateway is still making the write of action %s: wait for its outcome", id.Short())
	}
	return review, err
}

// released says how far a release has come. It returns nil only if the effect key is free.
func (a *app) released(review *client.Review, change attest.ID) error {
	s := review.Status
	var lacks error
	switch {
	case s.Freed():
		a.Say("Released by %s. Action %s stays spent, and %s.", brief.Releasers(s.Release), s.Action.Short(), brief.ReleaseProgress(s))
	case s.State == format.Failed:
		a.Say("Action %s needs no release, since %s.", s.Action.Short(), visible.Line(brief.Situation(review)))
	case s.State == format.Confirmed:
		return review.Releasable()
	case s.Release != nil && s.Release.Lacks != nil:
		lacks = fmt.Errorf("signed, but the release is not complete: %w", s.Release.Lacks)
	default:
		lacks = &attest.Error{Reason: attest.ApprovalMissing, Message: "signed, but the release is not complete", Waiting: true}
	}
	result := struct {
		Change  attest.ID    `json:"change,omitempty"`
		Action  attest.ID    `json:"action"`
		State   string       `json:"state"`
		Release *api.Release `json:"release,omitempty"`
	}{change, s.Action, s.State, s.Release}
	if err := a.Result(result, string(change)); err != nil {
		return err
	}
	return lacks
}
