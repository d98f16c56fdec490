package cli

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/authority/ledger"
	"github.com/countersign/countersign/internal/cli/shell"
	"github.com/countersign/countersign/internal/text/textfile"
)

func (a *app) ledgerCommand() *cobra.Command {
	return group("ledger", "Back the ledger up, restore it, move it, prune it, or recover from a rollback or a wrong clock", a.backupCommand(), a.restoreCommand(), a.resumeCommand(),
		a.releaseLostCommand(), a.setClockCommand(), a.pruneCommand())
}

// ledgerFlag adds --ledger. Its parser must not fail, since the error would
// quote the address.
func ledgerFlag(c *cobra.Command, to *string, byDefault string) {
	c.Flags().Var(shell.Parsed(to, "address", func(text string) (string, error) {
		if text != "" && ledger.IsFile(text) {
			return filepath.Abs(text)
		}
		return text, nil
	}), "ledger", "an SQLite file, or postgres://USER@HOST/DATABASE with the password in $PGPASSWORD "+byDefault)
}

func (a *app) backupCommand() *cobra.Command {
	var output string
	c := shell.Command("backup -o FILE", "Write the whole ledger to a new file, while it runs", "countersign ledger backup -o monday.backup",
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
		a.Answered = true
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
	a.Say("Backed up %d log entries, the last from %s. The backup holds raw arguments, so keep it private. It holds no keys.", s.Log, s.Time)
	if path == "-" {
		return nil
	}
	return a.Result(struct {
		File string `json:"file"`
		ledger.Summary
	}{path, s}, "")
}

func (a *app) restoreCommand() *cobra.Command {
	var address string
	c := shell.Command("restore FILE", "Make the ledger from a backup, where there is none; it is frozen until the root resumes it",
		"countersign ledger restore monday.backup\ncountersign ledger restore monday.backup --ledger postgres://countersign@db.example.com/countersign",
		1, 1, func(args []string) error {
			if err := a.restore(args[0], address); err != nil {
				return err
			}
			return &attest.Error{Reason: attest.LedgerFrozen, Waiting: true, Message: "the ledger is frozen: gather any newer journals, packets and gateways' checkpoints, then run `countersign ledger resume --from FILE`"}
		})
	ledgerFlag(c, &address, "to restore to, and to put in config.yaml (default the one there)")
	return c
}

func (a *app) restore(path, address string) error {
	h, err := a.homeAsItIs()
	if err != nil {
		return err
	}
	var backup io.Reader = a.Input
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
		a.Say("Restored %d log entries, the last from %s.", s.Log, s.Time)
	}
	return err
}
