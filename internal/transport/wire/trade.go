package wire

import (
	"fmt"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/scheme"
)

// A Trade offers a job's token for a certificate.
type Trade struct {
	Root      attest.ID `json:"root"` // the job's pin
	Token     string    `json:"token"`
	Public    []byte    `json:"public"`              // the job's key, as a DER SubjectPublicKeyInfo
	Principal string    `json:"principal,omitempty"` // by default, the only one that the token's rules give
	Life      int64     `json:"life,omitzero"`       // in seconds; by default and at most, the rule's
	Proof     []byte    `json:"proof"`               // the key's plain signature over [Trade.Message]
}

// Message returns what the job's key signs. No statement or request begins as it does.
func (t *Trade) Message() []byte {
	return fmt.Appendf(nil, "countersign job v1\n%s\n%s\n%d\n%s", t.Root, format.Sum([]byte(t.Token)), t.Life, t.Principal)
}

// Key returns the job's key, if the trade proves that its sender holds that.
func (t *Trade) Key() (format.Key, error) {
	public, err := format.Key{Public: t.Public}.Parse()
	if err != nil {
		return format.Key{}, attest.BadInput.Errorf("the job's key cannot be used: %v", err)
	}
	key, err := format.NewKey(public)
	if err != nil || !scheme.Verifier(key, "").Verify(t.Message(), t.Proof) {
		return format.Key{}, attest.SignatureInvalid.Errorf("the proof is not a signature of this trade by the job's key")
	}
	return key, nil
}
