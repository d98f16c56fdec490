package sigstore_test

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"strings"
	"testing"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/evidence/sigstore"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/testkit/keytest"
)

// In whatever wrapping, only the statement that the key signed verifies.
func FuzzAttestations(f *testing.F) {
	statement := []byte(`{"_type":"https://in-toto.io/Statement/v1","subject":[{"name":"a","digest":{"sha256":"` +
		format.Sum(nil).Hex() + `"}}],"predicateType":"https://a.test/v1","predicate":{}}`)
	key := keytest.New(format.SchemeEd25519, "builder")
	e, err := attest.New(statement).Sign(key)
	if err != nil {
		f.Fatal(err)
	}
	der, _ := x509.MarshalPKIXPublicKey(keytest.Ed25519("builder").Public())
	v, err := sigstore.NewVerifier(sigstore.Trust{Key: pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der})})
	if err != nil {
		f.Fatal(err)
	}
	bare := strings.Replace(string(attest.NewSet(e).Bytes()), string(key.KeyID()), "", 1) // Sigstore has other key ids
	bundle := `{"mediaType":"application/vnd.dev.sigstore.bundle.v0.3+json","verificationMaterial":{"publicKey":{"hint":"a"}},"dsseEnvelope":` + bare + "}"
	for _, seed := range []string{bare, bundle, bare + "\r\n" + bundle, `{"attestations":[{"bundle":` + bundle + "}]}"} {
		if all, err := sigstore.Read([]byte(seed)); err != nil {
			f.Fatal(err)
		} else if _, err := v.Verify(all[0]); err != nil {
			f.Fatal(err)
		}
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		all, _ := sigstore.Read(data)
		for _, s := range all {
			_, _ = s.Statement() // it must not panic
			if _, err := v.Verify(s); err == nil && !bytes.Equal(format.Bytes(s.Envelope), statement) {
				t.Errorf("%s verifies", s.Original)
			}
		}
	})
}
