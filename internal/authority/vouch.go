package authority

import (
	"context"
	"slices"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/chain"
	"github.com/countersign/countersign/internal/core/journal"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
)

// headLife is how long a head lasts, and so how long a verifier who holds only
// that head can stay unaware of a revocation.
const headLife = 24 * time.Hour

func (t *tx) checkpoint() format.Checkpoint {
	return format.Checkpoint{Origin: t.Root.Origin, Size: t.Size(), Hash: t.TreeHash(t.Size())}
}

// signHead returns a head over the whole log.
func (t *tx) signHead() (*signed.Statement[format.Head], error) {
	key, err := t.key(format.RoleRevocation, func(c *signed.Certificate) bool { return c.Root == t.Roots.Newest() })
	if err != nil {
		return nil, err
	}
	head := &format.Head{
		Checkpoint: t.checkpoint(), Journal: t.Index.TipAt(journal.Now),
		Time: t.Now(), NotAfter: min(t.Now().Add(headLife), key.NotAfter), Signer: key.ID(),
	}
	e, err := signed.Sign(head, key)
	return &signed.Statement[format.Head]{Envelope: e, Body: head, By: key.Certificate}, err
}

// Journal implements [api.Authority]. Its head need only cover the journal,
// so one serves until that grows or half of its life is over.
func (s Session) Journal(ctx context.Context, n int64) (*attest.Set, error) {
	return read(ctx, s.forAssessors(), func(t *tx) (_ *attest.Set, err error) {
		tip := t.Index.TipAt(journal.Now)
		h := s.head.Load()
		if h == nil || h.Body.Journal != tip || t.Now() < h.Body.Time || t.Now() > (h.Body.Time+h.Body.NotAfter)/2 {
			if h, err = t.signHead(); err != nil {
				return nil, err
			}
			s.head.Store(h)
		}
		set := new(attest.Set)
		if n != tip.Length {
			t.addNews(set, n)
		}
		set.Add(h.Envelope, h.By.Envelope())
		return set, nil
	})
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
	return read(ctx, s.forAssessors(), func(t *tx) (*attest.Set, error) { return t.vouch(new(attest.Set), indexes...) })
}

// vouch adds to set all that lets it be checked alone.
func (t *tx) vouch(set *attest.Set, indexes ...int64) (*attest.Set, error) {
	head, err := t.signHead()
	if err != nil {
		return nil, err
	}
	set.Add(head.Envelope, head.By.Envelope())
	set.Add(t.Roots.Versions()...)
	lines := format.LinesOf(set)
	for _, line := range t.Journal(0) {
		lines.Add(line)
	}
	for _, index := range slices.Compact(slices.Sorted(slices.Values(indexes))) {
		if index < 0 || index >= t.Size() {
			return nil, attest.NotFound.Errorf("the log has no entry %d: the packet is from another ledger, or from after this one's backup", index)
		}
		lines.Proofs = append(lines.Proofs, t.ProveLeaf(index))
	}
	return set, nil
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
		return t.vouch(set, c.ClaimedAt().Index, c.SealedAt().Index)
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
