package home

import (
	"cmp"
	"context"
	"io"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/authority"
	"github.com/countersign/countersign/internal/ledger"
	"github.com/countersign/countersign/internal/textfile"
)

// ledgerAt completes a ledger's address with what the home knows.
func (h *Home) ledgerAt(address string) (ledger.Place, error) {
	switch {
	case address == "":
		return ledger.Place{}, attest.BadInput.Errorf("%s names no ledger: this is for the authority's home", h.Path(ConfigFile))
	case ledger.IsFile(address):
		return ledger.Place{Address: h.Path(address)}, nil
	}
	return ledger.Place{Address: address, Password: func() (string, error) { return h.Config.LedgerPassword.Read(h.Dir) }}, nil
}

// Backup writes the ledger, raw arguments included.
func (h *Home) Backup(ctx context.Context, w io.Writer) (ledger.Summary, error) {
	if _, err := h.Embedded(ctx); err != nil {
		return ledger.Summary{}, err
	}
	return h.ledger.Backup(ctx, w)
}

// Restore makes the home's ledger from a backup, frozen. An address, if one is
// given, is where; it then takes the place of the one in the configuration.
func (h *Home) Restore(ctx context.Context, backup io.Reader, address string) (s ledger.Summary, err error) {
	if _, err := h.ledgerAt(h.Config.Ledger); err != nil {
		return s, err
	}
	place, _ := h.ledgerAt(cmp.Or(address, h.Config.Ledger))
	s, err = ledger.Restore(ctx, place, textfile.NewReader(backup), func(tx *ledger.Tx) error {
		if tx.Object(h.Config.Root) == nil {
			return attest.RootMismatch.Errorf("the backup is of another root's ledger than %s", h.Config.Root)
		}
		authority.Freeze(tx)
		return nil
	})
	if err != nil || address == "" || address == h.Config.Ledger {
		return s, err
	}
	if err := h.moveLedger(address); err != nil {
		return s, attest.BadInput.Errorf("the backup is restored, but set `ledger` in %s yourself, then run `countersign ledger resume`: %v", h.Path(ConfigFile), err)
	}
	return s, nil
}

// Freeze stops the ledger until the root signs a restore.
func (h *Home) Freeze(ctx context.Context) error {
	if _, err := h.Embedded(ctx); err != nil {
		return err
	}
	return h.ledger.Update(ctx, h.Now, func(tx *ledger.Tx) error {
		authority.Freeze(tx)
		return nil
	})
}
