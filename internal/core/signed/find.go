package signed

import (
	"bytes"
	"cmp"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/keys"
)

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

// Peek reads a message's one statement of a kind and verifies nothing. It is
// for finding out who should.
func Peek[T any, P interface {
	*T
	format.Predicate
}](set *attest.Set) (*T, error) {
	id, err := Only(set, P(nil).Kind())
	if err != nil {
		return nil, err
	}
	return format.Decode[T, P](set.Find(id))
}
