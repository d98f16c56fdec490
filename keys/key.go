// Package keys holds the root of trust, and the certificates that give keys
// their roles.
//
// Call [OpenRoots] with a pinned fingerprint, and then [Roots.Signer] to learn
// who signed a statement. To sign, wrap a private key with [NewSigner].
package keys

import (
	"crypto"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/scheme"
)

type signer struct {
	key crypto.Signer
	id  attest.ID
}

// NewSigner signs with an Ed25519 or P-256 key, which may live in a token.
func NewSigner(key crypto.Signer) (attest.Signer, error) {
	k, err := format.NewKey(key.Public())
	if err != nil {
		return nil, err
	}
	return signer{key, k.ID()}, nil
}

func (s signer) KeyID() attest.ID { return s.id }

func (s signer) Sign(message []byte) ([]byte, error) {
	if _, ok := s.key.Public().(ed25519.PublicKey); ok {
		return s.key.Sign(rand.Reader, message, crypto.Hash(0))
	}
	digest := sha256.Sum256(message)
	return s.key.Sign(rand.Reader, digest[:], crypto.SHA256)
}

// NewVerifier checks the plain signatures of an Ed25519 or P-256 key.
func NewVerifier(key crypto.PublicKey) (attest.Verifier, error) {
	k, err := format.NewKey(key)
	if err != nil {
		return nil, err
	}
	return scheme.Verifier(k, ""), nil
}
