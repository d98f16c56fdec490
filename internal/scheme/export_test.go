package scheme

import (
	"github.com/countersign/countersign/internal/format"
)

func VerifySSH(k format.Key, namespace string, message, sig []byte) bool {
	key, err := k.Parse()
	return err == nil && Verifier(k, "").(verifier).verifySSH(key, namespace, message, sig)
}
