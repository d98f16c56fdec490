package authority

import (
	"context"
	"slices"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/core/chain"
	"github.com/countersign/countersign/internal/core/journal"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
)

// tree returns the journal's tree, whose pages lie among the state of the rules.
func (t *tx) tree() journal.Tree { return journal.Tree{Pages: t.Tx} }

// Filed implements [rules.Store].
func (t *tx) Filed() attest.ID { return t.tree().Hash() }

// checkpoint returns the log as it was at a size.
func (t *tx) checkpoint(size int64) format.Checkpoint {
	return format.Checkpoint{Origin: t.Root.Origin, Size: size, Hash: t.TreeHash(size)}
}

// addHead adds to set a head over the whole journal, and over the log at a size
// at which that already held all of the journal.
func (t *tx) addHead(set *attest.Set, size int64) (*signed.Statement[format.Head], error) {
	key, err := t.key(format.RoleRevocation, func(c *signed.Certificate) bool { return c.Root == t.Roots.Newest() })
	if err != nil {
		return nil, err
	}
	head := &format.Head{
		Checkpoint: t.checkpoint(size), Journal: t.Trust.Tip(), State: t.Filed(), Trail: t.Index.Trail(),
		Time: t.Now(), NotAfter: min(t.Now().Add(format.HeadLife), key.NotAfter), Signer: key.ID(),
	}
	e, err := t.signInto(set, head, key)
	set.Add(key.Envelope())
	return &signed.Statement[format.Head]{Envelope: e, Body: head, By: key.Certificate}, err
}

// Journal implements [api.Authority]. Its head need only cover the journal,
// so one serves until that grows or half of its life is over.
func (s Session) Journal(ctx context.Context, n int64) (*attest.Set, error) {
	var fresh *signed.Statement[format.Head]
	set, err := read(ctx, s.forAssessors(), func(t *tx) (_ *attest.Set, err error) {
		tip, set := t.Trust.Tip(), new(attest.Set)
		if n != tip.Length {
			t.addNews(set, n)
		}
		h := s.head.Load()
		if h == nil || h.Body.Journal != tip || t.Now() < h.Body.Time || t.Now() > (h.Body.Time+h.Body.NotAfter)/2 {
			fresh, err = t.addHead(set, t.Size())
			return set, err
		}
		set.Add(h.Envelope, h.By.Envelope())
		return set, nil
	})
	if err == nil && fresh != nil {
		fresh.Envelope = set.Find(fresh.ID()) // which by now is signed
		s.head.Store(fresh)
	}
	return set, err
}

// addNews adds the entries after the first n, and those of their certificates
// that have not ended. The roots, the last restore and the last binding of each
// name come with any news: they are few, and what the caller may read can change.
func (t *tx) addNews(set *attest.Set, n int64) {
	set.Add(t.Roots.Versions()...)
	for _, line := range t.Journal(n) {
		format.LinesOf(set).Add(line)
	}
	for _, id := range t.Index.PublishedAfter(n, t.Unended(t.Now())) {
		set.Add(t.Find(id))
	}
	for _, id := range t.LastBindings() {
		if e := t.Find(id); t.reads(e) {
			set.Add(e)
		}
	}
	if epoch := t.Index.Epoch(journal.Now); epoch != "" {
		set.Add(t.Find(epoch))
	}
}

// Vouch implements [api.Authority].
func (s Session) Vouch(ctx context.Context, indexes []int64) (*attest.Set, error) {
	return read(ctx, s.forAssessors(), func(t *tx) (*attest.Set, error) {
		set := new(attest.Set)
		for _, line := range t.Journal(0) {
			format.LinesOf(set).Add(line)
		}
		return set, t.vouch(set, indexes)
	})
}

// Head implements [api.Authority].
func (s Session) Head(ctx context.Context, indexes []int64) (*attest.Set, error) {
	return read(ctx, s.forAssessors(), func(t *tx) (*attest.Set, error) { return t.complete(new(attest.Set), indexes...) })
}

// complete adds to set all that lets it be checked alone, and of the journal no more.
func (t *tx) complete(set *attest.Set, indexes ...int64) (*attest.Set, error) {
	if err := t.vouch(set, indexes); err != nil {
		return nil, err
	}
	t.tree().Prove(set, t.JournalLine)
	return set, nil
}

// vouch adds to set the roots, a head and proofs of some leaves. The head is over
// the log as the witnesses last saw it, if that has these leaves and the whole journal.
func (t *tx) vouch(set *attest.Set, indexes []int64) error {
	indexes = slices.Compact(slices.Sorted(slices.Values(indexes)))
	size, needed := t.Size(), t.Size()
	for _, index := range indexes {
		if index < 0 || index >= size {
			return attest.NotFound.Errorf("the log has no entry %d: the packet is from another ledger, or from after this one's backup", index)
		}
		needed = index + 1
	}
	lines := format.LinesOf(set)
	if r := t.lastRound(); t.serves(r) && r.Size >= needed {
		size, lines.Cosigned = r.Size, []format.Cosigned{*r.Line}
		set.Add(t.Find(r.Line.Signer))
	}
	if _, err := t.addHead(set, size); err != nil {
		return err
	}
	set.Add(t.Roots.Versions()...)
	for _, index := range indexes {
		lines.Proofs = append(lines.Proofs, t.ProveLeaf(index, size))
	}
	return nil
}

// Tile implements [api.Authority].
func (s Session) Tile(ctx context.Context, at *api.Tile) ([]byte, error) {
	return read(ctx, s.forAssessors(), func(t *tx) ([]byte, error) {
		if at.Level < 0 || at.Level > 6 || at.Index < 0 || at.Index > t.Size() || at.Width < 1 || at.Width > 1<<api.TileHeight ||
			at.Index<<api.TileHeight+int64(at.Width) > t.Size()>>(at.Level*api.TileHeight) {
			return nil, attest.NotFound.Errorf("the log has no such tile")
		}
		return t.ReadTile(tlog.Tile{H: api.TileHeight, L: at.Level, N: at.Index, W: at.Width}), nil
	})
}

// Packet implements [api.Authority].
func (s Session) Packet(ctx context.Context, id attest.ID) (*attest.Set, error) {
	return read(ctx, s.forAssessors(), func(t *tx) (*attest.Set, error) {
		row, _, err := t.visible(id)
		switch {
		case err != nil:
			return nil, err
		case row.Claim == "":
			return nil, attest.NotFound.Errorf("action %s has no packet: it has not run, or was only counted", id.Short())
		case row.Receipt == "":
			return nil, attest.OutcomeUnresolved.Errorf("action %s is claimed and has no outcome yet: if its gateway has stopped, run `countersign recover`", id.Short())
		}
		set := t.gather(row.Receipt)
		c, err := chain.OpenReceipt(t.Roots, set, row.Receipt)
		if err != nil {
			return nil, err
		}
		return t.complete(set, c.ClaimedAt().Index, c.SealedAt().Index)
	})
}

// Lookup implements [api.Authority].
func (s Session) Lookup(ctx context.Context, digits string) (*attest.Set, error) {
	if len(digits) < 4 || !format.IsHex(digits) {
		return nil, attest.BadInput.Errorf("%.80q is not an id: give at least its first 4 hex digits", digits)
	}
	return read(ctx, s.forAssessors().evenIfFrozen(), func(t *tx) (*attest.Set, error) {
		const most = 16
		set := new(attest.Set)
		for _, id := range t.WithPrefix(digits, most) {
			if e := t.find(id); e != nil && t.reads(e) {
				set.Add(e)
			}
		}
		return set, nil
	})
}
