package authority

import (
	"fmt"
	"slices"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/chain"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
)

// find returns a statement that the ledger holds, or nil.
func (t *tx) find(id attest.ID) *attest.Envelope {
	if e := t.Find(id); e != nil {
		return e
	}
	return t.stored(id)
}

// stored is [tx.find] without asking the journal.
func (t *tx) stored(id attest.ID) *attest.Envelope {
	if e, ok := t.authority.held.Get(id); ok {
		return e
	}
	data := t.Object(id)
	if data == nil || format.Sum(data) == id { // a record or an attestation
		return nil
	}
	e, err := attest.ParseEnvelope(data)
	if err != nil || e.ID() != id {
		t.Corrupt(fmt.Errorf("statement %s is unreadable", id.Short()))
	}
	t.authority.held.Add(id, e)
	return e
}

// gather collects statements with all that they rest on. Only those in
// brought may be new to the ledger.
func (t *tx) gather(id attest.ID, brought ...*attest.Envelope) *attest.Set {
	return chain.Gather(func(id attest.ID) *attest.Envelope {
		if i := slices.IndexFunc(brought, func(e *attest.Envelope) bool { return e.ID() == id }); i >= 0 {
			return brought[i]
		}
		return t.find(id)
	}, id)
}

// open verifies a statement that the ledger holds, or one that is brought.
func open[T any, P interface {
	*T
	format.Predicate
}](t *tx, id attest.ID, brought ...*attest.Envelope) (*signed.Statement[T], error) {
	return signed.Open[T, P](t.Roots, t.gather(id, brought...), id)
}

// checked decodes statements and checks their signatures, so that a call need
// not do so while it holds the lock. It decides nothing: a statement remembers
// only that a key's signature holds, and the call opens it again.
func (a *Authority) checked(statements ...*attest.Envelope) []*attest.Envelope {
	trust := a.trusts.latest()
	for i, e := range statements {
		if held, ok := a.held.Get(e.ID()); ok {
			e, statements[i] = held, held
		}
		if signer := trust.Find(format.HeaderOf(e).Signer); signer != nil {
			_, _ = trust.Roots.Signer(attest.NewSet(signer), e)
		}
	}
	return statements
}
