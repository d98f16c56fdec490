package rules

import (
	"sync/atomic"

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

	inForce *cachedBindings
}

// cachedBindings holds nil until they are asked for.
type cachedBindings = atomic.Pointer[[]*signed.Binding]

// NewTrust returns that of an empty log.
func NewTrust() *Trust {
	return &Trust{Roster: journal.NewRoster(), Index: new(journal.Index), inForce: new(cachedBindings)}
}

// ResumeTrust returns that of a snapshot: see [journal.Snapshot.Roster].
func ResumeTrust(s *journal.Snapshot, find func(attest.ID) *attest.Envelope) (*Trust, error) {
	roster, err := s.Roster(find)
	if err != nil {
		return nil, err
	}
	t := &Trust{Roster: roster, Index: s.Index(), inForce: new(cachedBindings)}
	newest := s.Roots[len(s.Roots)-1].ID
	if t.Roots, err = keys.OpenRoots(newest, t.RootSet()); err != nil {
		return nil, err
	}
	t.Root, err = format.Decode[format.Root](t.Find(newest))
	return t, err
}

// Reading is [journal.Roster.Reading] for a trust.
func (t *Trust) Reading(read func(attest.ID) *attest.Envelope) *Trust {
	reading := *t
	reading.Roster = t.Roster.Reading(read)
	return &reading
}

// Clone returns a trust that can learn while others read t.
func (t *Trust) Clone() *Trust {
	return &Trust{Roster: t.Roster.Clone(), Index: t.Index.Clone(), Roots: t.Roots, Root: t.Root, inForce: new(cachedBindings)}
}

// Tip returns where the journal ends.
func (t *Trust) Tip() format.Tip { return t.Index.TipAt(journal.Now) }

// Epoch returns the last restore, or "" if there was none.
func (t *Trust) Epoch() attest.ID { return t.Index.Epoch(journal.Now) }

// Learn takes in an entry of the journal, and what it publishes if that is not nil.
func (t *Trust) Learn(entry *format.Entry, e *attest.Envelope) error {
	line, err := format.Marshal(entry)
	if err != nil {
		return err
	}
	if err := t.Index.Append(format.Sum(line), entry); err != nil {
		return err
	}
	t.inForce.Store(nil)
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
	if t.Roots == nil {
		return nil
	}
	if t.inForce.Load() == nil {
		t.inForce.Store(new(t.Bindings(t.Roots, t.Index)))
	}
	return *t.inForce.Load()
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
	return t.Certificate(t.Roots, id)
}

// binding returns one that the journal has published, whether or not it still stands.
func (t *Trust) binding(id attest.ID) (*signed.Binding, error) {
	if t.Roots == nil || t.Find(id) == nil {
		return nil, attest.NotPublished.Errorf("binding %s is not in the journal", id.Short())
	}
	return signed.Open[format.Binding](t.Roots, t.SetWith(id), id)
}
