package keys

import (
	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
)

func VerifierFor(k format.Key, presence string) attest.Verifier { return verifierFor(k, presence) }

func VerifySSH(k format.Key, namespace string, message, sig []byte) bool {
	key, err := k.Parse()
	return err == nil && verifierFor(k, "").verifySSH(key, namespace, message, sig)
}
