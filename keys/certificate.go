package keys

import (
	"errors"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/scheme"
)

// A Certificate is the root's verified word that a key has a role for a while,
// or for a job the authority's, under a rule that the root has signed.
// Whether it was published, and whether it was revoked, the journal says.
type Certificate struct {
	envelope *attest.Envelope
	body     *format.Certificate
}

// Certificate opens the certificate with this id.
func (r *Roots) Certificate(set *attest.Set, id attest.ID) (*Certificate, error) {
	e, err := set.Get(id)
	if err != nil {
		return nil, err
	}
	return r.certificate(e)
}

func (r *Roots) certificate(e *attest.Envelope) (*Certificate, error) {
	if format.KindOf(e) != format.KindCertificate {
		return nil, attest.LinkMismatch.Errorf("%s is named as a certificate but is not one", e.ID().Short())
	}
	vouch := r.signedBy
	if c, ok := format.PredicateOf(e).(*format.Certificate); ok && c.IsJob() {
		vouch = r.underRule
	}
	root, err := vouch(e)
	if err != nil {
		return nil, err
	}
	body, err := decode[format.Certificate](e)
	if err != nil {
		return nil, err
	}
	if life, limit := int64(body.NotAfter-body.NotBefore), root.LifeOf(body.Role); life > limit {
		return nil, attest.CertificateTooLong.Errorf("the certificate of %s lasts %d seconds, and the root allows its role %d", body.Principal, life, limit)
	}
	return &Certificate{e, body}, nil
}

// Signer checks that e is well formed, that the key of the certificate which it
// names signed it, and that the certificate's role is the one for e's kind.
func (r *Roots) Signer(set *attest.Set, e *attest.Envelope) (*Certificate, error) {
	kind, named := format.KindOf(e), format.HeaderOf(e).Signer
	if named == "" {
		return nil, attest.StatementMalformed.Errorf("statement %s names no signer", e.ID().Short())
	}
	c, err := r.Certificate(set, named)
	if err != nil {
		return nil, err
	}
	if !e.SignedBy(scheme.Verifier(c.body.Key, "")) {
		return nil, attest.SignatureInvalid.Errorf("%s %s is not signed by the key of %s", kind, e.ID().Short(), c.Principal())
	}
	if want, fixed := format.SignerRole[kind]; fixed && c.body.Role != want {
		return nil, attest.RoleMismatch.Errorf("%s %s needs the role %s, and %s has %s", kind, e.ID().Short(), want, c.Principal(), c.Role())
	}
	return c, malformed(e, format.Check(e))
}

// Envelope returns the certificate's statement.
func (c *Certificate) Envelope() *attest.Envelope { return c.envelope }

// Principal returns who holds the key.
func (c *Certificate) Principal() string { return c.body.Principal }

// Role returns what the key may sign, such as "approval_authority".
func (c *Certificate) Role() string { return string(c.body.Role) }

// KeyID returns the digest of the public key.
func (c *Certificate) KeyID() attest.ID { return c.body.Key.ID() }

// ValidAt checks that t is within the certificate's life.
func (c *Certificate) ValidAt(t time.Time) error {
	if at := format.At(t); !at.Within(c.body.NotBefore, c.body.NotAfter) {
		return attest.CertificateExpired.Errorf("the certificate of %s runs from %s to %s, which does not cover %s", c.Principal(), c.body.NotBefore, c.body.NotAfter, at)
	}
	return nil
}

func decode[T any, P interface {
	*T
	format.Predicate
}](e *attest.Envelope) (*T, error) {
	body, err := format.Decode[T, P](e)
	return body, malformed(e, err)
}

// malformed gives a fault of e's payload its reason code.
func malformed(e *attest.Envelope, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, format.ErrUnsupported):
		return attest.Unsupported.Errorf("%s %s was %v; use a newer release", format.KindOf(e), e.ID().Short(), err)
	}
	return attest.StatementMalformed.Errorf("%s %s is malformed: %v", format.KindOf(e), e.ID().Short(), err)
}
