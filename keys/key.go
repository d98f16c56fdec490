// Package keys holds the signature schemes, the root of trust, and the
// certificates that give keys their roles.
//
// Call [OpenRoots] with a pinned fingerprint, and then [Roots.Signer] to learn
// who signed a statement. To sign, wrap a private key with [NewSigner].
package keys

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"math/big"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
)

type signer struct {
	key crypto.Signer
	id  attest.ID
}

// NewSigner signs with an Ed25519 or P-256 key, which may live in a token.
func NewSigner(key crypto.Signer) (attest.Signer, error) {
	v, err := newVerifier(key.Public())
	if err != nil {
		return nil, err
	}
	return signer{key, format.Sum([]byte(v.spki))}, nil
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
func NewVerifier(key crypto.PublicKey) (attest.Verifier, error) { return newVerifier(key) }

func newVerifier(key crypto.PublicKey) (verifier, error) {
	if described, ok := key.(format.Key); ok { // which only this module can pass
		return verifierFor(described, ""), nil
	}
	k, err := format.NewKey(key)
	return verifierFor(k, ""), err
}

// A verifier is a [format.Key] in a form that can be compared.
type verifier struct {
	scheme, spki              string
	application, origin, rpID string
	presence                  string
}

func verifierFor(k format.Key, presence string) verifier {
	return verifier{k.Scheme, string(k.Public), k.Application, k.Origin, k.RPID, presence}
}

func (v verifier) Verify(message, sig []byte) bool {
	key, err := format.Key{Public: []byte(v.spki)}.Parse()
	if err != nil {
		return false
	}
	// A key in a file cannot show that anyone was present.
	unattended := v.presence == ""
	switch v.scheme {
	case format.SchemeEd25519:
		_, ok := key.(ed25519.PublicKey)
		return ok && unattended && verifyPlain(key, message, sig)
	case format.SchemeP256:
		p256, ok := key.(*ecdsa.PublicKey)
		return ok && unattended && (verifyPlain(key, message, sig) || verifyRawECDSA(p256, message, sig))
	case format.SchemeSSH:
		return (unattended || v.application != "") && v.verifySSH(key, format.SSHNamespace, message, sig)
	case format.SchemeWebAuthn:
		return v.verifyWebAuthn(key, message, sig)
	}
	return false
}

// verifyPlain checks an Ed25519 signature, or an ECDSA one in DER.
func verifyPlain(key crypto.PublicKey, message, sig []byte) bool {
	switch key := key.(type) {
	case ed25519.PublicKey:
		return ed25519.Verify(key, message, sig)
	case *ecdsa.PublicKey:
		digest := sha256.Sum256(message)
		return ecdsa.VerifyASN1(key, digest[:], sig)
	}
	return false
}

// verifyRawECDSA checks r||s, which DSSE's own example and WebCrypto produce.
func verifyRawECDSA(key *ecdsa.PublicKey, message, sig []byte) bool {
	return len(sig) == 64 && verifyECDSA(key, message, new(big.Int).SetBytes(sig[:32]), new(big.Int).SetBytes(sig[32:]))
}

func verifyECDSA(key *ecdsa.PublicKey, message []byte, r, s *big.Int) bool {
	digest := sha256.Sum256(message)
	return ecdsa.Verify(key, digest[:], r, s)
}
