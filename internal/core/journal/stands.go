package journal

import (
	"fmt"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
)

// Standing is a journal, verified or the authority's own.
type Standing interface {
	Stands(e *attest.Envelope, index int64) error
}

// Stands checks that an authentic statement could be relied on at a log index.
// It goes by log order alone, never by a time that a key wrote. The signer's
// certificate is a statement of its own, and needs its own check.
func (x *Index) Stands(e *attest.Envelope, index int64) error {
	if err := format.Check(e); err != nil {
		return err
	}
	if err := x.Unrevoked(e, index); err != nil {
		return err
	}
	var epoch attest.ID
	switch p := format.PredicateOf(e).(type) {
	case *format.Certificate, *format.Binding:
		return x.inForce(e, index)
	case *format.Action:
		epoch = p.Epoch
	case *format.Decision:
		epoch = p.Epoch
	case *format.Change:
		epoch = p.Epoch
	default:
		return nil
	}
	if epoch != x.Epoch(index) {
		return attest.VoidedByRestore.Errorf("%s is from before the ledger was last restored: make it again", name(e))
	}
	return nil
}

// Unrevoked is the part of [Index.Stands] that can be asked before a statement is published.
func (x *Index) Unrevoked(e *attest.Envelope, index int64) error {
	for _, target := range Targets(e) {
		if r := x.Revocation(target); r != nil && r.Cutoff <= index {
			return attest.Revoked.Errorf("%s was revoked as %s on %s%s", name(e), r.Reason, r.Time, reach(r))
		}
	}
	return nil
}

func (x *Index) inForce(e *attest.Envelope, index int64) error {
	x.mu.RLock()
	defer x.mu.RUnlock()
	published, ok := x.publication(e.ID())
	switch at, retired := x.retired[e.ID()]; {
	case !ok || published >= index:
		return attest.NotPublished.Errorf("%s had not entered the journal when it was used", name(e))
	case x.rootAt(published) != format.HeaderOf(e).Root:
		return attest.NotPublished.Errorf("%s entered the journal when its root version was not current", name(e))
	case retired && at < index:
		return attest.BindingRetired.Errorf("%s had been replaced or retired", name(e))
	}
	return nil
}

// Targets returns each id whose revocation voids a well-formed statement.
func Targets(e *attest.Envelope) []attest.ID {
	if key, principal := format.HolderOf(e); key != "" {
		return []attest.ID{e.ID(), key, principal}
	}
	return []attest.ID{e.ID()}
}

func name(e *attest.Envelope) string {
	switch p := format.PredicateOf(e).(type) {
	case *format.Certificate:
		return "the key of " + p.Principal
	case *format.Binding:
		return fmt.Sprintf("binding %s version %s", p.Name, p.Version)
	}
	return fmt.Sprintf("%s %s", format.KindOf(e), e.ID().Short())
}

func reach(r *format.Entry) string {
	switch r.Cutoff {
	case r.Index:
		return ""
	case 0:
		return ", for all time"
	}
	return fmt.Sprintf(", back to log entry %d", r.Cutoff)
}
