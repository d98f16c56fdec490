// Package keytest gives tests keys that follow from a seed, and software
// stand-ins for FIDO tokens and passkeys. The same seed and message always give
// the same signature. None of these keys is secret.
package keytest

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"slices"

	"github.com/hiddeco/sshsig"
	"golang.org/x/crypto/ssh"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home/keyfile"
	"github.com/countersign/countersign/keys"
)

// The flags that an authenticator signs.
const (
	Touched        byte = 0x01
	Verified       byte = 0x04
	BackupEligible byte = 0x08
	BackedUp       byte = 0x10
)

// Where the keys of [FIDO] and [WebAuthn] were enrolled.
const (
	Application = "ssh:"
	RPID        = "countersign.example"
	Origin      = "https://" + RPID
)

// Ed25519 returns the key for a seed, such as a name.
func Ed25519(seed string) ed25519.PrivateKey {
	return ed25519.NewKeyFromSeed(sum([]byte("keytest ed25519 " + seed)))
}

// P256 returns the key for a seed.
func P256(seed string) *ecdsa.PrivateKey {
	return must(ecdsa.ParseRawPrivateKey(elliptic.P256(), sum([]byte("keytest p256 "+seed))))
}

// A Signer is an [attest.Signer] with the key to put in its certificate.
type Signer struct {
	Key  format.Key
	sign func(message []byte) ([]byte, error)
}

// KeyID implements [attest.Signer].
func (s Signer) KeyID() attest.ID { return s.Key.ID() }

// Sign implements [attest.Signer].
func (s Signer) Sign(message []byte) ([]byte, error) { return s.sign(message) }

// New returns a signer in any of the four schemes. A passkey is touched and verified.
func New(scheme, seed string) Signer {
	switch scheme {
	case format.SchemeEd25519:
		return Plain(Ed25519(seed))
	case format.SchemeP256:
		return Plain(P256(seed))
	case format.SchemeSSH:
		return SSH(Ed25519(seed))
	case format.SchemeWebAuthn:
		return WebAuthn(P256(seed), Touched|Verified)
	}
	panic("keytest: no scheme " + scheme)
}

// Plain signs in the scheme ed25519 or ecdsa-p256.
func Plain(key crypto.Signer) Signer {
	return Signer{must(format.NewKey(key.Public())), must(keys.NewSigner(deterministic{key})).Sign}
}

// SSH signs as "ssh-keygen -Y sign" does with a key in a file.
func SSH(key crypto.Signer) Signer {
	s := Plain(key)
	s.Key.Scheme = format.SchemeSSH
	s.sign = must(keyfile.Signer(deterministic{key}, format.SchemeSSH)).Sign
	return s
}

// FIDO signs as "ssh-keygen -Y sign" does with a token that reports these flags.
func FIDO(key crypto.Signer, flags byte) Signer {
	token := Token(key, flags)
	return Signer{fidoKey(key), func(message []byte) ([]byte, error) {
		sig, err := sshsig.Sign(bytes.NewReader(message), token, sshsig.HashSHA512, format.SSHNamespace)
		if err != nil {
			return nil, err
		}
		return sig.Marshal(), nil
	}}
}

func fidoKey(key crypto.Signer) format.Key {
	k := must(format.NewKey(key.Public()))
	k.Scheme, k.Application = format.SchemeSSH, Application
	return k
}

// Token returns the sk- key behind [FIDO], for an agent to hold.
func Token(key crypto.Signer, flags byte) ssh.Signer {
	public, _, _, _, err := ssh.ParseAuthorizedKey(must(keyfile.MarshalPublic(fidoKey(key))))
	return token{must(ssh.NewSignerFromSigner(deterministic{key})), must(public, err), flags}
}

type token struct {
	inner  ssh.Signer
	public ssh.PublicKey
	flags  byte
}

func (t token) PublicKey() ssh.PublicKey { return t.public }

func (t token) Sign(rand io.Reader, data []byte) (*ssh.Signature, error) {
	auth := AuthenticatorData(Application, t.flags)
	sig, err := t.inner.Sign(rand, slices.Concat(auth, sum(data)))
	if err != nil {
		return nil, err
	}
	return &ssh.Signature{Format: t.public.Type(), Blob: sig.Blob, Rest: auth[sha256.Size:]}, nil
}

// WebAuthn signs as a browser at [Origin] does with a passkey that reports these flags.
func WebAuthn(key crypto.Signer, flags byte) Signer {
	k := must(format.NewKey(key.Public()))
	k.Scheme, k.Origin, k.RPID = format.SchemeWebAuthn, Origin, RPID
	k.Credential = base64.RawURLEncoding.EncodeToString(sum(k.Public)[:16])
	return Signer{k, func(message []byte) ([]byte, error) {
		return Assert(key, AuthenticatorData(RPID, flags), ClientData(message)), nil
	}}
}

// AuthenticatorData returns the relying party's digest, the flags and a counter of 1.
func AuthenticatorData(rpID string, flags byte) []byte {
	return append(sum([]byte(rpID)), flags, 0, 0, 0, 1)
}

// ClientData returns what a browser at [Origin] asks a passkey to sign for a message.
func ClientData(message []byte) []byte {
	challenge := base64.RawURLEncoding.EncodeToString(sum(message))
	return fmt.Appendf(nil, `{"type":"webauthn.get","challenge":%q,"origin":%q,"crossOrigin":false}`, challenge, Origin)
}

// Assert returns a signature in the webauthn scheme over parts that a test may have altered.
func Assert(key crypto.Signer, authenticatorData, clientData []byte) []byte {
	sig := must(Plain(key).Sign(slices.Concat(authenticatorData, sum(clientData))))
	return must(format.Marshal(format.Assertion{AuthenticatorData: authenticatorData, ClientDataJSON: clientData, Signature: sig}))
}

// deterministic withholds randomness, which makes ECDSA follow RFC 6979.
type deterministic struct{ crypto.Signer }

func (d deterministic) Sign(_ io.Reader, digest []byte, opts crypto.SignerOpts) ([]byte, error) {
	return d.Signer.Sign(nil, digest, opts)
}

func sum(data []byte) []byte {
	digest := sha256.Sum256(data)
	return digest[:]
}

func must[T any](v T, err error) T {
	if err != nil {
		panic("keytest: " + err.Error())
	}
	return v
}
