package signed

import (
	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
)

// Draft returns a statement that has yet to be signed.
func Draft(p format.Predicate) (*attest.Envelope, error) {
	return format.EncodeIn(p, attest.New)
}

// Sign returns the statement that says p, signed by each signer.
func Sign(p format.Predicate, signers ...attest.Signer) (*attest.Envelope, error) {
	e, err := Draft(p)
	for _, s := range signers {
		if err == nil {
			e, err = e.Sign(s)
		}
	}
	return e, err
}

// A Key is a private key with the certificate under which it signs.
type Key struct {
	attest.Signer
	*Certificate
}
