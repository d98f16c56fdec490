package sigstore

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/sigstore/sigstore-go/pkg/bundle"
	"github.com/sigstore/sigstore-go/pkg/root"
	"github.com/sigstore/sigstore-go/pkg/verify"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/cited"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/text/textfile"
)

// Trust names the one signer to accept: a key, or else an identity.
type Trust struct {
	// TrustedRoot is a file of one or more Sigstore trusted roots. A key needs none.
	TrustedRoot []byte
	Identity    cited.Identity
	Key         []byte // PEM
}

// A Verifier checks signatures against one [Trust].
type Verifier struct {
	roots    []root.TrustedMaterial
	key      key
	identity cited.Identity
}

// NewVerifier reads the files in t.
func NewVerifier(t Trust) (_ *Verifier, err error) {
	v := &Verifier{roots: []root.TrustedMaterial{new(root.BaseTrustedMaterial)}}
	if t.TrustedRoot != nil || t.Key == nil {
		if v.roots, err = readRoots(t.TrustedRoot); err != nil {
			return nil, attest.BadInput.Errorf("the trusted root cannot be read: %s", oneLine(err))
		}
	}
	if t.Key != nil {
		v.key, err = readKey(t.Key)
	} else {
		v.identity, err = t.Identity, t.Identity.Validate()
	}
	if err != nil {
		return nil, err
	}
	return v, nil
}

// readRoots allows several, since `gh attestation trusted-root` prints two.
func readRoots(file []byte) (roots []root.TrustedMaterial, _ error) {
	text, err := textfile.ReadFrom(bytes.NewReader(file), "a trusted root", format.MaxPolicy)
	if err != nil {
		return nil, err
	}
	all, err := values(text)
	if len(all) == 0 {
		return nil, cmp.Or(err, errors.New("it is empty"))
	}
	for _, v := range all {
		r, err := root.NewTrustedRootFromJSON(v)
		if err != nil {
			return nil, err
		}
		roots = append(roots, r)
	}
	return roots, nil
}

// A Result is what a trusted signer said. Whether that is about the artifact at
// hand is for the caller to check.
type Result struct {
	PredicateType string            `json:"predicateType,omitempty"` // none for a signature over a file's digest
	Subjects      []format.Resource `json:"subjects"`
	Identity      cited.Identity    `json:"identity,omitzero"` // none for a key
	Logged        bool              `json:"logged"`            // in a transparency log of the trusted root
	SignedAt      time.Time         `json:"signedAt,omitzero"` // as that log or a timestamp authority says
}

// About reports whether a subject has one of these [format.DigestValue]s.
func (r *Result) About(digests []string) bool {
	return slices.ContainsFunc(format.DigestValues(r.Subjects), func(d string) bool { return slices.Contains(digests, d) })
}

// VerifyAny returns what the trusted signer said in any of all, with this
// predicate type if one is given. If that is nothing, it gives the nearest miss.
func (v *Verifier) VerifyAny(all []*Signed, predicateType string) (results []*Result, _ error) {
	nearness := func(err error) int {
		return slices.Index([]attest.Reason{attest.SignerMismatch, attest.TypeMismatch}, attest.ReasonOf(err))
	}
	var faults []error
	for _, s := range all {
		switch r, err := v.Verify(s); {
		case err != nil:
			faults = append(faults, err)
		case predicateType != "" && r.PredicateType != predicateType:
			faults = append(faults, attest.TypeMismatch.Errorf("its predicate type is %.200q, and not %s", r.PredicateType, predicateType))
		default:
			results = append(results, r)
		}
	}
	if len(results) > 0 {
		return results, nil
	}
	return nil, slices.MaxFunc(append(faults, attest.BadInput.Errorf("there is nothing to verify")), func(a, b error) int { return nearness(a) - nearness(b) })
}

// Verify checks that the trusted signer signed s.
func (v *Verifier) Verify(s *Signed) (r *Result, err error) {
	if s.bare {
		r, err = v.verifyEnvelope(s.Envelope)
	} else {
		r, err = v.verifyBundle(s)
	}
	if err != nil || r.Subjects != nil {
		return r, err
	}
	statement, err := s.Statement()
	if err != nil {
		return nil, err
	}
	r.PredicateType, r.Subjects = statement.PredicateType, statement.Subject
	return r, nil
}

func (v *Verifier) verifyEnvelope(e *attest.Envelope) (*Result, error) {
	if v.key == nil {
		return nil, attest.SignatureInvalid.Errorf("a bare envelope has no certificate or log entry that could show an identity offline: get its Sigstore bundle")
	}
	_, err := e.Open(&v.key)
	return new(Result), err
}

func (v *Verifier) verifyBundle(s *Signed) (*Result, error) {
	b, err := s.bundle()
	if err != nil {
		return nil, err
	}
	var faults []string
	for _, trusted := range v.materials() {
		r, err := v.verifyUnder(trusted, b)
		if err == nil || attest.ReasonOf(err) == attest.SignerMismatch {
			return r, err
		}
		if fault := oneLine(err); !slices.Contains(faults, fault) {
			faults = append(faults, fault)
		}
	}
	return nil, attest.SignatureInvalid.Errorf("the bundle does not verify: %s", strings.Join(faults, "; "))
}

// materials returns each root, with each form of the trusted key if there is
// one. That is the key whatever a bundle's hint.
func (v *Verifier) materials() (all []root.TrustedMaterial) {
	if v.key == nil {
		return v.roots
	}
	for _, verifier := range v.key {
		signer := root.NewTrustedPublicKeyMaterial(func(string) (root.TimeConstrainedVerifier, error) {
			return root.NewExpiringKey(verifier, time.Time{}, time.Time{}), nil
		})
		for _, trusted := range v.roots {
			all = append(all, root.TrustedMaterialCollection{signer, trusted})
		}
	}
	return all
}

func (v *Verifier) verifyUnder(trusted root.TrustedMaterial, b *bundle.Bundle) (*Result, error) {
	r := new(Result)
	// What a certificate needs follows from the trusted root, and never from the
	// bundle, from which anyone can drop a proof. A key needs nothing but itself.
	r.Logged = len(trusted.RekorLogs()) > 0 && (v.key == nil || len(b.GetVerificationMaterial().GetTlogEntries()) > 0)
	checks := []verify.VerifierOption{verify.WithoutStatementPredicate(), verify.WithNoObserverTimestamps()}
	if r.Logged || v.key == nil {
		checks[1] = verify.WithObserverTimestamps(1)
	}
	if r.Logged {
		checks = append(checks, verify.WithTransparencyLog(1))
	}
	if v.key == nil && len(trusted.CTLogs()) > 0 {
		checks = append(checks, verify.WithSignedCertificateTimestamps(1))
	}
	signer := verify.WithoutIdentitiesUnsafe() // it is checked below, with its source
	if v.key != nil {
		signer = verify.WithKey()
	}
	artifact := verify.WithoutArtifactUnsafe()
	if digest := b.GetMessageSignature().GetMessageDigest(); digest != nil {
		algorithm := strings.Replace(digest.GetAlgorithm().String(), "SHA2_", "sha", 1)
		artifact = verify.WithArtifactDigest(algorithm, digest.GetDigest())
		r.Subjects = []format.Resource{{Digest: map[string]string{algorithm: hex.EncodeToString(digest.GetDigest())}}}
	}
	verifier, err := verify.NewVerifier(trusted, checks...)
	if err != nil {
		return nil, err
	}
	verified, err := verifier.Verify(b, verify.NewPolicy(artifact, signer))
	if err != nil {
		return nil, err
	}
	if times := verified.VerifiedTimestamps; len(times) > 0 {
		r.SignedAt = times[0].Timestamp.UTC()
	}
	if v.key != nil {
		return r, nil
	}
	if c := verified.Signature.Certificate; c != nil {
		r.Identity = identityOf(*c)
	}
	if err := v.identity.Admits(r.Identity); err != nil {
		return nil, err
	}
	return r, nil
}
