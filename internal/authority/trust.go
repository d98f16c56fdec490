package authority

import (
	"fmt"
	"slices"
	"sync"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/journal"
	"github.com/countersign/countersign/internal/core/rules"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
)

// trusts are the last few states of the ledger's journal, in memory. Each follows
// from its tip alone and never changes, so calls share them with no lock, and
// one whose commit was lost is merely never asked for.
type trusts struct {
	loading sync.Mutex // so that calls which need the same one load it once
	mu      sync.Mutex
	recent  []*rules.Trust // the newest last
}

func (all *trusts) add(t *rules.Trust) {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.recent = append(slices.Clone(all.recent[max(0, len(all.recent)-2):]), t.Reading(nil)) // it outlives the call
}

// last returns the newest that fits, or nil.
func (all *trusts) last(fits func(format.Tip) bool) *rules.Trust {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, t := range slices.Backward(all.recent) {
		if fits(t.Tip()) {
			return t
		}
	}
	return nil
}

// latest returns the newest, which may be behind the ledger or ahead of it.
func (all *trusts) latest() *rules.Trust {
	if t := all.last(func(format.Tip) bool { return true }); t != nil {
		return t
	}
	return rules.NewTrust()
}

// sync finds the trust of the journal that the call sees.
func (t *tx) sync() error {
	all, tip := &t.authority.trusts, t.Tx.Tip()
	same := func(other format.Tip) bool { return other == tip }
	if known := all.last(same); known != nil {
		t.Trust = known.Reading(t.listed)
		return nil
	}
	all.loading.Lock()
	defer all.loading.Unlock()
	if known := all.last(same); known != nil {
		t.Trust = known.Reading(t.listed)
		return nil
	}
	earlier := all.last(func(other format.Tip) bool { return other.Length < tip.Length })
	if earlier == nil || !t.catchUp(earlier) {
		if err := t.start(); err != nil {
			return err
		}
	}
	if pin := t.authority.config.Root; tip.Length > 0 && t.Find(pin) == nil {
		return attest.RootMismatch.Errorf("the ledger belongs to another root than %s", pin)
	}
	all.add(t.Trust)
	return nil
}

// catchUp reads the journal on from an earlier trust, and reports whether that
// was of the ledger's own history.
func (t *tx) catchUp(earlier *rules.Trust) bool {
	t.Trust = earlier.Clone().Reading(t.listed)
	return t.load() == nil && t.Trust.Tip() == t.Tx.Tip()
}

// start reads the journal on from the cache's snapshot, or else from its
// beginning, and leaves a newer snapshot for the next process.
func (t *tx) start() error {
	saved := t.resume()
	if saved == 0 {
		t.Trust = rules.NewTrust()
		if err := t.load(); err != nil {
			return err
		}
	}
	if cache := t.authority.config.Cache; cache != nil && journal.WorthSaving(saved, t.Tx.Tip().Length) {
		cache.Save(journal.Summarize(t.Index, t.Roster))
	}
	return nil
}

// resume returns the length of the snapshot from which it caught up, or 0 if it could not.
func (t *tx) resume() int64 {
	if t.authority.config.Cache == nil {
		return 0
	}
	snapshot := t.authority.config.Cache.Load()
	if snapshot == nil {
		return 0
	}
	earlier, err := rules.ResumeTrust(snapshot, t.stored)
	if err != nil || !t.catchUp(earlier) {
		return 0
	}
	return snapshot.Length()
}

// listed returns a statement that the journal lists, and so the ledger must hold.
func (t *tx) listed(id attest.ID) *attest.Envelope {
	e := t.stored(id)
	if e == nil {
		t.Corrupt(fmt.Errorf("the journal lists %s, which is missing", id.Short()))
	}
	return e
}

// learn takes in an entry that this call has added to the journal.
func (t *tx) learn(entry *format.Entry, e *attest.Envelope) error {
	if !t.ownsTrust {
		t.Trust, t.ownsTrust = t.Clone(), true
	}
	return t.Learn(entry, e)
}

func (t *tx) load() error {
	for _, entry := range t.entriesAfter(t.Trust.Tip().Length) {
		var e *attest.Envelope
		if entry.Op != format.OpRevoke && entry.Op != format.OpRetire {
			e = t.listed(entry.ID)
		}
		if err := t.Learn(entry.Entry, e); err != nil {
			return err
		}
	}
	return nil
}

// entriesAfter returns the journal's entries after the first n.
func (t *tx) entriesAfter(n int64) (entries []journal.Traced) {
	for _, line := range t.Journal(n) {
		entry, err := format.DecodeEntry(line)
		if err != nil {
			t.Corrupt(fmt.Errorf("its journal: %w", err))
		}
		entries = append(entries, journal.Traced{Entry: entry, Line: line})
	}
	return entries
}

// holders returns the current certificate of each key that has a role.
func (t *tx) holders(role format.Role) []*signed.Certificate { return t.HoldersAt(role, t.Now()) }

// stands checks that a statement and its signer's certificate hold now.
func (t *tx) stands(e *attest.Envelope, by *signed.Certificate) error {
	return t.Stands(e, by, t.point())
}
