package keytest

import (
	"bytes"
	"testing"

	"github.com/countersign/countersign/internal/format"
)

func TestSeedFixesKeyAndSignature(t *testing.T) {
	message := []byte("message")
	for _, scheme := range []string{format.SchemeEd25519, format.SchemeP256, format.SchemeSSH, format.SchemeWebAuthn} {
		a, again, b := New(scheme, "a"), New(scheme, "a"), New(scheme, "b")
		if a.Key.Scheme != scheme || a.KeyID() != again.KeyID() || a.KeyID() == b.KeyID() {
			t.Errorf("%s: the key does not follow from the seed", scheme)
		}
		if !bytes.Equal(must(a.Sign(message)), must(again.Sign(message))) {
			t.Errorf("%s: two signatures differ", scheme)
		}
	}
}
