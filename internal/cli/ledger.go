package cli

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/ceremony"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home"
	"github.com/countersign/countersign/internal/ledger"
	"github.com/countersign/countersign/internal/textfile"
)

func (a *app) ledgerCommand() *cobra.Command {
	return group("ledger", "Back the ledger up, restore it, or move it to another database", a.backupCommand(), a.restoreCommand(), a.resumeCommand())
}

// ledgerFlag adds --ledger. Its parser must not fail, since the error would
// quote the address.
func ledgerFlag(c *cobra.Command, to *string, byDefault string) {
	c.Flags().Var(parsed[string]{to, "address", func(text string) (string, error) {
		if text != "" && ledger.IsFile(text) {
			return filepath.Abs(text)
		}
		return text, nil
	}}, "ledger", "an SQLite file, or postgres://USER@HOST/DATABASE with the password in $PGPASSWORD "+byDefault)
}

func (a *app) backupCommand() *cobra.Command {
	var output string
	c := command("backup -o FILE", "Write the whole ledger to a new file, while it runs", "countersign ledger backup -o monday.backup",
		0, 0, func([]string) error { return a.backup(output) })
	c.Flags().StringVarP(&output, "output", "o", "", "the `file` to make, or - for standard output")
	_ = c.MarkFlagRequired("output") // it fails only for a flag that does not exist
	return c
}

func (a *app) backup(path string) error {
	h, err := a.homeAsItIs()
	if err != nil {
		return err
	}
	var s ledger.Summary
	if path == "-" {
		a.answered = true
		s, err = h.Backup(a.ctx, a.Stdout)
	} else if _, err = os.Lstat(path); err == nil {
		return attest.BadInput.Errorf("%s exists, and a backup overwrites nothing: name a new file", path)
	} else if errors.Is(err, fs.ErrNotExist) {
		err = textfile.CreateWith(path, 0o600, func(f *os.File) (err error) {
			s, err = h.Backup(a.ctx, f)
			return err
		})
	}
	if err != nil {
		return err
	}
	a.say("Backed up %d log entries, the last from %s. The backup holds raw arguments, so keep it private. It holds no keys.", s.Log, s.Time)
	if path == "-" {
		return nil
	}
	return a.result(struct {
		File string `json:"file"`
		ledger.Summary
	}{path, s}, "")
}

func (a *app) restoreCommand() *cobra.Command {
	var address string
	var drafts *string
	c := command("restore FILE", "Make the ledger from a backup, where there is none, and have the root resume it",
		"countersign ledger restore monday.backup\ncountersign ledger restore monday.backup --ledger postgres://countersign@db.example.com/countersign",
		1, 1, func(args []string) error {
			if err := a.writable(*drafts); err != nil {
				return err
			}
			if err := a.restore(args[0], address); err != nil {
				return err
			}
			return a.resume(*drafts)
		})
	ledgerFlag(c, &address, "to restore to, and to put in config.yaml (default the one there)")
	drafts = draftsFlag(c)
	return c
}

func (a *app) restore(path, address string) error {
	h, err := a.homeAsItIs()
	if err != nil {
		return err
	}
	var backup io.Reader = a.answers
	if path != "-" {
		f, err := os.Open(path)
		if err != nil {
			return err
		}
		defer f.Close()
		backup = f
	}
	s, err := h.Restore(a.ctx, backup, address)
	if err == nil {
		a.say("Restored %d log entries, the last from %s.", s.Log, s.Time)
	}
	return err
}

func (a *app) resumeCommand() *cobra.Command {
	var drafts *string
	var yes bool
	c := command("resume", "Have the root sign that the ledger goes on from an earlier state", "countersign ledger resume", 0, 0, func([]string) error {
		if err := a.writable(*drafts); err != nil {
			return err
		}
		if err := a.freeze(yes); err != nil {
			return err
		}
		return a.resume(*drafts)
	})
	c.Long = c.Short + `.

Run it after any restore that was not made by "ledger restore": files copied
back, a snapshot, or a failover that lost commits.`
	drafts = draftsFlag(c)
	c.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask, even if the ledger is not frozen")
	return c
}

// freeze stops a ledger that does not know that it was put back. From a joined
// home it cannot, and the ledger runs until the root has signed.
func (a *app) freeze(yes bool) error {
	h, err := a.homeAsItIs()
	if err != nil {
		return err
	}
	c, err := h.Ceremony(a.ctx)
	if err != nil || c.State.Frozen != "" {
		return err
	}
	if !yes {
		if err := a.confirm("The ledger is not frozen. Void every action and decision so far?"); err != nil {
			return err
		}
	}
	if h.Config.Ledger == "" {
		return nil
	}
	return h.Freeze(a.ctx)
}

func (a *app) resume(drafts string) error {
	return a.ceremony(drafts, func(_ *home.Home, c *ceremony.Ceremony) error {
		a.say(`When the ledger resumes, every earlier action and decision is void. It knows nothing of what happened after its backup:
  - Revocations made since then must be made again, and so must policy changes and stops of work.
  - Writes made since then hold no effect key and count against no budget: look at the target before you approve the like.`)
		return c.Change(format.Change{Op: format.OpRestore, Target: c.State.Tip.Hash, Nonce: c.State.Frozen})
	})
}
