package format

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"errors"
	"fmt"
	"slices"
)

// The signature schemes.
const (
	SchemeEd25519  = "ed25519"
	SchemeP256     = "ecdsa-p256"
	SchemeSSH      = "sshsig"
	SchemeWebAuthn = "webauthn"
)

// A Key is a public key and the way in which it signs.
type Key struct {
	Application string `json:"application,omitempty"` // sshsig, for a FIDO key: usually "ssh:"
	Credential  string `json:"credential,omitempty"`  // webauthn: the credential id, base64url
	Origin      string `json:"origin,omitempty"`      // webauthn
	Public      []byte `json:"public"`                // DER SubjectPublicKeyInfo, Ed25519 or P-256
	RPID        string `json:"rpId,omitempty"`        // webauthn
	Scheme      string `json:"scheme"`
}

// ID returns the key's identity, which is the same under every scheme.
func (k Key) ID() ID { return Sum(k.Public) }

func (k Key) validate() error {
	if !slices.Contains([]string{SchemeEd25519, SchemeP256, SchemeSSH, SchemeWebAuthn}, k.Scheme) {
		return fmt.Errorf("%w: signature scheme %.40q", ErrUnsupported, k.Scheme)
	}
	if _, err := k.Parse(); err != nil {
		return err
	}
	isEd25519, passkey := bytes.HasPrefix(k.Public, ed25519Prefix), k.Scheme == SchemeWebAuthn
	switch {
	case !passkey && k.Scheme != SchemeSSH && isEd25519 != (k.Scheme == SchemeEd25519):
		return errors.New("the key's algorithm is not that of its scheme")
	case k.Application != "" && k.Scheme != SchemeSSH:
		return errors.New("only an sshsig key has an application")
	case passkey != (k.Origin != ""), passkey != (k.RPID != ""), !passkey && k.Credential != "":
		return errors.New("a webauthn key needs an origin and a relying party, and no other key has those or a credential")
	}
	return nil
}

// Each algorithm has one SubjectPublicKeyInfo, a fixed prefix and then the
// point. Accepting no other spelling is what gives a key one identity.
var (
	ed25519Prefix = []byte("\x30\x2a\x30\x05\x06\x03\x2b\x65\x70\x03\x21\x00")
	p256Prefix    = []byte("\x30\x59\x30\x13\x06\x07\x2a\x86\x48\xce\x3d\x02\x01\x06\x08\x2a\x86\x48\xce\x3d\x03\x01\x07\x03\x42\x00")

	errAlgorithm = errors.New("the key must be Ed25519 or ECDSA P-256")
)

// NewKey describes a key that makes plain signatures.
func NewKey(key crypto.PublicKey) (Key, error) {
	switch key := key.(type) {
	case ed25519.PublicKey:
		return Key{Scheme: SchemeEd25519, Public: slices.Concat(ed25519Prefix, key)}, nil
	case *ecdsa.PublicKey:
		if key.Curve == elliptic.P256() {
			point, err := key.Bytes()
			return Key{Scheme: SchemeP256, Public: slices.Concat(p256Prefix, point)}, err
		}
	}
	return Key{}, errAlgorithm
}

// Parse returns an [ed25519.PublicKey] or an [*ecdsa.PublicKey].
func (k Key) Parse() (crypto.PublicKey, error) {
	if point, ok := bytes.CutPrefix(k.Public, ed25519Prefix); ok && len(point) == ed25519.PublicKeySize {
		return ed25519.PublicKey(point), nil
	}
	if point, ok := bytes.CutPrefix(k.Public, p256Prefix); ok {
		return ecdsa.ParseUncompressedPublicKey(elliptic.P256(), point)
	}
	return nil, errAlgorithm
}

// SSHNamespace keeps an SSH signature made for anything else from counting here.
const SSHNamespace = "countersign"

// An Assertion is the signature, as JSON, of the webauthn scheme. Its
// challenge is the SHA-256 of the message.
type Assertion struct {
	AuthenticatorData []byte `json:"authenticatorData"`
	ClientDataJSON    []byte `json:"clientDataJSON"`
	Signature         []byte `json:"signature"`
}
