package export

import (
	"context"
	"maps"
	"slices"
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
	packets, err := f.packets(ctx, func(id attest.ID) bool { return strings.HasPrefix(id.Hex(), digits) }, 1)
	if err != nil {
		return nil, err
	}
	ids := slices.Sorted(maps.Keys(packets))
	switch len(ids) {
	case 0:
		return nil, attest.NotFound.Errorf("the export has no packet of an action %s: `audit --csv` lists its actions", digits)
	case 1:
		return packets[ids[0]], nil
	}
	return nil, attest.BadInput.Errorf("the id %s could be %s or %s: give more of it", digits, ids[0].Short(), ids[1].Short())
}

// Packets is [Folder.Packet] for several actions, in one pass. It leaves out those that have none.
func (f *Folder) Packets(ctx context.Context, actions []attest.ID) (map[attest.ID]*attest.Set, error) {
	return f.packets(ctx, func(id attest.ID) bool { return slices.Contains(actions, id) }, len(actions))
}

// packets returns those of the actions that are wanted. Once it has found too
// many it stops, and what it returns then is good only for its ids.
func (f *Folder) packets(ctx context.Context, wanted func(attest.ID) bool, most int) (map[attest.ID]*attest.Set, error) {
	journal, err := f.Journal()
	if err != nil {
		return nil, err
	}
	packets := map[attest.ID]*attest.Set{}
	var tree hashes
	for found := range Ahead(f.Parts(), func(p *Part) *search { return f.search(p, journal, wanted) }) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if found.err != nil {
			return nil, found.err
		}
		if err := tree.add(found.Part); err != nil {
			return nil, err
		}
		maps.Copy(packets, found.packets) // a later manifest supersedes
		if len(packets) > most {
			return packets, nil
		}
	}
	return packets, vouch(packets, journal, &tree)
}

type search struct {
	*Part
	packets map[attest.ID]*attest.Set // by action
	err     error
}

func (f *Folder) search(p *Part, journal *Bundle, wanted func(attest.ID) bool) *search {
	if p.Err != nil {
		return &search{Part: p, err: p.Err}
	}
	b, err := f.Statements(p, journal)
	s := &search{p, map[attest.ID]*attest.Set{}, err}
	for _, leaf := range p.Leaves {
		if e := b.Find(leaf.ID); e != nil {
			if m, ok := format.PredicateOf(e).(*format.Manifest); ok && wanted(m.Action) {
				s.packets[m.Action] = Gather(b, leaf)
			}
		}
	}
	return s
}

// vouch makes each packet stand alone under the export's one head.
func vouch(packets map[attest.ID]*attest.Set, journal *Bundle, tree *hashes) error {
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
	for _, packet := range packets {
		if err := v.Vouch(packet, chain.Leaves(packet)); err != nil {
			return err
		}
	}
	return nil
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
