package cli

import (
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home"
	"github.com/countersign/countersign/internal/home/kms"
)

// fetchKey asks a KMS for the public half of the key that text names.
func (a *app) fetchKey(text string) (*kms.Key, error) {
	reference, err := kms.Parse(text)
	if err != nil {
		return nil, err
	}
	return reference.Fetch(a.ctx)
}

// readPublicKeys reads files, pasted keys and references. It also returns the keys that are in a KMS.
func (a *app) readPublicKeys(texts ...string) (all []format.Key, inKMS []*kms.Key, _ error) {
	for _, text := range texts {
		if !kms.IsReference(text) {
			key, err := readPublicKey(text)
			if err != nil {
				return nil, nil, err
			}
			all = append(all, key)
			continue
		}
		key, err := a.fetchKey(text)
		if err != nil {
			return nil, nil, err
		}
		all, inKMS = append(all, key.Public), append(inKMS, key)
	}
	return all, inKMS, nil
}

// pin gives a name in the home to the key that a reference names.
func (a *app) pin(h *home.Home, name, reference string) (*home.LocalKey, error) {
	remote, err := a.fetchKey(reference)
	if err != nil {
		return nil, err
	}
	key, err := h.Pin(name, remote)
	if err == nil {
		a.Say("Wrote the reference to %s, and the key's public half to %s.", key.Path, home.PublicPath(key.Path))
	}
	return key, err
}
