// Package cited checks the evidence that admitted an action against its
// originals, without taking the authority's word for anything.
package cited

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/chain"
	"github.com/countersign/countersign/internal/core/gate"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
)

// Trust is what a requirement pins for a signer whom the root has not certified.
type Trust struct {
	PublicKey string `json:"publicKey"`
	// TrustedRoot is the digest of a Sigstore trusted root. The ledger and an
	// export hold that file under it, as they hold each original.
	TrustedRoot attest.ID `json:"trustedRoot"`
}

// TrustOf returns what r pins.
func TrustOf(r format.Requirement) (t Trust) {
	_ = json.Unmarshal(r.Trust, &t) // with no trust, nothing verifies
	return t
}

// Succeeded refuses the record of a failed step or test run, which opens no gate.
func Succeeded(a *format.Attestation) error {
	if failure := a.Failure(); failure != "" {
		return attest.StepFailed.Errorf("the attestation does not count as evidence: %s", failure)
	}
	return nil
}

// Files returns the digest of each file that [Recheck] may ask for.
func Files(b *format.Binding, evidence []format.Evidence) (digests []attest.ID) {
	for _, e := range evidence {
		digests = append(digests, e.Digest)
		for _, r := range requirements(b, e) {
			if root := TrustOf(r).TrustedRoot; root != "" {
				digests = append(digests, root)
			}
		}
	}
	return digests
}

func requirements(b *format.Binding, e format.Evidence) []format.Requirement {
	return slices.DeleteFunc(slices.Clone(b.Evidence), func(r format.Requirement) bool {
		return r.Signer != e.Signer || r.PredicateType != e.PredicateType
	})
}

// Originals is what evidence is checked against.
type Originals struct {
	// File returns a file by its digest, or nil.
	File func(attest.ID) []byte
	// Foreign returns the envelope in an original if the key or the identity
	// that r names signed it. If it is nil, such evidence is [attest.Unsupported].
	Foreign func(r format.Requirement, original, trustedRoot []byte) (*attest.Envelope, error)
}

// Recheck checks that each attestation that c cites is signed as one of the
// binding's requirements asks, and says what it is cited for.
func (o Originals) Recheck(c *chain.Chain) error {
	var unchecked error
	named := map[format.Evidence]bool{} // by type, signer and subject
	for _, e := range c.Evidence {
		subjects, err := o.meets(c.Binding.Body, e, c.Witnesses)
		for _, subject := range subjects {
			named[format.Evidence{PredicateType: e.PredicateType, Signer: e.Signer, Subject: subject}] = true
		}
		ofSet := c.Tool.Files && e.Subject == gate.SetSubject(c.Action.Body)
		if err == nil && !ofSet && !slices.Contains(subjects, e.Subject) {
			err = attest.LinkMismatch.Errorf("the original is not a %s attestation about %s", e.PredicateType, e.Subject)
		}
		if err == nil {
			continue
		}
		reason := attest.ReasonOf(err)
		err = reason.Errorf("evidence %s: %v", e.Digest.Short(), err)
		if reason != attest.Unsupported {
			return err
		}
		unchecked = err // it must not hide a forgery further on
	}
	if unchecked != nil {
		return unchecked
	}
	for _, e := range c.EvidenceByFile()[len(c.Evidence):] {
		if !named[e] {
			return attest.EvidenceMissing.Errorf("no %s attestation from %s that the grant cites is about the file %s", e.PredicateType, e.Signer, e.Subject)
		}
	}
	return nil
}

// meets returns the digests of the subjects of e's original.
func (o Originals) meets(b *format.Binding, e format.Evidence, witnesses []*signed.Certificate) ([]string, error) {
	fault := attest.LinkMismatch.Errorf("binding %s asks for no such evidence", b.Name)
	for _, r := range requirements(b, e) {
		subjects, err := o.check(e, r, witnesses)
		if err == nil {
			return subjects, nil
		}
		if attest.ReasonOf(fault) != attest.Unsupported {
			fault = err
		}
	}
	return nil, fault
}

func (o Originals) check(e format.Evidence, r format.Requirement, witnesses []*signed.Certificate) ([]string, error) {
	original, err := o.read(e.Digest)
	if err != nil {
		return nil, err
	}
	var a *format.Attestation
	if strings.HasPrefix(r.Signer, format.PrincipalSigner("")) {
		a, err = byActor(e, original, witnesses)
	} else {
		a, err = o.byOutsider(r, original)
	}
	if err != nil {
		return nil, err
	}
	if a.PredicateType != e.PredicateType {
		return nil, attest.LinkMismatch.Errorf("the original is not a %s attestation", e.PredicateType)
	}
	return format.DigestValues(a.Subject), Succeeded(a)
}

func (o Originals) read(digest attest.ID) ([]byte, error) {
	data := o.File(digest)
	if format.Sum(data) != digest {
		return nil, attest.StatementMissing.Errorf("the file %s is missing or was altered", digest.Short())
	}
	return data, nil
}

func byActor(e format.Evidence, original []byte, witnesses []*signed.Certificate) (*format.Attestation, error) {
	i := slices.IndexFunc(witnesses, func(c *signed.Certificate) bool {
		return c.ID() == e.Certificate && format.PrincipalSigner(c.Principal) == e.Signer
	})
	if i < 0 {
		return nil, attest.LinkMismatch.Errorf("it names no certificate of %s", e.Signer)
	}
	// An actor's envelope may have been handed in inside a Sigstore bundle.
	var bundle struct {
		Envelope jsontext.Value `json:"dsseEnvelope"`
	}
	if json.Unmarshal(original, &bundle) == nil && bundle.Envelope != nil {
		original = bundle.Envelope
	}
	envelope, err := attest.ParseEnvelope(original)
	if err != nil {
		return nil, attest.StatementMalformed.Errorf("the original is no signed attestation: %v", err)
	}
	return signed.Attested(envelope, witnesses[i])
}

func (o Originals) byOutsider(r format.Requirement, original []byte) (_ *format.Attestation, err error) {
	var trustedRoot []byte
	if digest := TrustOf(r).TrustedRoot; digest != "" {
		if trustedRoot, err = o.read(digest); err != nil {
			return nil, err
		}
	}
	if o.Foreign == nil {
		return nil, attest.Unsupported.Errorf("this verifier cannot check a signature by %s: use `countersign audit`, or set AuditOptions.Foreign to sigstore.Check", r.Signer)
	}
	envelope, err := o.Foreign(r, original, trustedRoot)
	if err != nil {
		return nil, err
	}
	if envelope == nil {
		return nil, attest.StatementMalformed.Errorf("the original holds no in-toto statement")
	}
	a, err := format.DecodeAttestation(envelope)
	if err != nil {
		return nil, attest.StatementMalformed.Errorf("the attestation is malformed: %v", err)
	}
	return a, nil
}
