// Package keyfile reads the key files that people already have, writes ours,
// and signs with a key from a file or from an ssh-agent.
package keyfile

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/secure-systems-lab/go-securesystemslib/encrypted"
	"github.com/youmark/pkcs8"
	"golang.org/x/crypto/ssh"

	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/text/textfile"
)

// ErrPassphrase says that a passphrase did not decrypt the key.
var ErrPassphrase = errors.New("wrong passphrase")

const useAnother = `use an Ed25519 or P-256 key, such as one from "countersign key new" or "ssh-keygen -t ed25519"`

var (
	errRSA       = errors.New("RSA keys are not supported: " + useAnother)
	errAlgorithm = errors.New("this kind of key is not supported: " + useAnother)
	errHandle    = errors.New(`this is only the handle of a key that stays in a FIDO token: load it with "ssh-add", and sign through the agent`)
)

// The types of PEM block that hold a private key.
const (
	pemPKCS8          = "PRIVATE KEY"
	pemEncryptedPKCS8 = "ENCRYPTED PRIVATE KEY"
	pemSEC1           = "EC PRIVATE KEY"
	pemRSA            = "RSA PRIVATE KEY"
	pemOpenSSH        = "OPENSSH PRIVATE KEY"
	pemCosign         = "ENCRYPTED SIGSTORE PRIVATE KEY"
	pemOldCosign      = "ENCRYPTED COSIGN PRIVATE KEY"
)

// Generate returns a new key for the scheme "ed25519" or "ecdsa-p256".
func Generate(scheme string) (crypto.Signer, error) {
	switch scheme {
	case format.SchemeEd25519:
		_, key, err := ed25519.GenerateKey(rand.Reader)
		return key, err
	case format.SchemeP256:
		return ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	}
	return nil, fmt.Errorf("cannot generate a key for the scheme %.40q: choose %s or %s", scheme, format.SchemeEd25519, format.SchemeP256)
}

// Write saves a key for its owner alone: as PKCS#8, or under a passphrase in
// cosign's format. If the file exists it fails with [fs.ErrExist].
func Write(path string, key crypto.Signer, passphrase []byte) error {
	text, err := marshalPrivate(key, passphrase)
	if err != nil {
		return err
	}
	err = textfile.Create(path, text, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%w, and a key is never overwritten: choose another name", err)
	}
	return err
}

func marshalPrivate(key crypto.Signer, passphrase []byte) ([]byte, error) {
	if _, err := plainKey(key.Public()); err != nil {
		return nil, err
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, err
	}
	block := &pem.Block{Type: pemPKCS8, Bytes: der}
	if len(passphrase) > 0 {
		block.Type, block.Headers = pemCosign, map[string]string{lockedHeader: "required"}
		if block.Bytes, err = encrypted.Encrypt(der, passphrase); err != nil {
			return nil, err
		}
	}
	return pem.EncodeToMemory(block), nil
}

// Read returns the private key in an OpenSSH, PKCS#8, SEC1 or cosign file. It
// calls passphrase, which may be nil, only if it needs one, and at most once.
func Read(path string, passphrase func() ([]byte, error)) (crypto.Signer, error) {
	text, err := textfile.Read(path, format.MaxKeyFile)
	if err != nil {
		return nil, err
	}
	key, err := parsePrivate(text, passphrase)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return key, nil
}

func parsePrivate(text []byte, passphrase func() ([]byte, error)) (crypto.Signer, error) {
	blocks := pemBlocks(text, pemPKCS8)
	switch {
	case len(blocks) > 1:
		return nil, fmt.Errorf("it holds %d private keys: keep one to a file", len(blocks))
	case len(blocks) == 0 && looksPublic(text):
		return nil, errors.New("this is a public key, and signing takes the private one: usually the file beside it without .pub")
	case len(blocks) == 0:
		return nil, errors.New("no private key found: want a whole OpenSSH, PKCS#8, SEC1 or cosign file, from its BEGIN line to its END line")
	}
	key, err := decrypt(blocks[0], nil)
	if errors.Is(err, ErrPassphrase) {
		if passphrase == nil {
			return nil, errors.New("the key is encrypted, and no passphrase was given")
		}
		var secret []byte
		if secret, err = passphrase(); err == nil {
			key, err = decrypt(blocks[0], secret)
		}
	}
	if err != nil {
		return nil, err
	}
	return usable(key)
}

// pemBlocks returns the blocks whose type ends in suffix. The others are such
// things as the parameters that "openssl ecparam" writes before a key.
func pemBlocks(text []byte, suffix string) (blocks []*pem.Block) {
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if strings.HasSuffix(block.Type, suffix) {
			blocks = append(blocks, block)
		}
	}
	return blocks
}

// decrypt opens a block. With no passphrase it opens those that need none,
// which include cosign's under an empty one.
func decrypt(block *pem.Block, passphrase []byte) (any, error) {
	switch block.Type {
	case pemPKCS8:
		return explain(x509.ParsePKCS8PrivateKey(block.Bytes))
	case pemEncryptedPKCS8:
		return decryptPKCS8(block.Bytes, passphrase)
	case pemCosign, pemOldCosign:
		if len(passphrase) == 0 && block.Headers[lockedHeader] != "" {
			return nil, ErrPassphrase
		}
		der, err := encrypted.Decrypt(block.Bytes, passphrase)
		if err != nil {
			return explain(nil, err)
		}
		return explain(x509.ParsePKCS8PrivateKey(der))
	case pemOpenSSH:
		if err := checkOpenSSH(block.Bytes); err != nil {
			return nil, err
		}
		return decryptSSH(block, passphrase)
	case pemSEC1:
		key, err := decryptSSH(block, passphrase)
		// Only its padding guards this form, and a wrong passphrase may pass that.
		if err != nil && block.Headers["DEK-Info"] != "" && strings.Contains(err.Error(), "asn1:") {
			return nil, ErrPassphrase
		}
		return key, err
	case pemRSA:
		return nil, errRSA
	}
	return nil, errAlgorithm
}

func decryptSSH(block *pem.Block, passphrase []byte) (any, error) {
	if len(passphrase) == 0 {
		return explain(ssh.ParseRawPrivateKey(pem.EncodeToMemory(block)))
	}
	return explain(ssh.ParseRawPrivateKeyWithPassphrase(pem.EncodeToMemory(block), passphrase))
}

func decryptPKCS8(der, passphrase []byte) (key any, err error) {
	if len(passphrase) == 0 {
		return nil, ErrPassphrase
	}
	// The module hands the file's IV and ciphertext to crypto/cipher unchecked,
	// which panics on a wrong length.
	defer func() {
		if cause := recover(); cause != nil {
			key, err = explain(nil, fmt.Errorf("%v", cause))
		}
	}()
	return explain(pkcs8.ParsePKCS8PrivateKey(der, passphrase))
}

// explain tells a wrong passphrase from a file that no passphrase would open.
// Two of the modules say which it is only in words.
func explain(key any, err error) (any, error) {
	_, missing := errors.AsType[*ssh.PassphraseMissingError](err)
	switch {
	case err == nil:
		return key, nil
	case missing, errors.Is(err, x509.IncorrectPasswordError),
		err.Error() == "pkcs8: incorrect password", err.Error() == "encrypted: decryption failed":
		return nil, ErrPassphrase
	}
	return nil, fmt.Errorf("the key is damaged, or in a form that is not supported: %w", err)
}

// checkOpenSSH looks at the public half, which is never encrypted, so that
// nobody types a passphrase for a key that will be refused.
func checkOpenSSH(data []byte) error {
	var file struct {
		Cipher, KDF, Options string
		Count                uint32
		Public               []byte
		Rest                 []byte `ssh:"rest"`
	}
	if err := ssh.Unmarshal(bytes.TrimPrefix(data, []byte("openssh-key-v1\x00")), &file); err != nil {
		return fmt.Errorf("the key is damaged: %w", err)
	}
	public, err := ssh.ParsePublicKey(file.Public)
	if err != nil {
		return fmt.Errorf("the key is damaged: %w", err)
	}
	key, err := fromSSH(public)
	if key.Application != "" {
		return errHandle
	}
	return err
}

func usable(key any) (crypto.Signer, error) {
	switch key := key.(type) {
	case *ed25519.PrivateKey:
		// OpenSSH stores the public half too, and signing with a wrong one leaks the seed.
		return ed25519.NewKeyFromSeed(key.Seed()), nil
	case crypto.Signer:
		if _, err := plainKey(key.Public()); err != nil {
			return nil, err
		}
		return key, nil
	}
	return nil, errAlgorithm
}

// plainKey is [format.NewKey] with advice for a person.
func plainKey(public crypto.PublicKey) (format.Key, error) {
	if _, ok := public.(*rsa.PublicKey); ok {
		return format.Key{}, errRSA
	}
	key, err := format.NewKey(public)
	if err != nil {
		return format.Key{}, errAlgorithm
	}
	return key, nil
}
