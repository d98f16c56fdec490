package home

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home/keyfile"
	"github.com/countersign/countersign/internal/home/kms"
	"github.com/countersign/countersign/internal/text/textfile"
	"github.com/countersign/countersign/internal/transport/wire"
)

// A Joining is what a joined home starts with.
type Joining struct {
	URL  string
	Root attest.ID
	CA   string // a PEM file, which is copied into the home

	// KeyFile is a key to adopt where it lies. Without one, the key called Name
	// is used, and generated if it is not there.
	KeyFile, Name, Scheme string
	Passphrase            func() ([]byte, error) // for a key that is generated

	reference kms.Reference // what KeyFile was, if it names a key in a KMS
}

const caFile = "ca.pem"

// Join makes a home that has joined an authority, or opens it if that has been
// done, and returns it with the public key that is to be certified.
func Join(ctx context.Context, dir string, j Joining, env Env) (h *Home, public format.Key, err error) {
	j.URL = strings.TrimRight(j.URL, "/")
	if err := wire.CheckURL(j.URL); err != nil {
		return nil, public, err
	}
	if kms.IsReference(j.KeyFile) {
		j.reference, j.KeyFile = kms.Reference(j.KeyFile), ""
	} else if j.KeyFile != "" {
		if j.KeyFile, err = filepath.Abs(j.KeyFile); err != nil {
			return nil, public, err
		}
	}
	if _, err := os.Stat(filepath.Join(dir, ConfigFile)); errors.Is(err, fs.ErrNotExist) {
		err = Build(dir, env, func(building *Home) error {
			h = building
			if err := h.joinAs(j); err != nil {
				return err
			}
			public, err = h.joiningKey(ctx, j)
			return err
		})
		return h, public, err
	}
	if h, err = Open(dir, env); err != nil {
		return nil, public, err
	}
	switch c := h.Config; {
	case c.Root != j.Root || !h.Joined():
		return nil, public, attest.BadInput.Errorf("%s has its own ledger or another root, and a home is never overwritten: set COUNTERSIGN_HOME to a new folder", dir)
	case c.Authority != j.URL:
		return nil, public, attest.BadInput.Errorf("%s has joined %s: if that has moved, edit `authority` in %s", dir, c.Authority, h.Path(ConfigFile))
	case j.KeyFile != "" && h.Path(c.Key) != j.KeyFile:
		return nil, public, attest.BadInput.Errorf("%s has joined with another key: to use this one, set `key` in %s", dir, h.Path(ConfigFile))
	}
	public, err = h.joiningKey(ctx, j)
	return h, public, err
}

func (h *Home) joinAs(j Joining) error {
	h.Config.Root, h.Config.Authority, h.Config.Key = j.Root, j.URL, j.KeyFile
	if j.CA == "" {
		return nil
	}
	pem, err := textfile.Read(j.CA, format.MaxKeyFile)
	if err != nil {
		return err
	}
	h.Config.CA = caFile
	return textfile.Create(h.Path(caFile), pem, 0o644)
}

// joiningKey first checks that the authority is under the pin, so that a slip
// leaves no key behind.
func (h *Home) joiningKey(ctx context.Context, j Joining) (public format.Key, _ error) {
	if _, err := h.RemoteRoot(ctx); err != nil {
		return public, err
	}
	if k := h.pinned(j.reference); k != nil {
		return k.Public, nil
	} else if j.reference != "" {
		key, err := j.reference.Fetch(ctx)
		if err != nil {
			return public, err
		}
		_, err = h.Pin(j.Name, key)
		return key.Public, err
	}
	if h.Config.Key != "" {
		return publicHalf(h.Path(h.Config.Key), h.Passphrase)
	}
	if key := h.Named(j.Name); key != nil {
		return key.Public, nil
	}
	passphrase, err := j.Passphrase()
	if err != nil {
		return public, err
	}
	key, err := h.Generate(j.Name, j.Scheme, passphrase)
	if err != nil {
		return public, err
	}
	return key.Public, nil
}

func publicHalf(path string, passphrase func(string) ([]byte, error)) (format.Key, error) {
	if public, err := keyfile.ReadPublic(path); err == nil {
		return public, nil
	}
	private, err := readKey(path, passphrase)
	if err != nil {
		return format.Key{}, err
	}
	return format.NewKey(private.Public())
}

// Holder asks a joined home's authority whom it takes one of the home's keys for.
func (h *Home) Holder(ctx context.Context, public format.Key) (*wire.Holder, error) {
	signer := h.Signer(public)
	if signer == nil {
		key, err := h.outsideKey(h.Path(h.Config.Key))
		if err != nil {
			return nil, err
		}
		if signer, err = key.signerFor(public); err != nil {
			return nil, err
		}
	}
	c, err := h.Dial(h.Config.Authority, "", signer)
	if err != nil {
		return nil, err
	}
	return wire.Call[wire.Holder](ctx, c, wire.Caller, wire.Empty{})
}
