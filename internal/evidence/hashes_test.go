package evidence_test

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/testkit/clitest"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

func TestKeysAndHashes(t *testing.T) {
	t.Parallel()
	curve := func(c elliptic.Curve) crypto.Signer { return testenv.Must(ecdsa.GenerateKey(c, rand.Reader)) }
	_, edwards, _ := ed25519.GenerateKey(nil)
	sha2 := []crypto.Hash{crypto.SHA256, crypto.SHA384, crypto.SHA512}
	for name, test := range map[string]struct {
		key    crypto.Signer
		hashes []crypto.Hash // the first is the one that cosign assumes
	}{
		"P-256":   {curve(elliptic.P256()), sha2},
		"P-384":   {curve(elliptic.P384()), sha2},
		"P-521":   {curve(elliptic.P521()), sha2},
		"RSA":     {testenv.Must(rsa.GenerateKey(rand.Reader, 2048)), sha2},
		"Ed25519": {edwards, []crypto.Hash{0}},
	} {
		t.Run(name, func(t *testing.T) {
			p := &pipeline{Home: clitest.New(t), t: t}
			app, key := p.Write("app", "built"), p.writeKey(test.key)
			sign := func(hash crypto.Hash) (bundle, bare string) {
				envelope, _ := signStatement(test.key, hash, "built", slsa, "{}")
				return p.Write("bundle", bundleOf(envelope, object{"publicKey": object{"hint": "k"}})), p.Write("bare", string(testenv.Must(json.Marshal(envelope))))
			}
			for _, hash := range test.hashes {
				bundle, bare := sign(hash)
				p.Must("bundle", "verify", bundle, "--artifact", app, "--key", key)
				p.Must("bundle", "verify", bare, "--artifact", app, "--key", key)
			}
			if name != "Ed25519" {
				bundle, _ := sign(crypto.SHA1)
				p.Fails(1, attest.SignatureInvalid, "bundle", "verify", bundle, "--artifact", app, "--key", key)
			}
			bundle, _ := sign(test.hashes[0])
			for _, short := range []crypto.Signer{curve(elliptic.P224()), testenv.Must(rsa.GenerateKey(rand.Reader, 1024))} {
				contains(t, p.Fails(2, attest.BadInput, "bundle", "verify", bundle, "--artifact", app, "--key", p.writeKey(short)), "too short")
			}
			must(t, p.cosign("verify-blob-attestation", app, "--bundle", bundle, "--key", p.writeKey(test.key), "--type", slsa))
		})
	}
}

func (p *pipeline) writeKey(key crypto.Signer) string {
	return p.Write("key.pub", string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: testenv.Must(x509.MarshalPKIXPublicKey(key.Public()))})))
}
