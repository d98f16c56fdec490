// Package evidence checks an attestation against the signer that a binding
// names. The authority does so on intake, and an assessor again with [Recheck].
package evidence

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/signed"
	"github.com/countersign/countersign/internal/sigstore"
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
func (o *Original) Succeeded() error {
	if failure := o.Statement.Failure(); failure != "" {
		return attest.StepFailed.Errorf("the attestation does not count as evidence: %s", failure)
	}
	return nil
}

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
	var trust sigstore.Trust
	switch kind, name, _ := strings.Cut(r.Signer, ":"); {
	case kind == "key":
		trust.Key = []byte(trustOf(r).PublicKey)
	case kind != "sigstore":
		return nil, attest.Unsupported.Errorf("this release cannot check the signer %s", r.Signer)
	case format.Sum(trustedRoot) != TrustedRoot(r):
		return nil, attest.BadInput.Errorf("the evidence %s needs the trusted root that the policy names, byte for byte, whose digest is %s: give it with --trusted-root", r.Name, TrustedRoot(r))
	default:
		trust.TrustedRoot = trustedRoot
		trust.Issuer, trust.Identity, _ = strings.Cut(name, " ")
	}
	verifier, err := sigstore.NewVerifier(trust)
	if err != nil {
		return nil, err
	}
	if _, err := verifier.Verify(o.Signed); err != nil {
		return nil, err
	}
	return o.evidence(r.Signer, ""), nil
}

func (o *Original) evidence(signer string, certificate attest.ID) (all []format.Evidence) {
	digest := o.Digest()
	for _, subject := range format.DigestValues(o.Statement.Subject) {
		all = append(all, format.Evidence{Certificate: certificate, Digest: digest, PredicateType: o.Statement.PredicateType, Signer: signer, Subject: subject})
	}
	return all
}

type trust struct {
	PublicKey   string    `json:"publicKey"`
	TrustedRoot attest.ID `json:"trustedRoot"`
}

func trustOf(r format.Requirement) (t trust) {
	_ = json.Unmarshal(r.Trust, &t) // with no trust, nothing verifies
	return t
}

// TrustedRoot returns the digest of the Sigstore trusted root that r pins, or
// "". From the first intake that used it, the ledger holds that file under this
// digest, as it holds each original under [format.Evidence.Digest].
func TrustedRoot(r format.Requirement) attest.ID { return trustOf(r).TrustedRoot }

// Recheck checks a grant's evidence again, from the originals, without taking
// the authority's word for anything: each attestation cited must be signed as one
// of the binding's requirements asks, and say what the grant says that it does.
//
// It is for audits. An export must hold the file of each [format.Evidence.Digest]
// and of each requirement's [TrustedRoot]; file returns one by that digest, or
// nil. The witnesses are a chain's.
func Recheck(b *format.Binding, cited []format.Evidence, witnesses []*signed.Certificate, file func(attest.ID) []byte) error {
	for _, e := range cited {
		fault := attest.LinkMismatch.Errorf("binding %s asks for no such evidence", b.Name)
		for _, r := range b.Evidence {
			if r.Signer == e.Signer && r.PredicateType == e.PredicateType {
				if fault = recheck(e, r, witnesses, file); fault == nil {
					break
				}
			}
		}
		if fault != nil {
			return attest.ReasonOf(fault).Errorf("evidence %s: %v", e.Digest.Short(), fault)
		}
	}
	return nil
}

func recheck(e format.Evidence, r format.Requirement, witnesses []*signed.Certificate, file func(attest.ID) []byte) error {
	for _, id := range []attest.ID{e.Digest, TrustedRoot(r)} {
		if id != "" && format.Sum(file(id)) != id {
			return attest.StatementMissing.Errorf("the file %s is missing or was altered", id.Short())
		}
	}
	o, err := Read(file(e.Digest))
	if err != nil {
		return attest.StatementMalformed.Errorf("%v", err)
	}
	var found []format.Evidence
	if i := slices.IndexFunc(witnesses, func(c *signed.Certificate) bool { return c.ID() == e.Certificate }); i >= 0 {
		found, err = o.ByActor(witnesses[i])
	} else if strings.HasPrefix(r.Signer, format.PrincipalSigner("")) {
		err = attest.LinkMismatch.Errorf("it names no certificate of %s", r.Signer)
	} else {
		found, err = o.ByOutsider(r, file(TrustedRoot(r)))
	}
	if err == nil && !slices.Contains(found, e) {
		err = attest.LinkMismatch.Errorf("the original is not a %s attestation about %s", e.PredicateType, e.Subject)
	}
	return cmp.Or(err, o.Succeeded())
}
