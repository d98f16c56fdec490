package authority

import (
	"fmt"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/directory"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/journal"
	"github.com/countersign/countersign/internal/signed"
	"github.com/countersign/countersign/keys"
)

// trust is the ledger's journal, in memory.
type trust struct {
	*directory.Roster
	index *journal.Index
	roots *keys.Roots  // nil until the first is published
	root  *format.Root // the newest
	head  *signed.Statement[format.Head]
}

func newTrust() *trust { return &trust{Roster: directory.NewRoster(), index: new(journal.Index)} }

// sync brings memory in step with the ledger, which other replicas write to,
// and in which a transaction of ours may have been rolled back.
func (t *tx) sync() error {
	t.trust = t.authority.trust
	if n := t.Rollbacks(); n != t.authority.rollbacks {
		// The head may vouch for leaves that were never committed.
		t.authority.rollbacks, t.head = n, nil
		t.authority.stored.Purge()
	}
	tip := t.Tip()
	if tip == t.index.TipAt(journal.Now) {
		return nil
	}
	t.authority.trust = newTrust() // in case loading is cut short
	if t.load() != nil || tip != t.index.TipAt(journal.Now) {
		t.trust = newTrust()
		if err := t.load(); err != nil {
			return err
		}
	}
	if pin := t.authority.config.Root; tip.Length > 0 && t.Find(pin) == nil {
		return attest.RootMismatch.Errorf("the ledger belongs to another root than %s", pin)
	}
	t.authority.trust = t.trust
	return nil
}

func (t *tx) load() error {
	for _, line := range t.Journal(t.index.TipAt(journal.Now).Length) {
		entry, err := format.DecodeEntry(line)
		if err != nil {
			return fmt.Errorf("the ledger's journal: %w", err)
		}
		var e *attest.Envelope
		if entry.Op != format.OpRevoke && entry.Op != format.OpRetire {
			if e = t.find(entry.ID); e == nil {
				t.Corrupt(fmt.Errorf("the journal lists %s, which is missing", entry.ID.Short()))
			}
		}
		if err := t.learn(line, entry, e); err != nil {
			return err
		}
	}
	return nil
}

// learn takes in an entry, and what it publishes if that is not nil.
func (t *tx) learn(line []byte, entry *format.Entry, e *attest.Envelope) (err error) {
	if e != nil {
		t.Add(e)
	}
	if entry.Op == format.OpRoot {
		if t.roots, err = keys.OpenRoots(e.ID(), t.RootSet()); err != nil {
			return err
		}
		t.root = format.PredicateOf(e).(*format.Root)
	}
	return t.index.Append(format.Sum(line), entry)
}

// journalize logs a statement and gives it an entry of the journal.
func (t *tx) journalize(e *attest.Envelope, entry format.Entry) error {
	tip := t.index.TipAt(journal.Now)
	if tip.Length >= format.MaxJournal {
		return format.OverLimit("the journal", format.MaxJournal, "entries")
	}
	entry.ID, entry.Previous, entry.Time, entry.Type = e.ID(), tip.Hash, t.Now(), format.KindEntry.Type()
	entry.Index = t.log(e)
	line, err := format.Marshal(entry)
	if err != nil {
		return err
	}
	t.AppendEntry(tip.Length+1, line)
	return t.learn(line, &entry, e)
}

// inForce returns the bindings that stand.
func (t *tx) inForce() []*signed.Binding { return t.Bindings(t.roots, t.index) }

// holders returns the current certificate of each key that has a role.
func (t *tx) holders(role format.Role) []*signed.Certificate {
	return t.Holders(t.roots, t.index, role, t.Now())
}
