package home

import (
	"fmt"
	"slices"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/authority"
	"github.com/countersign/countersign/internal/client/ceremony"
	"github.com/countersign/countersign/internal/core/notes"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/transport/witness"
)

func (h *Home) witnesses() (all []authority.Witness, _ error) {
	for _, config := range h.Config.Witnesses {
		w, err := witness.New(config, h.Now)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(all, func(other authority.Witness) bool { return other.Name() == w.Name() }) {
			return nil, attest.BadInput.Errorf("%s lists the witness %s twice", h.Path(ConfigFile), w.Name())
		}
		all = append(all, w)
	}
	return all, nil
}

// LogKey returns the key by which witnesses know the log. If the log's present
// origin has none, it makes one, and drafts its certificate.
func (h *Home) LogKey(c *ceremony.Ceremony) (notes.Key, error) {
	origin := format.WitnessedOrigin(c.Root.Origin, c.State.Epoch)
	for _, held := range c.Holders(c.Roots, c.State, format.RoleLog, c.State.Time) {
		if key, ok := notes.KeyOf(held.Certificate); ok && key.Name == origin {
			return key, nil
		}
	}
	if h.Joined() {
		return notes.Key{}, attest.NotPublished.Errorf("the log %s has no key yet: run this in the authority's home, where the key must stay", origin)
	}
	if c.State.Frozen != "" {
		return notes.Key{}, attest.LedgerFrozen.Errorf("the ledger is frozen, and resumes under a new origin: run `countersign ledger resume` first")
	}
	if err := c.CheckClock(); err != nil {
		return notes.Key{}, err
	}
	local, err := h.unusedLogKey(c)
	if err != nil {
		return notes.Key{}, err
	}
	cert := format.Certificate{Principal: origin, Role: format.RoleLog, Key: local.Public}
	key, ok := notes.KeyOf(&cert)
	if !ok {
		return key, attest.BadInput.Errorf("%s is not an Ed25519 key: move it aside", local.Path)
	}
	return key, c.Cover(cert, c.State.Time.Std(), c.State.Time.Std(), 0)
}

// unusedLogKey makes a key, unless an earlier try left one that the root has yet to certify.
// Its name has the epoch, since a restore may have lost the certificate of an earlier one.
func (h *Home) unusedLogKey(c *ceremony.Ceremony) (*LocalKey, error) {
	for n := 1; ; n++ {
		name := fmt.Sprint("log-", n)
		if c.State.Epoch != "" {
			name += "-" + c.State.Epoch.Short()
		}
		key := h.Named(name)
		if key == nil {
			return h.Generate(name, format.SchemeEd25519, nil)
		}
		if c.RoleOf(key.KeyID()) == "" {
			return key, nil
		}
	}
}
