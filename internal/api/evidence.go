package api

import (
	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
)

// An Attestation is offered as evidence.
type Attestation struct {
	// Original is one Sigstore bundle or DSSE envelope.
	Original []byte `json:"original"`
	// TrustedRoot is the file that a binding pins for a Sigstore identity. Once
	// the ledger holds it, it can be left out.
	TrustedRoot []byte `json:"trustedRoot,omitempty"`
}

// An Intake is what the authority made of an attestation.
type Intake struct {
	Evidence []format.Evidence `json:"evidence"`
	// Proof lets a certified actor's attestation be verified alone: its
	// certificate, its record in the log, and what the journal says of it under a new head.
	Proof *attest.Set `json:"proof,omitempty"`
}
