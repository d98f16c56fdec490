// Package directory is what a client knows of who may do what: the journal,
// verified against the pin, and the certificates and bindings that it publishes.
package directory

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/chain"
	"github.com/countersign/countersign/internal/core/journal"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/revocation"
)

// A Source is an authority, which is not trusted.
type Source interface {
	Journal(ctx context.Context, n int64) (*attest.Set, error)
}

// A Directory follows a journal. It is safe for concurrent use.
type Directory struct {
	pin    attest.ID
	source Source
	now    func() time.Time

	file    string // of [Directory.Remember]
	keeping Keeping
	cache   journal.Cache // of [Directory.StartFrom]

	kept    *lru.Cache[attest.ID, *attest.Envelope]
	fetches atomic.Int64 // how many have begun
	latest  atomic.Pointer[fetched]

	mu      sync.Mutex
	view    *View
	fetched int64 // the number of the fetch that gave view
}

// A View is a directory at one head. It must not be changed.
type View struct {
	*revocation.Journal
	*journal.Roster
	Tip format.Tip

	dated    format.Time      // of the head
	index    *journal.Index   // shared with later views, so it may go beyond Tip
	restores []attest.ID      // all that the journal lists
	resumed  int64            // how many entries a snapshot stood in for
	entries  []journal.Traced // those after them
	inForce  func() []*signed.Binding

	kept *lru.Cache[attest.ID, *attest.Envelope]
}

// Keep has [View.Gather] prefer these copies for a while, so that their
// signatures are checked once. Keep only what has been opened: a copy with a bad
// signature would hide a good one.
func (v *View) Keep(opened *attest.Set) {
	for e := range opened.All() {
		if v.Find(e.ID()) == nil {
			v.kept.Add(e.ID(), e)
		}
	}
}

// Gather collects a statement and all that it rests on. It prefers the copies
// whose signatures may already have been checked.
func (v *View) Gather(id attest.ID, sets ...*attest.Set) *attest.Set {
	return chain.Gather(func(id attest.ID) *attest.Envelope {
		e := v.Find(id)
		if e == nil {
			e, _ = v.kept.Get(id)
		}
		for _, set := range sets {
			if e == nil && set != nil {
				e = set.Find(id)
			}
		}
		return e
	}, id)
}

// New returns a directory that has yet to fetch anything.
func New(pin attest.ID, source Source, now func() time.Time) *Directory {
	kept, _ := lru.New[attest.ID, *attest.Envelope](1024) // fails only for a size below 1
	return &Directory{pin: pin, source: source, now: now, kept: kept}
}

// Sync fetches what is new. What it verified is kept; whether that still
// stands is asked afresh on every call. Callers who wait together share a
// fetch, but only one that began after they came.
func (d *Directory) Sync(ctx context.Context) (*View, error) {
	before := d.fetches.Load()
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.fetched > before {
		return d.view, d.view.fresh(d.now())
	}
	fetch, began := d.fetches.Add(1), d.now()
	// This is read first, since another process may save a journal that is newer than our fetch.
	seen, err := readMark(d.file)
	if err != nil {
		return nil, err
	}
	view, err := d.advance(ctx, seen)
	if reason := attest.ReasonOf(err); reason == attest.LedgerRolledBack || reason == attest.LedgerFrozen {
		d.latest.Store(nil)
		d.show(ctx, seen)
	}
	if err != nil {
		return nil, err
	}
	if d.view == nil {
		d.leaveSnapshot(view)
	}
	d.view = view
	if d.keeping != Consult && view.Tip != seen.Tip {
		if err := d.save(ctx, view); err != nil && d.keeping == Insist {
			d.fetched = 0
			d.latest.Store(nil)
			return nil, attest.Unavailable.Errorf("cannot save the journal in %s: %v", d.file, err)
		}
	}
	d.fetched = fetch
	d.latest.Store(&fetched{view, began})
	return view, view.fresh(d.now())
}

// advance fetches a view that extends both the last one and a mark. Only a
// restore that the root signed excuses one that does not.
func (d *Directory) advance(ctx context.Context, seen mark) (*View, error) {
	var err error
	view := d.resume(ctx)
	if view == nil {
		view, err = d.follow(ctx, d.view)
	}
	if d.view != nil && mayHaveGoneBack(err) {
		view, err = d.follow(ctx, nil)
		if err == nil && !view.extends(d.view.mark()) && !view.excuses(d.view.mark()) {
			return nil, wentBack(view, d.view.Tip)
		}
	}
	if err != nil {
		return nil, err
	}
	if !view.extends(seen) && !view.excuses(seen) {
		return nil, wentBack(view, seen.Tip)
	}
	return view, nil
}

// mayHaveGoneBack reports whether news failed to fit what was known in a way that a whole journal might explain.
func mayHaveGoneBack(err error) bool {
	return slices.Contains([]attest.Reason{attest.JournalForked, attest.JournalRolledBack, attest.JournalIncomplete, attest.JournalMissing, attest.HeadRevoked}, attest.ReasonOf(err))
}

func wentBack(v *View, seen format.Tip) error {
	return attest.LedgerRolledBack.Errorf("the ledger has gone back in time: its journal of %d entries does not extend the one of %d that was seen here, so the root must sign `countersign ledger resume`", v.Tip.Length, seen.Length)
}

func (v *View) fresh(now time.Time) error {
	err := v.Fresh(now)
	if err != nil && v.dated > format.At(now) {
		return fmt.Errorf("%w; if the authority's clock once ran ahead and is right again, have the root run `countersign ledger set-clock`", err)
	}
	return err
}

// follow fetches what comes after a view, or everything if that is nil.
func (d *Directory) follow(ctx context.Context, from *View) (*View, error) {
	var length int64
	if from != nil {
		length = from.Tip.Length
	}
	news, err := d.source.Journal(ctx, length)
	if err != nil {
		return nil, err
	}
	if from != nil && news.Find(from.Head().ID()) != nil {
		return from, nil
	}
	return d.extend(from, news)
}

func (d *Directory) extend(from *View, news *attest.Set) (_ *View, err error) {
	v := &View{Roster: journal.NewRoster(), index: new(journal.Index), kept: d.kept}
	all := news
	if from != nil {
		v.Roster, v.index, v.resumed, v.entries = from.Clone(), from.index, from.resumed, slices.Clip(from.entries)
		all = from.RootSet()
		if err := all.Merge(news); err != nil {
			return nil, err
		}
	}
	if v.Journal, err = d.open(v.index, all); err != nil {
		return nil, err
	}
	if err := v.take(news); err != nil {
		return nil, err
	}
	return v, nil
}

// open verifies a journal that goes on from an index, and adds its entries to that.
func (d *Directory) open(index *journal.Index, set *attest.Set) (*revocation.Journal, error) {
	earlier := new(revocation.Journal)
	*journal.StartOf(earlier) = journal.Start{Pin: d.pin, Index: index}
	return earlier.Extend(set)
}

// take completes a view whose journal has been opened on some news.
func (v *View) take(news *attest.Set) error {
	v.inForce = sync.OnceValue(func() []*signed.Binding { return v.Bindings(v.Roots(), v) })
	for e := range news.All() {
		if format.KindOf(e) != format.KindChange || v.Roots().Signed(e) == nil && v.wasCurrent(e) {
			v.Add(e)
		}
	}
	head, err := format.Decode[format.Head](v.Head())
	if err != nil {
		return err
	}
	v.Tip, v.dated, v.restores = head.Journal, head.Time, v.index.Restores()
	v.entries = append(v.entries, journal.Trace(format.LinesOf(news), v.Tip, v.resumed+int64(len(v.entries)))...)
	if v.resumed+int64(len(v.entries)) != v.Tip.Length || v.index.TipAt(journal.Now) != v.Tip {
		return attest.JournalForked.Errorf("the head does not follow the journal that was seen before")
	}
	return nil
}

// wasCurrent reports whether a restore is the journal's last. An earlier one,
// shown again, must not make anyone forget what they have seen since.
func (v *View) wasCurrent(restore *attest.Envelope) bool { return restore.ID() == v.Epoch() }

// Identity syncs, and finds the certificate under which a key signs now.
func (d *Directory) Identity(ctx context.Context, key attest.Signer, role format.Role) (*View, *signed.Key, error) {
	view, err := d.Sync(ctx)
	if err != nil {
		return nil, nil, err
	}
	certified, err := view.Key(key, role, format.At(d.now()))
	if err != nil {
		return nil, nil, err
	}
	return view, certified, nil
}

// Key returns a key with the certificate under which it signs at a time. The role may be empty.
func (v *View) Key(key attest.Signer, role format.Role, now format.Time) (*signed.Key, error) {
	c, err := v.Certificate(key.KeyID(), now)
	if err != nil {
		return nil, err
	}
	if role != "" && c.Role != role {
		return nil, attest.RoleMismatch.Errorf("this needs a key with the role %s, and %s has %s", role, c.Principal, c.Role)
	}
	return &signed.Key{Signer: key, Certificate: c}, nil
}

// Certificate returns the certificate under which a key signs at a time.
func (v *View) Certificate(key attest.ID, now format.Time) (*signed.Certificate, error) {
	return v.Current(v.Roots(), v, key, now)
}

// InForce returns the bindings that stand, by name.
func (v *View) InForce() []*signed.Binding { return slices.Clone(v.inForce()) }
