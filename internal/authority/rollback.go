package authority

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/authority/ledger"
	"github.com/countersign/countersign/internal/core/journal"
	"github.com/countersign/countersign/internal/core/rules"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/keys"
)

// This file is how an authority finds that its ledger has gone back in time.

// Freeze stops a ledger until the root signs a restore. It drops the memos, or
// a backup would bring back sessions that have ended and invitations that were used.
func Freeze(tx *ledger.Tx) {
	if rules.NotFrozen(tx) == nil {
		tx.Set(rules.FrozenKey, format.Nonce())
		tx.DropMemos()
	}
}

var errWentBack = attest.LedgerRolledBack.Errorf("the ledger has lost entries that it once had, and is frozen until the root signs `countersign ledger resume`")

// A milestone is a state of the ledger that was committed.
type milestone struct {
	mark     ledger.Mark
	restores []attest.ID
}

// excused reports whether the root has signed a restore since m.
func (m milestone) excused(restores []attest.ID) bool {
	return len(restores) > 0 && !slices.Contains(m.restores, restores[len(restores)-1])
}

// A memory is the newest milestone that this process knows of. It outlives a
// failover of the database.
type memory struct {
	mu     sync.Mutex
	newest milestone
}

func (m *memory) load() milestone {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.newest
}

func (m *memory) note(next milestone) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.newest.excused(next.restores) || slices.Equal(next.restores, m.newest.restores) && next.mark.Size > m.newest.mark.Size {
		m.newest = next
	}
}

// wentBack reports whether the ledger has lost a milestone, and has yet to be frozen for that.
func (t *tx) wentBack(m milestone) bool {
	return rules.NotFrozen(t) == nil && !m.excused(t.Restores) && !t.Holds(m.mark)
}

// What froze the ledger is kept, so that the root can take back what it shows.
const (
	mostShown = 256
	shownLife = 10 * 365 * 24 * time.Hour
)

func (t *tx) shownFolder() string { return "shown-" + t.Get(rules.FrozenKey) }

// keepShown keeps the fullest copy of each proof, since anyone can show one with its entries left out.
func (t *tx) keepShown(id attest.ID, proof *attest.Set) {
	name, kept := t.shownFolder()+"/"+id.Hex(), new(attest.Set)
	if !t.Memo(name, kept) && len(t.MemoNames(t.shownFolder())) >= mostShown {
		return
	}
	if len(proof.Bytes()) > len(kept.Bytes()) {
		t.PutMemo(name, proof, t.Now().Add(shownLife))
	}
}

// shown returns the evidence of loss that the ledger has met since it froze.
func (t *tx) shown() (all []*attest.Set) {
	if rules.NotFrozen(t) == nil {
		return nil
	}
	for _, name := range t.MemoNames(t.shownFolder()) {
		if set := new(attest.Set); t.Memo(name, set) {
			all = append(all, set)
		}
	}
	return all
}

// vouchers returns the statements in a set that say what the log held.
func vouchers(set *attest.Set) []*attest.Envelope {
	if set == nil {
		return nil
	}
	return append(signed.OfKind(set, format.KindHead), signed.OfKind(set, format.KindClaim)...)
}

// show confronts the ledger with what a caller has seen.
func (s Session) show(ctx context.Context, seen *attest.Set) error {
	return s.evenIfFrozen().do(ctx, func(t *tx) error {
		t.confront(seen)
		return nil
	})
}

// confront freezes the ledger if a set holds a genuine head or claim that the
// log does not extend, and has the call end in a refusal once that is committed.
// Whatever else the set holds changes nothing.
func (t *tx) confront(set *attest.Set) {
	for _, e := range vouchers(set) {
		proof := t.proofOfLoss(e, set)
		if proof == nil {
			continue
		}
		Freeze(t.Tx)
		t.keepShown(e.ID(), proof)
		t.refusal = errWentBack
	}
}

// proofOfLoss returns a head or a claim with what it rests on, if it shows that
// the ledger has gone back, and otherwise nil.
func (t *tx) proofOfLoss(e *attest.Envelope, set *attest.Set) *attest.Set {
	if t.Roots == nil || format.Check(e) != nil {
		return nil
	}
	var tip format.Tip
	var at format.Time
	switch p := format.PredicateOf(e).(type) {
	case *format.Head:
		if p.Checkpoint.Origin != t.Root.Origin || t.extends(p.Checkpoint) {
			return nil
		}
		tip, at = p.Journal, p.Time
	case *format.Claim:
		if t.Logged(e.ID()) {
			return nil
		}
		tip, at = p.Journal, p.Time
	}
	proof := t.authentic(e, at, set)
	if proof == nil {
		return nil
	}
	entries := journal.Trace(format.LinesOf(set), tip, 0)
	if t.forgiven(tip, at, entries) {
		return nil
	}
	for _, entry := range entries {
		format.LinesOf(proof).Add(entry.Line)
	}
	return proof
}

func (t *tx) extends(seen format.Checkpoint) bool {
	return seen.Size == 0 || seen.Size <= t.Size() && t.TreeHash(seen.Size) == seen.Hash
}

// authentic returns e with its certificate and the roots, if a key of this
// authority signed it. The ledger may have lost that certificate, and its root.
// A key that the ledger knows to be revoked, expired or replaced may be a thief's.
func (t *tx) authentic(e *attest.Envelope, at format.Time, set *attest.Set) *attest.Set {
	known := t.RootSet()
	for _, root := range signed.OfKind(set, format.KindRoot) {
		if t.Find(root.ID()) == nil {
			known.Add(root)
		}
	}
	roots, err := keys.OpenRoots(t.authority.config.Root, known)
	if err != nil {
		roots = t.Roots
	}
	signer := format.HeaderOf(e).Signer
	certificate := cmp.Or(t.Find(signer), set.Find(signer))
	if certificate == nil {
		return nil
	}
	proof := attest.NewSet(roots.Versions()...)
	proof.Add(certificate, e)
	if _, err := roots.Signer(proof, e); err != nil {
		return nil
	}
	by, err := signed.OpenCertificate(roots, proof, signer)
	if err != nil || by.ValidAt(at) != nil || by.NotAfter <= t.LastTime() || t.Index.Unrevoked(certificate, journal.Now) != nil {
		return nil
	}
	replaced := by.Root != t.Roots.Newest() && t.Find(by.Root) != nil
	if replaced && (by.Role == format.RoleRevocation || t.Find(signer) == nil) {
		return nil
	}
	return proof
}

// forgiven reports whether a statement is of the history that the root gave up
// with its last restore. One that is from after that is not, whether its
// journal shows so or only its date.
func (t *tx) forgiven(tip format.Tip, at format.Time, entries []journal.Traced) bool {
	if len(t.Restores) == 0 {
		return false
	}
	epoch := t.Index.Epoch(journal.Now)
	restored, _ := t.Place(epoch)
	if t.Index.Extends(tip, "") == nil && tip.Length > t.Index.TipAt(restored.Index).Length {
		return false
	}
	if slices.ContainsFunc(entries, func(e journal.Traced) bool { return e.ID == epoch }) {
		return false
	}
	return at <= restored.Time || at > t.Now().Add(format.Skew)
}
