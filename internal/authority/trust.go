package authority

import (
	"fmt"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/journal"
	"github.com/countersign/countersign/internal/core/rules"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
)

// trust is the ledger's journal, in memory.
type trust struct {
	*rules.Trust
	head     *signed.Statement[format.Head]
	migrated bool // the ledger's state is known to be that of this release
}

func newTrust() *trust { return &trust{Trust: rules.NewTrust()} }

// sync brings memory in step with the ledger, which other replicas write to,
// and in which a transaction of ours may have been rolled back.
func (t *tx) sync() error {
	t.trust = t.authority.trust
	if n := t.Rollbacks(); n != t.authority.rollbacks {
		// The head may vouch for leaves that were never committed.
		t.authority.rollbacks, t.head, t.migrated = n, nil, false
		t.authority.stored.Purge()
	}
	tip := t.Tip()
	if tip == t.Index.TipAt(journal.Now) {
		return nil
	}
	t.authority.trust = newTrust() // in case loading is cut short
	if t.load() != nil || tip != t.Index.TipAt(journal.Now) {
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
	for _, line := range t.Journal(t.Index.TipAt(journal.Now).Length) {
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
		if err := t.Learn(entry, e); err != nil {
			return err
		}
	}
	return nil
}

// holders returns the current certificate of each key that has a role.
func (t *tx) holders(role format.Role) []*signed.Certificate { return t.HoldersAt(role, t.Now()) }

// stands checks that a statement and its signer's certificate hold now.
func (t *tx) stands(e *attest.Envelope, by *signed.Certificate) error {
	return t.Stands(e, by, t.point())
}
