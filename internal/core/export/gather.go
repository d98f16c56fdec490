package export

import (
	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/chain"
	"github.com/countersign/countersign/internal/format"
)

// A Store holds what leaves name. Each method returns its zero value for what
// the store lacks.
type Store interface {
	Find(attest.ID) *attest.Envelope
	Record(attest.ID) []byte
	Receipt(manifest attest.ID) attest.ID
}

// Gather collects all that is needed to judge one leaf, but the root.
func Gather(s Store, leaf format.Leaf) *attest.Set {
	if leaf.Kind == format.KindRecord {
		return gatherRecord(s, s.Record(leaf.ID))
	}
	e := s.Find(leaf.ID)
	if e == nil {
		return new(attest.Set)
	}
	switch p := format.PredicateOf(e).(type) {
	case *format.Decision:
		return chain.Gather(s.Find, leaf.ID, p.Action, p.Binding)
	case *format.History:
		return chain.Gather(s.Find, leaf.ID, p.Binding)
	case *format.Manifest:
		return chain.Gather(s.Find, leaf.ID, s.Receipt(leaf.ID))
	case *format.Change:
		if p.Op != format.OpRevoke || p.Signer == "" {
			break
		}
		// Whether a key may revoke a statement depends on who signed that.
		if target := s.Find(p.Target); target != nil && format.HeaderOf(target).Signer != "" {
			set := chain.Gather(s.Find, leaf.ID, format.HeaderOf(target).Signer)
			set.Add(target)
			return set
		}
	}
	return chain.Gather(s.Find, leaf.ID)
}

func gatherRecord(s Store, line []byte) *attest.Set {
	var r format.Record
	if line == nil {
		return new(attest.Set)
	}
	var ids []attest.ID
	if format.Unmarshal(line, &r) == nil {
		ids = r.Decisions
		if r.Event == format.EventCall {
			ids = append(ids, r.Action, r.Binding)
		}
		for _, e := range r.Evidence {
			ids = append(ids, e.Certificate)
		}
	}
	set := chain.Gather(s.Find, ids...)
	format.LinesOf(set).Add(line)
	return set
}

// A Bundle is a [Store] over one set, and behind that the journal's.
type Bundle struct {
	*attest.Set
	journal  *Bundle
	receipts map[attest.ID]attest.ID
	spare    map[attest.ID]bool // lines that nobody has asked for
	foreign  int                // lines that are not ours, or are there twice
}

// NewBundle indexes a set.
func NewBundle(set *attest.Set) *Bundle {
	b := &Bundle{Set: set, receipts: map[attest.ID]attest.ID{}}
	for e := range set.All() {
		if r, ok := format.PredicateOf(e).(*format.Receipt); ok {
			b.receipts[r.Manifest] = e.ID()
		}
	}
	return b
}

// Find implements [Store].
func (b *Bundle) Find(id attest.ID) *attest.Envelope {
	// The journal's copy comes first: its signatures are checked once for all.
	if b.journal != nil {
		if e := b.journal.Set.Find(id); e != nil && format.HeaderOf(e).Signer == "" {
			return e
		}
	}
	delete(b.spare, id)
	return b.Set.Find(id)
}

// Record implements [Store], and also finds the journal's entries.
func (b *Bundle) Record(id attest.ID) []byte {
	delete(b.spare, id)
	return format.LinesOf(b.Set).Get(id)
}

// Receipt implements [Store].
func (b *Bundle) Receipt(manifest attest.ID) attest.ID { return b.receipts[manifest] }

// Padding returns how many lines of the bundle's file nothing has needed.
func (b *Bundle) Padding() int { return len(b.spare) + b.foreign }

// Entries returns the journal that ends at a tip, by index in the log.
func Entries(s Store, tip format.Tip) (map[int64]*format.Entry, error) {
	entries := map[int64]*format.Entry{}
	for id := tip.Hash; id != ""; {
		e, err := format.DecodeEntry(s.Record(id))
		if err != nil {
			return nil, attest.JournalIncomplete.Errorf("journal entry %s is missing or was altered", id.Short())
		}
		entries[e.Index], id = e, e.Previous
	}
	return entries, nil
}
