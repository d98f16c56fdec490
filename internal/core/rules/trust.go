package rules

import (
	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/chain"
	"github.com/countersign/countersign/internal/core/journal"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/keys"
)

// Trust is the journal so far, with the statements that it publishes.
type Trust struct {
	*journal.Roster
	Index *journal.Index
	Roots *keys.Roots  // nil until the first is published
	Root  *format.Root // the newest

	inForce []*signed.Binding // nil until it is asked for
}

// NewTrust returns that of an empty log.
func NewTrust() *Trust { return &Trust{Roster: journal.NewRoster(), Index: new(journal.Index)} }

// Learn takes in an entry of the journal, and what it publishes if that is not nil.
func (t *Trust) Learn(entry *format.Entry, e *attest.Envelope) error {
	line, err := format.Marshal(entry)
	if err != nil {
		return err
	}
	if err := t.Index.Append(format.Sum(line), entry); err != nil {
		return err
	}
	t.inForce = nil
	if e == nil {
		return nil
	}
	t.Add(e)
	if root, ok := format.PredicateOf(e).(*format.Root); ok {
		t.Root = root
		t.Roots, err = keys.OpenRoots(e.ID(), t.RootSet())
	}
	return err
}

// InForce returns the bindings that stand, by name. The caller must not change it.
func (t *Trust) InForce() []*signed.Binding {
	if t.inForce == nil && t.Roots != nil {
		t.inForce = t.Bindings(t.Roots, t.Index)
	}
	return t.inForce
}

// HoldersAt returns the certificate of each key that has a role at a time.
func (t *Trust) HoldersAt(role format.Role, now format.Time) []*signed.Certificate {
	if t.Roots == nil {
		return nil
	}
	return t.Holders(t.Roots, t.Index, role, now)
}

// Stands checks that a statement, and its signer's certificate unless the root
// signed it, hold at a point.
func (t *Trust) Stands(e *attest.Envelope, by *signed.Certificate, at chain.Point) error {
	if by != nil {
		if err := t.Index.Stands(by.Envelope(), at.Index); err != nil {
			return err
		}
		if err := by.ValidAt(at.Time); err != nil {
			return err
		}
	}
	return t.Index.Stands(e, at.Index)
}

// certificate returns one that the journal has published.
func (t *Trust) certificate(id attest.ID) (*signed.Certificate, error) {
	if t.Roots == nil || t.Find(id) == nil {
		return nil, attest.NotPublished.Errorf("certificate %s is not in the journal", id.Short())
	}
	return signed.OpenCertificate(t.Roots, t.Statements, id)
}

// binding returns one that the journal has published, whether or not it still stands.
func (t *Trust) binding(id attest.ID) (*signed.Binding, error) {
	if t.Roots == nil || t.Find(id) == nil {
		return nil, attest.NotPublished.Errorf("binding %s is not in the journal", id.Short())
	}
	return signed.Open[format.Binding](t.Roots, t.Statements, id)
}
