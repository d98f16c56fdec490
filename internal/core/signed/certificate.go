package signed

import (
	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/scheme"
	"github.com/countersign/countersign/keys"
)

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
		err = stands(c.Envelope())
		if err == nil {
			err = c.ValidAt(now)
		}
		if err == nil {
			best = c
		}
	}
	switch {
	case best != nil:
		return best, nil
	case err != nil:
		return nil, err
	}
	return nil, attest.Forbidden.Errorf("the key has no current certificate: ask the root's holders to run `countersign key certify` or `key renew`")
}
