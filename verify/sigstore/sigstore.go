// Package sigstore lets an audit check the attestations of signers whom the
// root has not certified. It is a package of its own because it links
// Sigstore's libraries, which package verify does not. It uses no network.
package sigstore

import (
	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/evidence"
	"github.com/countersign/countersign/verify"
)

// Check is the [verify.AuditOptions.Foreign] that `countersign audit` uses.
func Check(f verify.Foreign) (*attest.Envelope, error) {
	o, err := evidence.Read(f.Original)
	if err != nil {
		return nil, attest.StatementMalformed.Errorf("%v", err)
	}
	got, err := o.SignedBy(f.Signer, f.PublicKey, f.TrustedRoot)
	if err != nil {
		return nil, err
	}
	if f.Found != nil {
		*f.Found = verify.Identity{Issuer: got.Issuer, Name: got.Name, Source: verify.Source(got.Source)}
	}
	return o.Envelope, nil
}
