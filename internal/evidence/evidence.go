// Package evidence checks an attestation against the signer that a binding
// names. The authority does so on intake, and an assessor again through package cited.
package evidence

import (
	"strings"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/cited"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/evidence/sigstore"
	"github.com/countersign/countersign/internal/format"
)

// An Original is an attestation as it was handed in. Nothing in it has been verified.
type Original struct {
	*sigstore.Signed
	Statement *format.Attestation
}

// Read reads one Sigstore bundle or DSSE envelope around an in-toto statement.
func Read(data []byte) (*Original, error) {
	s, err := sigstore.ReadOne(data)
	if err != nil {
		return nil, err
	}
	statement, err := s.Statement()
	if err != nil {
		return nil, err
	}
	if len(format.DigestValues(statement.Subject)) == 0 {
		return nil, attest.StatementMalformed.Errorf("no subject of the attestation has a SHA-2, dirHash or git digest")
	}
	return &Original{s, statement}, nil
}

// Digest returns the id under which the original is stored and cited.
func (o *Original) Digest() attest.ID { return format.Sum(o.Original) }

// Succeeded refuses the record of a failed step or test run, which opens no gate.
func (o *Original) Succeeded() error { return cited.Succeeded(o.Statement) }

// ByActor checks that a certified actor signed o, and returns the evidence
// about each subject. Whether the certificate stands is for the journal to say.
func (o *Original) ByActor(c *signed.Certificate) ([]format.Evidence, error) {
	if _, err := signed.Attested(o.Envelope, c); err != nil {
		return nil, err
	}
	return o.evidence(format.PrincipalSigner(c.Principal), c.ID()), nil
}

// ByOutsider checks that the key or the Sigstore identity that r names signed o,
// and returns the evidence about each subject. An identity needs the file whose
// digest is [TrustedRoot].
func (o *Original) ByOutsider(r format.Requirement, trustedRoot []byte) ([]format.Evidence, error) {
	if strings.HasPrefix(r.Signer, cited.SigstorePrefix) && format.Sum(trustedRoot) != TrustedRoot(r) {
		return nil, attest.BadInput.Errorf("the evidence %s needs the trusted root that the policy names, byte for byte, whose digest is %s: give it with --trusted-root", r.Name, TrustedRoot(r))
	}
	if _, err := o.SignedBy(r.Signer, []byte(cited.TrustOf(r).PublicKey), trustedRoot); err != nil {
		return nil, err
	}
	return o.evidence(r.Signer, ""), nil
}

// SignedBy checks o's signature, for a signer as a binding spells one. A key
// needs publicKey. A Sigstore identity needs trustedRoot, and what its
// certificate says is returned.
func (o *Original) SignedBy(signer string, publicKey, trustedRoot []byte) (_ cited.Identity, err error) {
	trust := sigstore.Trust{Key: publicKey}
	if !strings.HasPrefix(signer, "key:") {
		trust = sigstore.Trust{TrustedRoot: trustedRoot}
		if trust.Identity, err = cited.ParseIdentity(signer); err != nil {
			return cited.Identity{}, err
		}
	}
	verifier, err := sigstore.NewVerifier(trust)
	if err != nil {
		return cited.Identity{}, err
	}
	result, err := verifier.Verify(o.Signed)
	if err != nil {
		return cited.Identity{}, err
	}
	return result.Identity, nil
}

// Identities returns who holds the certificate in each original that was taken
// in from a Sigstore identity, by the original's digest.
func Identities(taken []format.Evidence, original func(attest.ID) []byte) map[attest.ID]cited.Identity {
	found := map[attest.ID]cited.Identity{}
	for _, e := range taken {
		if _, known := found[e.Digest]; known || !strings.HasPrefix(e.Signer, cited.SigstorePrefix) {
			continue
		}
		if holder, ok := sigstore.Holder(original(e.Digest)); ok {
			found[e.Digest] = holder
		}
	}
	return found
}

func (o *Original) evidence(signer string, certificate attest.ID) (all []format.Evidence) {
	digest := o.Digest()
	for _, subject := range format.DigestValues(o.Statement.Subject) {
		all = append(all, format.Evidence{Certificate: certificate, Digest: digest, PredicateType: o.Statement.PredicateType, Signer: signer, Subject: subject})
	}
	return all
}

// TrustedRoot returns the digest of the Sigstore trusted root that r pins, or
// "". From the first intake that used it, the ledger holds that file under this
// digest, as it holds each original under [format.Evidence.Digest].
func TrustedRoot(r format.Requirement) attest.ID { return cited.TrustOf(r).TrustedRoot }
