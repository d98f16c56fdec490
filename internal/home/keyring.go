package home

import (
	"crypto"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home/keyfile"
	"github.com/countersign/countersign/internal/home/kms"
	"github.com/countersign/countersign/internal/text/textfile"
)

// A Keyring is a folder of NAME.key files, and of NAME.kms files that refer to a
// key in a KMS, each beside its NAME.pub. The names are for people: what a key
// may do, only its certificate says.
type Keyring struct {
	dir        string
	passphrase func(path string) ([]byte, error)

	mu   sync.Mutex
	keys []*LocalKey
}

// A LocalKey is a private key on this machine, which is read when it first
// signs, or else a reference to one in a KMS.
type LocalKey struct {
	Name    string
	Path    string
	Public  format.Key
	KMS     *kms.Key // nil for a key in a file
	id      attest.ID
	private func() (crypto.Signer, error)
}

// OpenKeyring lists the keys in a folder.
func OpenKeyring(dir string, passphrase func(path string) ([]byte, error)) (*Keyring, error) {
	r := &Keyring{dir: dir, passphrase: passphrase}
	return r, r.Reload()
}

// Reload takes in the keys that have been added to the folder.
func (r *Keyring) Reload() error {
	entries, err := os.ReadDir(r.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, entry := range entries {
		ext := filepath.Ext(entry.Name())
		name := strings.TrimSuffix(entry.Name(), ext)
		if ext != ".key" && ext != referenceExt || r.Named(name) != nil {
			continue
		}
		path := filepath.Join(r.dir, entry.Name())
		public, err := keyfile.ReadPublic(PublicPath(path))
		if errors.Is(err, fs.ErrNotExist) {
			continue // it is being written, or was put here by hand and is used with --key
		} else if err != nil {
			return err
		}
		k := &LocalKey{Name: name, Path: path, Public: public}
		if ext == ".key" {
			k.private = sync.OnceValues(func() (crypto.Signer, error) { return readKey(path, r.passphrase) })
		} else if k.KMS, err = readReference(path, public); err != nil {
			return err
		}
		r.add(k)
	}
	return nil
}

func readKey(path string, passphrase func(path string) ([]byte, error)) (crypto.Signer, error) {
	return keyfile.Read(path, func() ([]byte, error) { return passphrase(path) })
}

func (r *Keyring) add(k *LocalKey) *LocalKey {
	r.mu.Lock()
	defer r.mu.Unlock()
	k.id = k.Public.ID()
	r.keys = append(r.keys, k)
	return k
}

// The length is checked apart: counted repetition of these classes would add
// milliseconds to the start of every command.
var keyName = regexp.MustCompile(`^[\pL\pN][\pL\pM\pN._@+-]*$`)

// CheckName checks that a principal's name can also be a file's.
func CheckName(name string) error {
	if !keyName.MatchString(name) || utf8.RuneCountInString(name) > 64 {
		return attest.BadInput.Errorf("%.80q cannot be a name: use up to 64 letters, digits and . _ @ + -, starting with a letter or a digit", name)
	}
	return nil
}

// Generate makes a key under a new name.
func (r *Keyring) Generate(name, scheme string, passphrase []byte) (*LocalKey, error) {
	if err := CheckName(name); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(r.dir, 0o700); err != nil {
		return nil, err
	}
	path := filepath.Join(r.dir, name+".key")
	private, public, err := WriteKey(path, scheme, passphrase)
	if err != nil {
		return nil, err
	}
	return r.add(&LocalKey{Name: name, Path: path, Public: public, private: func() (crypto.Signer, error) { return private, nil }}), nil
}

// PublicPath returns where a private key's public half is kept.
func PublicPath(private string) string {
	if name, ok := strings.CutSuffix(private, referenceExt); ok {
		return name + ".pub"
	}
	return strings.TrimSuffix(private, ".key") + ".pub"
}

// WriteKey makes a key and saves both its halves. It overwrites nothing.
func WriteKey(path, scheme string, passphrase []byte) (private crypto.Signer, public format.Key, err error) {
	if private, err = keyfile.Generate(scheme); err != nil {
		return nil, public, err
	}
	if public, err = format.NewKey(private.Public()); err != nil {
		return nil, public, err
	}
	return private, public, writePair(path, public, func() error { return keyfile.Write(path, private, passphrase) })
}

// writePair has create make a key's file, and puts the public half beside it.
func writePair(path string, public format.Key, create func() error) error {
	text, err := keyfile.MarshalPublic(public)
	if err == nil {
		err = create()
	}
	if err == nil {
		if err = textfile.Create(PublicPath(path), text, 0o644); err != nil {
			os.Remove(path) // nobody has seen it yet
		}
	}
	if errors.Is(err, fs.ErrExist) {
		err = attest.BadInput.Errorf("%s or its .pub exists, and a key is never overwritten: choose another name", path)
	}
	return err
}

// All returns the keys.
func (r *Keyring) All() []*LocalKey {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clip(r.keys)
}

// KeyIDs returns the id of each key.
func (r *Keyring) KeyIDs() (ids []attest.ID) {
	for _, k := range r.All() {
		ids = append(ids, k.id)
	}
	return ids
}

// Named returns the key in NAME.key or NAME.kms, or nil.
func (r *Keyring) Named(name string) *LocalKey {
	return r.first(func(k *LocalKey) bool { return k.Name == name })
}

// WithID returns the key with this id, or nil.
func (r *Keyring) WithID(id attest.ID) *LocalKey {
	return r.first(func(k *LocalKey) bool { return k.id == id })
}

func (r *Keyring) first(is func(*LocalKey) bool) *LocalKey {
	all := r.All()
	if i := slices.IndexFunc(all, is); i >= 0 {
		return all[i]
	}
	return nil
}

// Signer returns what signs for a key in its scheme, or nil if it is not here.
func (r *Keyring) Signer(key format.Key) attest.Signer {
	k := r.WithID(key.ID())
	if k == nil {
		return nil
	}
	if k.KMS != nil {
		return k.KMS
	}
	inScheme := *k
	inScheme.Public = key
	return &inScheme
}

// Signers returns every key.
func (r *Keyring) Signers() []attest.Signer {
	var all []attest.Signer
	for _, k := range r.All() {
		if k.KMS != nil {
			all = append(all, k.KMS)
		} else {
			all = append(all, k)
		}
	}
	return all
}

// HoldsRoot reports whether enough of a root's keys are here to sign for it.
func (r *Keyring) HoldsRoot(root *format.Root) bool {
	here := slices.DeleteFunc(slices.Clone(root.Keys), func(k format.Key) bool { return r.WithID(k.ID()) == nil })
	return int64(len(here)) >= root.Threshold
}

// KeyID implements [attest.Signer].
func (k *LocalKey) KeyID() attest.ID { return k.id }

// Sign implements [attest.Signer].
func (k *LocalKey) Sign(message []byte) ([]byte, error) {
	if k.KMS != nil {
		return k.KMS.Sign(message)
	}
	private, err := k.private()
	if err != nil {
		return nil, err
	}
	signer, err := keyfile.Signer(private, k.Public.Scheme)
	if err != nil {
		return nil, err
	}
	if signer.KeyID() != k.id {
		return nil, attest.BadInput.Errorf("%s is not the private half of %s", k.Path, PublicPath(k.Path))
	}
	return signer.Sign(message)
}
