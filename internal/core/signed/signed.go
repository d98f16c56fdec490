// Package signed joins a statement's content to the proof of who signed it.
package signed

import (
	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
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
