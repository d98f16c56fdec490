package home

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home/kms"
	"github.com/countersign/countersign/internal/text/textfile"
)

// referenceExt ends the name of a file that holds a reference to a key in a KMS.
const referenceExt = ".kms"

func readReference(path string, public format.Key) (*kms.Key, error) {
	text, err := textfile.Read(path, format.MaxKeyFile)
	if err != nil {
		return nil, err
	}
	reference, err := kms.Parse(string(text))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return &kms.Key{Reference: reference, Public: public}, nil
}

// pinned returns the key that a reference has been pinned to, or nil.
func (r *Keyring) pinned(reference kms.Reference) *LocalKey {
	return r.first(func(k *LocalKey) bool { return k.KMS != nil && k.KMS.Reference == reference })
}

// Pin gives a name to a key in a KMS, and keeps its public half. From then on
// the KMS is asked only to sign, and its signatures must be by that key. To
// pin the same key under the same name again changes nothing.
func (r *Keyring) Pin(name string, key *kms.Key) (*LocalKey, error) {
	if err := CheckName(name); err != nil {
		return nil, err
	}
	switch k := r.WithID(key.KeyID()); {
	case k == nil:
	case k.Name == name && k.KMS != nil && k.KMS.Reference == key.Reference:
		return k, nil
	default:
		return nil, attest.BadInput.Errorf("that key is here already as %s, and a key has one holder and one role: make another in the KMS", k.Path)
	}
	if err := os.MkdirAll(r.dir, 0o700); err != nil {
		return nil, err
	}
	path := filepath.Join(r.dir, name+referenceExt)
	if err := writePair(path, key.Public, func() error { return textfile.Create(path, []byte(key.Reference+"\n"), 0o600) }); err != nil {
		return nil, err
	}
	return r.add(&LocalKey{Name: name, Path: path, Public: key.Public, KMS: key}), nil
}

// PinRoot pins those of a root's keys that are in a KMS and not yet here.
func (r *Keyring) PinRoot(name string, all []*kms.Key) error {
	for i, key := range all {
		if r.WithID(key.KeyID()) != nil {
			continue
		}
		name := name
		if len(all) > 1 {
			name = fmt.Sprintf("%s-%d", name, i+1)
		}
		if _, err := r.Pin(name, key); err != nil {
			return err
		}
	}
	return nil
}

// rootInKMS reports whether a key of the root is pinned here.
func (r *Keyring) rootInKMS(root *format.Root) bool {
	return slices.ContainsFunc(root.Keys, func(key format.Key) bool {
		k := r.WithID(key.ID())
		return k != nil && k.KMS != nil
	})
}
