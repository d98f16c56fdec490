package sigstore

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"

	"github.com/sigstore/sigstore/pkg/cryptoutils"
	"github.com/sigstore/sigstore/pkg/signature"
	"github.com/sigstore/sigstore/pkg/signature/options"

	"github.com/countersign/countersign/attest"
)

// A key is one public key, with each hash that it may have signed over. Neither
// a PEM file nor an envelope says which that was.
type key []signature.Verifier

func readKey(pem []byte) (k key, _ error) {
	public, err := cryptoutils.UnmarshalPEMToPublicKey(pem)
	if err != nil {
		return nil, attest.BadInput.Errorf("the key is not a PEM public key: %v", err)
	}
	ways := []signature.LoadOption{options.WithHash(crypto.SHA256), options.WithHash(crypto.SHA384), options.WithHash(crypto.SHA512)}
	var weak bool
	switch public := public.(type) {
	case ed25519.PublicKey:
		// It signs a statement whole, and a file by its digest.
		ways = []signature.LoadOption{options.WithHash(crypto.SHA512), options.WithED25519ph()}
	case *ecdsa.PublicKey:
		weak = public.Params().BitSize < 256
	case *rsa.PublicKey:
		weak = public.N.BitLen() < 2048
	}
	if weak {
		return nil, attest.BadInput.Errorf("the key is too short: ECDSA needs 256 bits, and RSA 2048")
	}
	for _, way := range ways {
		verifier, err := signature.LoadVerifierWithOpts(public, way)
		if err != nil {
			return nil, attest.BadInput.Errorf("the key is not an ECDSA, Ed25519 or RSA key: %v", err)
		}
		k = append(k, verifier)
	}
	return k, nil
}

// Verify implements [attest.Verifier].
func (k *key) Verify(message, sig []byte) bool {
	for _, verifier := range *k {
		if verifier.VerifySignature(bytes.NewReader(sig), bytes.NewReader(message)) == nil {
			return true
		}
	}
	return false
}
