// Package directory is what a client knows of who may do what: the journal,
// verified against the pin, and the certificates and bindings that it publishes.
package directory

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/chain"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/journal"
	"github.com/countersign/countersign/internal/signed"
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

	kept    *lru.Cache[attest.ID, *attest.Envelope]
	fetches atomic.Int64 // how many have begun

	mu      sync.Mutex
	view    *View
	fetched int64 // the number of the fetch that gave view
}

// A View is a directory at one head. It must not be changed.
type View struct {
	*revocation.Journal
	*journal.Roster
	Tip format.Tip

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
		return d.view, d.view.Fresh(d.now())
	}
	fetch := d.fetches.Add(1)
	view, err := d.follow(ctx, d.view)
	if reason := attest.ReasonOf(err); d.view != nil && (reason == attest.JournalForked || reason == attest.JournalRolledBack) {
		// Only a restore that the root signed excuses that.
		if view, _ = d.follow(ctx, nil); view == nil || len(view.Restores) == 0 || d.view.Find(view.Epoch()) != nil {
			return nil, attest.LedgerRolledBack.Errorf("the ledger has gone back in time: %v", err)
		}
	} else if err != nil {
		return nil, err
	}
	d.view, d.fetched = view, fetch
	return view, view.Fresh(d.now())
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
	v := &View{Roster: journal.NewRoster(), kept: d.kept}
	if from == nil {
		v.Journal, err = revocation.Open(d.pin, news)
	} else {
		for e := range from.Statements.All() {
			v.Add(e)
		}
		all := from.RootSet()
		if err = all.Merge(news); err == nil {
			v.Journal, err = from.Extend(all)
		}
	}
	if err != nil {
		return nil, err
	}
	for e := range news.All() {
		if format.KindOf(e) != format.KindChange || v.Roots().Signed(e) == nil && v.wasCurrent(e) {
			v.Add(e)
		}
	}
	head, err := format.Decode[format.Head](v.Head())
	if err != nil {
		return nil, err
	}
	v.Tip = head.Journal
	return v, nil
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
	c, err := view.Certificate(key.KeyID(), format.At(d.now()))
	if err != nil {
		return nil, nil, err
	}
	if role != "" && c.Role != role {
		return nil, nil, attest.RoleMismatch.Errorf("this needs a key with the role %s, and %s has %s", role, c.Principal, c.Role)
	}
	return view, &signed.Key{Signer: key, Certificate: c}, nil
}

// Certificate returns the certificate under which a key signs at a time.
func (v *View) Certificate(key attest.ID, now format.Time) (*signed.Certificate, error) {
	return v.Current(v.Roots(), v, key, now)
}

// InForce returns the bindings that stand, by name.
func (v *View) InForce() []*signed.Binding { return v.Bindings(v.Roots(), v) }
