// Package scheme checks signatures in each of the four schemes that a
// certificate can name.
package scheme

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/sha256"
	"math/big"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
)

// A verifier is a [format.Key] in a form that can be compared.
type verifier struct {
	scheme, spki              string
	application, origin, rpID string
	presence                  string
}

// Verifier checks a key's signatures. With the presence "touch" or "verified"
// it accepts only those in which an authenticator attests as much.
func Verifier(k format.Key, presence string) attest.Verifier {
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
