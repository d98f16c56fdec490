package export

import (
	"context"
	"strings"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/chain"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
)

// Packet returns the packet of the one action whose id begins with these hex
// digits, under the export's head. It stands alone, and is yet to be verified.
func (f *Folder) Packet(ctx context.Context, digits string) (*attest.Set, error) {
	journal, err := f.Journal()
	if err != nil {
		return nil, err
	}
	var packet *attest.Set
	var action attest.ID
	var tree hashes
	for found := range Ahead(f.Parts(), func(p *Part) *search { return f.search(p, journal, digits) }) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if found.err != nil {
			return nil, found.err
		}
		if err := tree.add(found.Part); err != nil {
			return nil, err
		}
		for _, hit := range found.hits {
			if action != "" && hit.action != action {
				return nil, attest.BadInput.Errorf("the id %s could be %s or %s: give more of it", digits, action.Short(), hit.action.Short())
			}
			packet, action = hit.set, hit.action // a later manifest supersedes
		}
	}
	if packet == nil {
		return nil, attest.NotFound.Errorf("the export has no packet of an action %s: `countersign audit --csv` lists its actions", digits)
	}
	return packet, vouch(packet, journal, &tree)
}

type search struct {
	*Part
	hits []hit
	err  error
}

type hit struct {
	action attest.ID
	set    *attest.Set
}

func (f *Folder) search(p *Part, journal *Bundle, digits string) *search {
	if p.Err != nil {
		return &search{Part: p, err: p.Err}
	}
	b, err := f.Statements(p, journal)
	s := &search{Part: p, err: err}
	for _, leaf := range p.Leaves {
		if e := b.Find(leaf.ID); e != nil {
			if m, ok := format.PredicateOf(e).(*format.Manifest); ok && strings.HasPrefix(m.Action.Hex(), digits) {
				s.hits = append(s.hits, hit{m.Action, Gather(b, leaf)})
			}
		}
	}
	return s
}

// vouch makes a packet stand alone under the export's one head.
func vouch(packet *attest.Set, journal *Bundle, tree *hashes) error {
	heads := signed.OfKind(journal.Set, format.KindHead)
	if len(heads) != 1 {
		return attest.ExportIncomplete.Errorf("%s should hold one head, and has %d", JournalFile, len(heads))
	}
	if head, ok := format.PredicateOf(heads[0]).(*format.Head); ok && head.Checkpoint.Size > tree.size {
		return attest.ExportIncomplete.Errorf("%s has no entry %d", LogFile, tree.size)
	}
	v, err := NewVoucher(journal.Set, heads[0], tree)
	if err != nil {
		return err
	}
	return v.Vouch(packet, chain.Leaves(packet))
}

// hashes is a whole tree, as package tlog stores one.
type hashes struct {
	stored []tlog.Hash
	size   int64
}

func (h *hashes) add(p *Part) error {
	for _, leaf := range p.Leaves {
		more, err := tlog.StoredHashesForRecordHash(h.size, leaf.Hash(), h)
		if err != nil {
			return err
		}
		h.stored, h.size = append(h.stored, more...), h.size+1
	}
	return nil
}

// ReadHashes implements [tlog.HashReader].
func (h *hashes) ReadHashes(indexes []int64) ([]tlog.Hash, error) {
	found := make([]tlog.Hash, len(indexes))
	for i, index := range indexes {
		found[i] = h.stored[index]
	}
	return found, nil
}
