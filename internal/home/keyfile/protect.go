package keyfile

import (
	"crypto"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"

	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/text/textfile"
)

// lockedHeader marks the files that this package encrypts. Cosign's format allows
// an empty passphrase, and to rule that out takes as long as to decrypt.
const lockedHeader = "Passphrase"

// Usable returns the key in a file if this passphrase, or none, opens it, and
// otherwise nil.
func Usable(path string, passphrase []byte) crypto.Signer {
	text, err := textfile.Read(path, format.MaxKeyFile)
	if err != nil {
		return nil
	}
	key, _ := parsePrivate(text, func() ([]byte, error) { return passphrase, nil })
	return key
}

// Protect puts a passphrase on a key that has none. The file is replaced in one
// step, and only by one that has been seen to give the same key back.
func Protect(path string, passphrase []byte) error {
	if len(passphrase) == 0 {
		return errors.New("the passphrase is empty")
	}
	path, err := filepath.EvalSymlinks(path) // or the key would stay where the link led
	if err != nil {
		return err
	}
	key, err := Read(path, nil)
	if err != nil {
		return err
	}
	text, err := marshalPrivate(key, passphrase)
	if err != nil {
		return err
	}
	again, err := parsePrivate(text, func() ([]byte, error) { return passphrase, nil })
	if err != nil || !reflect.DeepEqual(again.Public(), key.Public()) {
		return fmt.Errorf("%s did not survive encryption, and was left as it is", path)
	}
	return textfile.Replace(path, text, 0o600)
}
