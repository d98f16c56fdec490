package cli

import (
	"bytes"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/cli/shell"
	"github.com/countersign/countersign/internal/client"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home"
	"github.com/countersign/countersign/internal/home/keyfile"
)

// isFIDO reports whether a key is an OpenSSH sk- key. At a terminal, only those
// can attest that someone is present.
func isFIDO(c *signed.Certificate) bool { return c.Key.Application != "" }

func presenceError(b *format.Binding, who string) error {
	return attest.PresenceRequired.Errorf("binding %s needs a key that attests %q: %s must approve with a FIDO key (ssh-keygen -t ed25519-sk) in ssh-agent, or with a passkey in the inbox",
		b.Name, b.Gate.Presence, who)
}

// attending returns the key with which to approve under a binding: the
// session's, unless presence is required and only another of theirs can show it.
func (a *app) attending(s *home.Session, who *home.Who, b *format.Binding) (*signed.Key, error) {
	if b.Gate.Presence == "" || !s.Key.Human || isFIDO(s.Key.Certificate) {
		return s.Key, nil
	}
	theirs, err := s.Home.Certified(a.ctx, home.Who{Role: format.RoleApprover, Principal: s.Key.Principal})
	if err != nil {
		return nil, err
	}
	for _, c := range theirs {
		if who.KeyFile != "" || !isFIDO(c) {
			continue
		}
		if signer, err := keyfile.AgentSigner(c.Key); err == nil {
			return &signed.Key{Signer: signer, Certificate: c}, nil
		}
	}
	return nil, presenceError(b, s.Key.Principal)
}

// sshCertificate returns the certificate of the SSH key that is to sign elsewhere.
func (a *app) sshCertificate(h *home.Home, who home.Who, needsFIDO bool) (*signed.Certificate, error) {
	all, err := h.Certified(a.ctx, who)
	if err != nil {
		return nil, err
	}
	var public format.Key
	if who.KeyFile != "" {
		if public, err = keyfile.ReadPublic(who.KeyFile); err != nil {
			return nil, err
		}
	}
	all = slices.DeleteFunc(all, func(c *signed.Certificate) bool {
		return c.Key.Scheme != format.SchemeSSH || who.KeyFile != "" && c.Key.ID() != public.ID()
	})
	if needsFIDO && slices.ContainsFunc(all, isFIDO) {
		all = slices.DeleteFunc(all, func(c *signed.Certificate) bool { return !isFIDO(c) })
	}
	switch len(all) {
	case 0:
		return nil, attest.NotFound.Errorf("no such SSH key is certified as %s: see `countersign key list`", who)
	case 1:
		return all[0], nil
	}
	return nil, attest.BadInput.Errorf("several SSH keys could sign: say whose with --as, or give its public half with --key")
}

// draftDecision writes the bytes that ssh-keygen is to sign. It needs no private key.
func (a *app) draftDecision(text string, o decideOptions) error {
	s, id, err := a.action(nil, text)
	if err != nil {
		return err
	}
	if err := a.Writable(o.draft); err != nil {
		return err
	}
	review, binding, err := a.review(s, id, o.binding)
	if err != nil {
		return err
	}
	attended := o.Verdict == format.Admit && binding.Body.Gate.Presence != ""
	approver, err := a.sshCertificate(s.Home, *o.who, attended)
	if err != nil {
		return err
	}
	if attended && approver.Human && !isFIDO(approver) {
		return presenceError(binding.Body, approver.Principal)
	}
	decision, err := review.Decision(binding, approver, o.Terms, a.Now())
	if err != nil {
		return err
	}
	draft, err := client.Detach(decision)
	if err != nil {
		return err
	}
	a.present(review, binding, decision, approver)
	if err := a.Write(o.draft, draft.Message()); err != nil || o.draft == "-" {
		return err
	}
	a.Say("Nothing is signed yet. Where the key of %s is, run\n  ssh-keygen -Y sign -n %s -f KEY %s\nand then here\n  countersign submit %[3]s", approver.Principal, format.SSHNamespace, o.draft)
	return a.Result(map[string]any{"draft": o.draft, "action": id, "namespace": format.SSHNamespace}, o.draft)
}

func (a *app) submitCommand() *cobra.Command {
	return shell.Command("submit DRAFT [SIGNATURE]", "Hand in a decision that ssh-keygen signed elsewhere; the signature is DRAFT.sig by default",
		"countersign approve 3f2a9c --as dana --draft decision\nssh-keygen -Y sign -n countersign -f ~/.ssh/id_ed25519 decision\ncountersign submit decision",
		1, 2, func(args []string) error {
			if len(args) == 1 {
				name := strings.TrimSuffix(args[0], ".sig")
				args = []string{name, name + ".sig"}
			}
			return a.submitDecision(args[0], args[1])
		})
}

func (a *app) submitDecision(draftFile, signatureFile string) error {
	message, err := a.Read(draftFile, 2*format.MaxPayload)
	if err != nil {
		return err
	}
	draft, err := client.ParseDetached(bytes.TrimSpace(message))
	if err != nil {
		return attest.BadInput.Errorf("%s: %v: give the file that --draft wrote", draftFile, err)
	}
	armored, err := a.Read(signatureFile, format.MaxKeyFile)
	if os.IsNotExist(err) {
		return attest.BadInput.Errorf("there is no %s: make it with `ssh-keygen -Y sign -n %s -f KEY %s`", signatureFile, format.SSHNamespace, draftFile)
	} else if err != nil {
		return err
	}
	signature, err := keyfile.Dearmor(armored)
	if err != nil {
		return attest.BadInput.Errorf("%s: %v", signatureFile, err)
	}
	s, err := a.session(nil)
	if err != nil {
		return err
	}
	view, err := s.Directory.Sync(a.ctx)
	if err != nil {
		return err
	}
	approver, err := view.Roster.Certificate(view.Roots(), draft.Signer)
	if err != nil {
		return attest.CertificateExpired.Errorf("the draft names a certificate that has expired, or is of another deployment: draft it again")
	}
	e, err := draft.Attach(approver, signature)
	if err != nil {
		return attest.SignatureInvalid.Errorf("%v: sign an exact copy of %s, to which no editor has added a line feed, and touch the key if it is a FIDO one", err, draftFile)
	}
	if err := s.Authority.Submit(a.ctx, attest.NewSet(e)); err != nil {
		return err
	}
	return a.decided(s, draft.Action, e.ID())
}
