package cli

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/authority"
	"github.com/countersign/countersign/internal/cli/shell"
	"github.com/countersign/countersign/internal/client/ceremony"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home"
	"github.com/countersign/countersign/internal/inbox/notify"
	"github.com/countersign/countersign/internal/inbox/web"
)

func (a *app) inboxCommand() *cobra.Command {
	g := group("inbox", "Give approvers passkeys for the web inbox, and try the notifier",
		a.inboxInviteCommand(), a.inboxListCommand(), a.inboxCertifyCommand(), a.inboxWithdrawCommand(), a.inboxNotifyCommand())
	g.Long = g.Short + ".\n\n`countersign serve authority` serves the inbox. Run these on its home."
	return g
}

// inboxHome opens the home whose ledger holds the invitations.
func (a *app) inboxHome() (*home.Home, *authority.Authority, error) {
	h, err := a.home()
	if err != nil {
		return nil, nil, err
	}
	if h.Joined() {
		return nil, nil, attest.BadInput.Errorf("this home has joined %s: run this on that authority's own home", h.Config.Authority)
	}
	embedded, err := h.Embedded(a.ctx)
	return h, embedded, err
}

func (a *app) inboxOrigin(embedded *authority.Authority) (web.Origin, error) {
	text, err := web.Announced(a.ctx, embedded)
	if err == nil && text == "" {
		err = attest.BadInput.Errorf("no inbox has been served, so its address is not known: start `countersign serve authority` first")
	}
	if err != nil {
		return web.Origin{}, err
	}
	return web.ParseOrigin(text)
}

func (a *app) inboxInviteCommand() *cobra.Command {
	var life time.Duration
	c := shell.Command("invite NAME", "Print a link with which one person can enrol one passkey", "countersign inbox invite dana --for 1h", 1, 1, func(args []string) error {
		_, embedded, err := a.inboxHome()
		if err != nil {
			return err
		}
		if err := home.CheckName(args[0]); err != nil {
			return err
		}
		origin, err := a.inboxOrigin(embedded)
		if err != nil {
			return err
		}
		link, i, err := web.Invite(a.ctx, embedded, origin, args[0], cmp.Or(life, 24*time.Hour))
		if err != nil {
			return err
		}
		a.Say("The link works once, until %s. When %s tells you the code that it leads to, run `countersign inbox certify %[2]s CODE`.", i.Expires, i.Name)
		return a.Result(map[string]any{"name": i.Name, "link": link, "expires": i.Expires}, link)
	})
	durationFlag(c, &life, "for", "how long the link works (default 24h)")
	return c
}

// openInvitations returns those whose passkey, if any, the root has yet to certify.
func (a *app) openInvitations() ([]web.Invitation, error) {
	h, embedded, err := a.inboxHome()
	if err != nil {
		return nil, err
	}
	c, err := h.Ceremony(a.ctx)
	if err != nil {
		return nil, err
	}
	all, err := web.Invitations(a.ctx, embedded)
	return slices.DeleteFunc(all, func(i web.Invitation) bool { return i.Key != nil && c.RoleOf(i.Key.ID()) != "" }), err
}

func (a *app) inboxListCommand() *cobra.Command {
	return shell.Command("list", "List the open invitations, and the passkeys that wait for the root", "countersign inbox list", 0, 0, func([]string) error {
		all, err := a.openInvitations()
		if err != nil {
			return err
		}
		type view struct {
			Name    string      `json:"name"`
			State   string      `json:"state"` // invited or enrolled
			Expires format.Time `json:"expires"`
		}
		var views []view
		rows := [][]string{{"NAME", "STATE", "UNTIL"}}
		for _, i := range all {
			v := view{i.Name, map[bool]string{true: "invited", false: "enrolled"}[i.Key == nil], i.Expires}
			views, rows = append(views, v), append(rows, []string{v.Name, v.State, v.Expires.String()})
		}
		if len(views) == 0 {
			a.Say("No invitation is open. `countersign key list` has the passkeys that are certified.")
			rows = nil
		}
		return a.Result(views, table(rows))
	})
}

func (a *app) inboxCertifyCommand() *cobra.Command {
	var o *certifyOptions
	c := shell.Command("certify NAME CODE", "Have the root certify a passkey, by the code that its owner was shown",
		"countersign inbox certify dana 3f2a-9c41-77be-01d2 --group security", 2, -1, func(args []string) error {
			o.given.Role = cmp.Or(o.given.Role, format.RoleApprover)
			if o.given.Role != format.RoleApprover {
				return attest.BadInput.Errorf("a passkey can only be an approver's")
			}
			key, err := a.enrolled(args[0], strings.Join(args[1:], ""))
			if err != nil {
				return err
			}
			return a.certify(args[0], o, func(*home.Home, *ceremony.Ceremony, *format.Certificate) (format.Key, error) { return key, nil })
		})
	o = certifyFlags(c)
	for _, name := range []string{"role", "automated", "profile", "acts-for", "qualification"} {
		_ = c.Flags().MarkHidden(name) // it fails only for a flag that does not exist
	}
	return c
}

// enrolled returns a person's passkey. No message gives the right code away:
// it must come from the person.
func (a *app) enrolled(name, code string) (format.Key, error) {
	all, err := a.openInvitations()
	if err != nil {
		return format.Key{}, err
	}
	digits := strings.NewReplacer("-", "", " ", "").Replace
	err = attest.NotFound.Errorf("no passkey of %s waits for the root: see `countersign inbox list`", name)
	for _, i := range all {
		if i.Name != name || i.Key == nil {
			continue
		}
		if strings.EqualFold(digits(i.Code()), digits(code)) {
			return *i.Key, nil
		}
		err = attest.Forbidden.Errorf("that is not the code of the passkey enrolled as %s. If it is not mistyped, someone else used the link: run `countersign inbox withdraw %[1]s` and invite them again", name)
	}
	return format.Key{}, err
}

func (a *app) inboxWithdrawCommand() *cobra.Command {
	return shell.Command("withdraw NAME", "End a person's invitations; a certified passkey takes revoke", "countersign inbox withdraw dana", 1, 1, func(args []string) error {
		_, embedded, err := a.inboxHome()
		if err != nil {
			return err
		}
		n, err := web.Withdraw(a.ctx, embedded, args[0])
		if err == nil && n == 0 {
			err = attest.NotFound.Errorf("%s has no invitation: see `countersign inbox list`", args[0])
		}
		if err != nil {
			return err
		}
		a.Say("Withdrawn. A passkey that is already certified stays so until `countersign revoke`.")
		return a.Result(map[string]int{"withdrawn": n}, "")
	})
}

func (a *app) inboxNotifyCommand() *cobra.Command {
	return shell.Command("notify", "Send a test notice as config.yaml says", "countersign inbox notify", 0, 0, func([]string) error {
		h, embedded, err := a.inboxHome()
		if err != nil {
			return err
		}
		sender, err := notify.NewSender(h.Config.Notify, h.Dir)
		if err == nil && sender == nil {
			err = attest.BadInput.Errorf("%s has no `notify` with a webhook or a command", h.Path(home.ConfigFile))
		}
		if err != nil {
			return err
		}
		notice := &notify.Notice{Event: notify.Test, Message: "Countersign will send its notices here."}
		if origin, err := a.inboxOrigin(embedded); err == nil {
			notice.Link = origin.Link("")
		}
		if err := sender.Send(a.ctx, notice); err != nil {
			return err
		}
		a.Say("Sent.")
		return a.Result(notice, "")
	})
}
