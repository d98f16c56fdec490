package signed

import (
	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
)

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
