package verify

import (
	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/chain"
	"github.com/countersign/countersign/internal/core/cited"
	"github.com/countersign/countersign/internal/format"
)

// Foreign is an attestation, with the outside signer that a binding asks of it.
type Foreign struct {
	Original    []byte // a Sigstore bundle or a DSSE envelope
	Signer      string // "key:…", or "sigstore:ISSUER IDENTITY"
	PublicKey   []byte // PEM, for a key
	TrustedRoot []byte // the file that the binding pins, for an identity
}

// recheck checks the evidence that admitted an action against its originals.
func (a *auditor) recheck(c *chain.Chain) error {
	for _, digest := range cited.Files(c.Binding.Body, c.Evidence) {
		a.originals.Store(digest, true)
	}
	originals := cited.Originals{File: a.folder.Evidence}
	if a.Foreign != nil {
		originals.Foreign = func(r format.Requirement, original, trustedRoot []byte) (*attest.Envelope, error) {
			return a.Foreign(Foreign{original, r.Signer, []byte(cited.TrustOf(r).PublicKey), trustedRoot})
		}
	}
	return originals.Recheck(c.Binding.Body, c.Evidence, c.Witnesses)
}
