package cli

import (
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/cli/shell"
	"github.com/countersign/countersign/internal/client/ceremony"
	"github.com/countersign/countersign/internal/home"
)

func (a *app) keyProtectCommand() *cobra.Command {
	var drafts *string
	c := shell.Command("protect [NAME…]", "Put a passphrase on the root's and the approvers' keys, and date certificates ahead",
		"countersign key protect\ncountersign key protect alice    # keys/alice.key alone, under a passphrase of its own", 0, -1, func(names []string) error {
			return a.ceremony(*drafts, func(h *home.Home, c *ceremony.Ceremony) error { return a.protect(h, c, names) })
		})
	drafts = draftsFlag(c)
	return c
}

func (a *app) protect(h *home.Home, c *ceremony.Ceremony, names []string) error {
	if err := c.CheckClock(); err != nil {
		return err
	}
	exposed := h.Exposed(c)
	for _, name := range names {
		if k := h.Named(name); k != nil && k.KMS != nil {
			return attest.BadInput.Errorf("the key in %s takes no passphrase, since it is in a KMS: limit who may use it there", k.Path)
		} else if k == nil || k.Unprotected() && !slices.Contains(exposed, k) {
			return attest.NotFound.Errorf("%s is not a key of the root or of an approver", h.Path(filepath.Join(home.KeysDir, name+".key")))
		}
	}
	if len(names) > 0 {
		exposed = slices.DeleteFunc(exposed, func(k *home.LocalKey) bool { return !slices.Contains(names, k.Name) })
	}
	passphrase, err := a.newPassphrase(len(exposed) > 0)
	if err != nil {
		return err
	}
	if err := h.Protect(c, exposed, passphrase); err != nil {
		return err
	}
	for _, k := range exposed {
		a.Say("Put a passphrase on %s.", k.Path)
	}
	for _, k := range h.InKMS(c) {
		a.Say("The key in %s is in a KMS, so no passphrase guards it: limit who may use it there.", k.Path)
	}
	if len(exposed) > 0 {
		a.Say("Nothing recovers a lost passphrase. A copy made before now still signs, so new evidence says at best that custody was once shared.")
	}
	return nil
}

// encryptFlag adds --encrypt. The function that it returns gives the flag's
// value if it was set, and otherwise its own argument.
func encryptFlag(c *cobra.Command, usage string) func(byDefault bool) bool {
	encrypt := c.Flags().Bool("encrypt", false, usage)
	return func(byDefault bool) bool {
		if c.Flags().Changed("encrypt") {
			return *encrypt
		}
		return byDefault
	}
}
