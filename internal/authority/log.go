package authority

import (
	"context"
	"iter"
	"slices"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/core/export"
	"github.com/countersign/countersign/internal/format"
)

// pageBytes is the size at which a page of the log ends early.
const pageBytes = 4 << 20

// Log implements [api.Authority]. A page is short, since claims wait while it is read.
func (s Session) Log(ctx context.Context, from int64) (*api.LogPage, error) {
	if from < 0 {
		return nil, attest.BadInput.Errorf("the log's entries are numbered from 0")
	}
	return read(ctx, s.forAssessors().evenIfFrozen(), func(t *tx) (*api.LogPage, error) {
		if err := t.mustReadAll(); err != nil {
			return nil, err
		}
		page := &api.LogPage{Statements: new(attest.Set)}
		var size int
		for _, leaf := range t.Leaves(from, int(export.PartSize-from%export.PartSize)) {
			set := export.Gather(archive{t}, leaf)
			for e := range set.All() {
				if page.Statements.Find(e.ID()) == nil {
					size += len(format.Bytes(e))
				}
			}
			page.Statements.Add(slices.Collect(set.All())...)
			format.LinesOf(page.Statements).Merge(format.LinesOf(set))
			page.Leaves = append(page.Leaves, leaf)
			if size > pageBytes {
				break
			}
		}
		return page, nil
	})
}

// leavesFrom yields the leaves of the log with their indexes, from an index on.
func (t *tx) leavesFrom(from int64) iter.Seq2[int64, format.Leaf] {
	const page = 1000
	return func(yield func(int64, format.Leaf) bool) {
		for ; from < t.Size(); from += page {
			for i, leaf := range t.Leaves(from, page) {
				if !yield(from+int64(i), leaf) {
					return
				}
			}
		}
	}
}

// Original implements [api.Authority].
func (s Session) Original(ctx context.Context, digest attest.ID) ([]byte, error) {
	return read(ctx, s.forAssessors(), func(t *tx) ([]byte, error) {
		if err := t.mustReadAll(); err != nil {
			return nil, err
		}
		if data := t.Object(digest); format.Sum(data) == digest {
			return data, nil
		}
		return nil, attest.NotFound.Errorf("the ledger holds no file with the digest %s", digest.Short())
	})
}

// An archive is the ledger as an [export.Store].
type archive struct{ t *tx }

func (a archive) Find(id attest.ID) *attest.Envelope { return a.t.find(id) }
func (a archive) Record(id attest.ID) []byte         { return a.t.Object(id) }

func (a archive) Receipt(manifest attest.ID) attest.ID {
	if receipt := a.t.Get(supersededKey(manifest)); receipt != "" {
		return attest.ID(receipt)
	}
	if m, ok := format.PredicateOf(a.Find(manifest)).(*format.Manifest); ok {
		if row := a.t.Action(m.Action); row != nil {
			return row.Receipt
		}
	}
	return ""
}

// supersededKey holds the receipt of a manifest that is no longer its action's last.
func supersededKey(manifest attest.ID) string { return "receipt/" + string(manifest) }
