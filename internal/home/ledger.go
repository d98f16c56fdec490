package home

import (
	"cmp"
	"context"
	"io"
	"slices"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/authority"
	"github.com/countersign/countersign/internal/authority/ledger"
	"github.com/countersign/countersign/internal/client"
	"github.com/countersign/countersign/internal/core/rules"
	"github.com/countersign/countersign/internal/text/textfile"
	"github.com/countersign/countersign/internal/transport/directory"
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
		tx.Set(rules.FrozenKey, "") // a backup of a frozen ledger needs a nonce of its own too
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

// Memory returns where the home remembers what it has seen of the ledger.
func (h *Home) Memory() directory.Memory { return directory.Memory(h.Path(memoryFile)) }

// NoteJournal has the home remember the journal as it is now, if it can. Whoever
// has made a revocation can then tell when the ledger has lost it.
func (h *Home) NoteJournal(ctx context.Context) {
	if c, err := h.Client(ctx, nil); err == nil {
		_, _ = c.Directory.Sync(ctx)
	}
}

// ShowLastClaim shows an authority the last claim of the home's gateway, so that
// it freezes before another gateway asks if it has lost that.
func (h *Home) ShowLastClaim(ctx context.Context, c *client.Client) error {
	seen, err := h.Memory().Checkpoint()
	if err != nil || seen.Claim == nil {
		return nil //nolint:nilerr // the gateway refuses its next claim, and says why
	}
	view, err := c.Directory.Sync(ctx)
	if err != nil {
		return err
	}
	if epoch := view.Epoch(); epoch != "" && !slices.Contains(seen.Restores, epoch) {
		return nil // the root has resumed since that claim
	}
	return c.Authority.Submit(ctx, seen.Claim)
}

// Freeze stops the ledger until the root signs a restore, and returns the nonce that this must have.
func (h *Home) Freeze(ctx context.Context) (nonce string, _ error) {
	if _, err := h.Embedded(ctx); err != nil {
		return "", err
	}
	err := h.ledger.Update(ctx, h.Now, func(tx *ledger.Tx) error {
		authority.Freeze(tx)
		nonce = tx.Get(rules.FrozenKey)
		return nil
	})
	return nonce, err
}
