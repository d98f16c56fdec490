package verify

import (
	"slices"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/chain"
	"github.com/countersign/countersign/internal/core/cited"
	"github.com/countersign/countersign/internal/format"
)

// Foreign is an attestation, with the outside signer that a binding asks of it.
type Foreign struct {
	Original    []byte // a Sigstore bundle or a DSSE envelope
	Signer      string // "key:…", or "sigstore:ISSUER IDENTITY" and then any pins, such as " repository=URL"
	PublicKey   []byte // PEM, for a key
	TrustedRoot []byte // the file that the binding pins, for an identity
	// Found is for the checker to fill in from the certificate that it verified.
	Found *Identity
}

// An Identity is what a Sigstore certificate says of its holder.
type Identity struct {
	Issuer string `json:"issuer"`
	Name   string `json:"name"`
	Source Source `json:"source,omitzero"`
}

// A Source is the code that a workflow ran for, on its issuer's word.
type Source struct {
	Repository   string `json:"repository,omitempty"` // its URL
	RepositoryID string `json:"repositoryId,omitempty"`
	Ref          string `json:"ref,omitempty"`
	Commit       string `json:"commit,omitempty"`
}

// String words i for people.
func (i Identity) String() string {
	return cited.Identity{Issuer: i.Issuer, Name: i.Name, Source: cited.Source(i.Source)}.String()
}

// A Provenance is a Sigstore identity on whose evidence an action was admitted.
type Provenance struct {
	Action   attest.ID `json:"action"`
	Identity Identity  `json:"identity"`
}

const maxProvenance = 1000

// rechecked is what came of checking one action's evidence again.
type rechecked struct {
	identities []Identity
	err        error
}

// recheck checks the evidence that admitted an action against its originals.
func (a *auditor) recheck(c *chain.Chain) rechecked {
	var identities []Identity
	for _, digest := range cited.Files(c.Binding.Body, c.Evidence) {
		a.originals.Store(digest, true)
	}
	originals := cited.Originals{File: a.folder.Evidence}
	if a.Foreign != nil {
		originals.Foreign = func(r format.Requirement, original, trustedRoot []byte) (*attest.Envelope, error) {
			var found Identity
			e, err := a.Foreign(Foreign{original, r.Signer, []byte(cited.TrustOf(r).PublicKey), trustedRoot, &found})
			if err == nil && found != (Identity{}) && !slices.Contains(identities, found) {
				identities = append(identities, found)
			}
			return e, err
		}
	}
	if err := originals.Recheck(c); err != nil {
		return rechecked{err: err}
	}
	return rechecked{identities: identities}
}

func (a *auditor) noteProvenance(action *AuditedAction) {
	for _, identity := range action.Identities {
		if len(a.report.Provenance) < maxProvenance {
			a.report.Provenance = append(a.report.Provenance, Provenance{action.ID, identity})
		}
	}
}
