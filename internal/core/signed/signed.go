// Package signed joins a statement's content to the proof of who signed it.
package signed

import (
	"bytes"
	"cmp"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/scheme"
	"github.com/countersign/countersign/keys"
)

// A Statement is authentic: it was signed by the root, or by a certified key
// of the right role. Whether it still stands is for the journal to say.
type Statement[T any] struct {
	*attest.Envelope
	Body *T
	By   *Certificate // nil if the root signed it
}

// The statements that several packages pass around.
type (
	Binding  = Statement[format.Binding]
	Action   = Statement[format.Action]
	Decision = Statement[format.Decision]
	Change   = Statement[format.Change]
	Manifest = Statement[format.Manifest]
)

// Open returns the statement with this id, which must be a T.
func Open[T any, P interface {
	*T
	format.Predicate
}](roots *keys.Roots, set *attest.Set, id attest.ID) (*Statement[T], error) {
	kind := P(nil).Kind()
	e, err := set.Get(id)
	if err != nil {
		return nil, attest.StatementMissing.Errorf("the %s: %v", kind, err)
	}
	if format.KindOf(e).Unknown() {
		return nil, attest.Unsupported.Errorf("%s is of the kind %.40q, which this release does not know; use a newer one", id.Short(), format.KindOf(e))
	}
	if format.KindOf(e) != kind {
		return nil, attest.LinkMismatch.Errorf("%s is named as a %s but is not one", id.Short(), kind)
	}
	s := &Statement[T]{Envelope: e}
	if kind == format.KindBinding || kind == format.KindChange && format.HeaderOf(e).Root != "" {
		err = roots.Signed(e)
	} else {
		s.By, err = describe(roots.Signer(set, e))
	}
	if err != nil {
		return nil, err
	}
	s.Body, err = format.Decode[T, P](e)
	return s, err
}

// A Certificate is a verified certificate with its content at hand.
type Certificate struct {
	*format.Certificate
	Proof *keys.Certificate
}

// OpenCertificate returns the certificate with this id.
func OpenCertificate(roots *keys.Roots, set *attest.Set, id attest.ID) (*Certificate, error) {
	return describe(roots.Certificate(set, id))
}

func describe(c *keys.Certificate, err error) (*Certificate, error) {
	if err != nil {
		return nil, err
	}
	body, err := format.Decode[format.Certificate](c.Envelope())
	return &Certificate{body, c}, err
}

// Envelope returns the certificate's statement.
func (c *Certificate) Envelope() *attest.Envelope { return c.Proof.Envelope() }

// ID returns the certificate's id.
func (c *Certificate) ID() attest.ID { return c.Envelope().ID() }

// Verifier checks the key's signatures, as [scheme.Verifier] does.
func (c *Certificate) Verifier(presence string) attest.Verifier {
	return scheme.Verifier(c.Key, presence)
}

// ValidAt checks that t is within the certificate's life.
func (c *Certificate) ValidAt(t format.Time) error { return c.Proof.ValidAt(t.Std()) }

// Current returns, of one key's certificates, the one to sign with at now: of
// those that are valid and stand, the last issued. If there is none it says
// what is wrong with the last.
func Current(certificates []*Certificate, now format.Time, stands func(*attest.Envelope) error) (best *Certificate, err error) {
	for _, c := range certificates {
		fault := cmp.Or(stands(c.Envelope()), c.ValidAt(now))
		if fault == nil {
			best = c
		}
		err = fault
	}
	switch {
	case best != nil:
		return best, nil
	case err != nil:
		return nil, err
	}
	return nil, attest.Forbidden.Errorf("the key has no current certificate: ask the root's holders to run `countersign key certify` or `key renew`")
}

// Draft returns a statement that has yet to be signed.
func Draft(p format.Predicate) (*attest.Envelope, error) {
	payload, err := format.Encode(p)
	if err != nil {
		return nil, err
	}
	return attest.New(format.Bytes(payload)), nil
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

// OfKind returns the statements in set that say that they are of this kind.
func OfKind(set *attest.Set, kind format.Kind) []*attest.Envelope {
	var found []*attest.Envelope
	for e := range set.All() {
		if format.KindOf(e) == kind {
			found = append(found, e)
		}
	}
	return found
}

// OpenOnly opens the one T that a message must hold.
func OpenOnly[T any, P interface {
	*T
	format.Predicate
}](roots *keys.Roots, set *attest.Set) (*Statement[T], error) {
	id, err := Only(set, P(nil).Kind())
	if err != nil {
		return nil, err
	}
	return Open[T, P](roots, set, id)
}

// Only returns the id of the one statement of a kind that a message must hold.
func Only(set *attest.Set, kind format.Kind) (attest.ID, error) {
	var found []*attest.Envelope
	// A message also holds what the statement rests on, which need not be decoded to be passed over.
	mention := []byte(kind.TypeAt(1))
	for e := range cmp.Or(set, new(attest.Set)).All() {
		if bytes.Contains(format.Bytes(e), mention[:len(mention)-len("v1")]) && format.KindOf(e) == kind {
			found = append(found, e)
		}
	}
	if len(found) != 1 {
		return "", attest.BadInput.Errorf("expected one %s statement, and found %d", kind, len(found))
	}
	return found[0].ID(), nil
}
