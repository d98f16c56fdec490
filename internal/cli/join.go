package cli

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/cli/shell"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home"
	"github.com/countersign/countersign/internal/home/keyfile"
	"github.com/countersign/countersign/internal/transport/wire"
)

type joinOptions struct {
	home.Joining
	role          format.Role
	encrypt, wait bool
	timeout       time.Duration
	job           jobOptions
}

func (a *app) joinCommand() *cobra.Command {
	var o joinOptions
	c := shell.Command("join URL", "Make a home that uses a served authority, with a key that stays here",
		"countersign join https://authority.example.com --root sha256:4b1e… --as alice --key ~/.ssh/id_ed25519.pub\n"+
			"countersign join https://authority.example.com --root sha256:4b1e… --role gateway --wait\n"+
			"countersign join https://authority.example.com --root sha256:4b1e… --oidc",
		1, 1, func(args []string) error {
			o.URL = args[0]
			if o.job.given() {
				return a.joinAsJob(o)
			}
			return a.join(o)
		})
	c.Long = c.Short + ".\n\nIt prints the command with which the root's holder certifies the key. Run it again to see whether they have.\n" +
		"A pipeline's job needs nobody: --oidc trades its token for a certificate, under a rule in the policy's workloads."
	f := c.Flags()
	shell.PinFlag(c, &o.Root)
	f.Var(shell.Parsed(&o.role, "role", parseRole), "role", "approver (the default), actor, gateway or probe")
	f.StringVar(&o.Name, "as", "", "the `name` to be certified under (default agent, gateway or probe, or for an approver the account's)")
	f.StringVar(&o.KeyFile, "key", "", "use this private key `file`, public half of a key in ssh-agent or KMS reference, and generate none")
	f.StringVar(&o.CA, "ca", "", "a PEM `file` that vouches for the services' TLS certificates")
	f.BoolVar(&o.encrypt, "encrypt", false, "put a passphrase on the generated key")
	f.BoolVar(&o.wait, "wait", false, "return only when the key is certified")
	durationFlag(c, &o.timeout, "timeout", "with --wait, give up after this long")
	schemeFlag(c, &o.Scheme)
	c.MarkFlagsMutuallyExclusive("key", "encrypt")
	jobFlags(c, &o.job)
	return c
}

func (a *app) join(o joinOptions) error {
	o.Passphrase = func() ([]byte, error) { return a.newPassphrase(o.encrypt) }
	o.Name = cmp.Or(o.Name, a.joiningName(o.role))
	if err := home.CheckName(o.Name); err != nil {
		return fmt.Errorf("%w; give one with --as", err)
	}
	h, public, err := home.Join(a.ctx, a.homePath(), o.Joining, a.homeEnv())
	if err != nil {
		return err
	}
	a.opened = h
	text, err := oneLine(public)
	if err != nil {
		return err
	}
	view := struct {
		Home      string    `json:"home"`
		Key       attest.ID `json:"key"`
		Public    string    `json:"public"`
		Certified bool      `json:"certified"`
		Command   string    `json:"command"`
	}{h.Dir, public.ID(), text, false, fmt.Sprintf("countersign key certify %s --role %s --key '%s'", o.Name, shortRole(cmp.Or(o.role, format.RoleApprover)), text)}

	holder, err := h.Holder(a.ctx, public)
	if uncertified(err) {
		a.Say("Joined, with the key %s, which has no current certificate. Have the root's holder run:", public.ID().Short())
		if !o.wait {
			return a.Result(view, view.Command)
		}
		a.Say("%s", view.Command)
		holder, err = a.awaitCertificate(h, public, o.timeout)
	}
	if err != nil {
		return err
	}
	view.Certified = true
	a.Say("Joined as %s, with the role %s.", holder.Principal, holder.Role)
	return a.Result(view, "")
}

func uncertified(err error) bool {
	return attest.ReasonOf(err) == attest.Forbidden || attest.ReasonOf(err) == attest.CertificateExpired
}

// joiningName is the name that init would give a role's key. Joining again
// with neither a name nor a role means the key that the home has.
func (a *app) joiningName(role format.Role) string {
	switch role {
	case format.RoleActor:
		return home.DefaultActor
	case "", format.RoleApprover:
		if h, err := a.homeAsItIs(); err == nil && role == "" && len(h.All()) > 0 {
			return h.All()[0].Name
		} else if name := login(); name != "root" {
			return name
		}
	}
	return shortRole(cmp.Or(role, format.RoleApprover))
}

func shortRole(role format.Role) string {
	for name, r := range roleNames {
		if r == role {
			return name
		}
	}
	return string(role)
}

// oneLine spells a public key so that it can be pasted as an argument.
func oneLine(public format.Key) (string, error) {
	if public.Scheme != format.SchemeSSH {
		return base64.StdEncoding.EncodeToString(public.Public), nil
	}
	line, err := keyfile.MarshalPublic(public)
	return strings.TrimSpace(string(line)), err
}

func (a *app) awaitCertificate(h *home.Home, public format.Key, timeout time.Duration) (*wire.Holder, error) {
	waiting := &attest.Error{Reason: attest.ApprovalMissing, Waiting: true, Message: "the key has yet to be certified: run join again later"}
	deadline := time.Now().Add(timeout)
	for pause := 100 * time.Millisecond; timeout == 0 || time.Now().Before(deadline); pause = min(2*pause, 2*time.Second) {
		select {
		case <-time.After(pause):
		case <-a.ctx.Done():
			return nil, waiting
		}
		if holder, err := h.Holder(a.ctx, public); !uncertified(err) && attest.ReasonOf(err) != attest.Unavailable {
			return holder, err
		}
	}
	return nil, waiting
}
