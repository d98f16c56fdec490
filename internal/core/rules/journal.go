package rules

import (
	"slices"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/journal"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/keys"
)

// This file judges the entries that also enter the journal.

// FrozenKey names the state that holds, in a ledger that has gone back in time,
// the nonce of the restore that may thaw it.
const FrozenKey = "frozen"

// NotFrozen checks that the ledger is not frozen.
func NotFrozen(s State) error {
	if s.Get(FrozenKey) != "" {
		return attest.LedgerFrozen.Errorf("the ledger has gone back in time, and resumes only when the root signs `countersign ledger resume`")
	}
	return nil
}

// journalize completes the journal's entry for e.
func journalize(l Log, e *Entry, entry format.Entry) error {
	tip := l.Index.TipAt(journal.Now)
	if tip.Length >= format.MaxJournal {
		return format.OverLimit("the journal", format.MaxJournal, "entries")
	}
	entry.ID, entry.Index, entry.Time = e.Leaf.ID, e.Index, e.Time
	entry.Previous, entry.Type = tip.Hash, format.KindEntry.Type()
	e.Journaled = &entry
	return nil
}

// StateLeaf returns the id of the leaf that commits the log to the journal at an index.
func StateLeaf(l Log, index int64) attest.ID { return format.StateID(index, l.Tip(), l.Filed()) }

func commitToJournal(l Log, e *Entry) error {
	if e.Leaf.ID != StateLeaf(l, e.Index) {
		return attest.JournalForked.Errorf("the log commits to another journal than the one that it holds, so its witnesses may have vouched for a packet that hides a revocation")
	}
	return nil
}

func publishRoot(l Log, e *Entry) error {
	id, all := e.Leaf.ID, l.RootSet()
	all.Add(e.Statement)
	roots, err := keys.OpenRoots(id, all)
	if err != nil {
		return err
	}
	root := format.PredicateOf(e.Statement).(*format.Root)
	if l.Roots != nil && root.Previous != l.Roots.Newest() || roots.Newest() != id {
		return attest.Conflict.Errorf("root %s does not follow the current one: draft the rotation again", id.Short())
	}
	for _, k := range root.Keys {
		if role := l.RoleOf(k.ID()); role != "" {
			return attest.KeyReused.Errorf("the key %s already has the role %s, and one key serves one role", k.ID().Short(), role)
		}
	}
	if err := l.Index.Extends(root.Journal, "the new root"); err != nil {
		return err
	}
	return journalize(l, e, format.Entry{Op: format.OpRoot})
}

// underNewestRoot checks that a root which has been replaced signs nothing more.
func underNewestRoot(l Log, e *attest.Envelope) error {
	if l.Roots == nil || format.HeaderOf(e).Root != l.Roots.Newest() {
		return attest.RootMismatch.Errorf("%s %s was drafted before the root was rotated: draft it again", format.KindOf(e), e.ID().Short())
	}
	return nil
}

func publishCertificate(l Log, e *Entry) error {
	if err := underNewestRoot(l, e.Statement); err != nil {
		return err
	}
	if err := keyUnused(l, e.Certificate.Certificate); err != nil {
		return err
	}
	// A key or a principal that was revoked stays so.
	if err := l.Index.Unrevoked(e.Statement, e.Index); err != nil {
		return err
	}
	if err := checkJob(l, e); err != nil {
		return err
	}
	if err := journalize(l, e, format.Entry{Op: format.OpCertificate}); err != nil {
		return err
	}
	noteProfile(l, e.Certificate.Certificate)
	spendToken(l, e.Certificate.Certificate)
	return nil
}

// keyUnused checks that a key has had no other role and no other name.
func keyUnused(l Log, c *format.Certificate) error {
	id := c.Key.ID()
	for _, e := range l.Roots.Versions() {
		if slices.ContainsFunc(format.PredicateOf(e).(*format.Root).Keys, func(k format.Key) bool { return k.ID() == id }) {
			return attest.KeyReused.Errorf("the key for %s is a key of the root, and one key serves one role", c.Principal)
		}
	}
	if role, name := l.RoleOf(id), l.NameOf(id); role != "" && (role != c.Role || name != c.Principal) {
		return attest.KeyReused.Errorf("the key for %s is already that of %s (%s): each needs a key of their own", c.Principal, name, role)
	}
	return nil
}

func publishBinding(l Log, e *Entry) error {
	b := e.Binding.Body
	if err := underNewestRoot(l, e.Statement); err != nil {
		return err
	}
	if b.Replaces != l.Last(b.Name) {
		return attest.Conflict.Errorf("binding %s has been published since this was drafted: publish the policy again", b.Name)
	}
	if err := journalize(l, e, format.Entry{Op: format.OpBinding, Target: b.Replaces}); err != nil {
		return err
	}
	noteNames(l, b)
	return nil
}

// MayChange checks that the signer of a change may make one of its kind.
func MayChange(l Log, e *Entry) error {
	c, by := e.Change.Body, e.Change.By
	if err := l.Stands(e.Statement, by, e.Point); err != nil {
		return err
	}
	switch {
	case by == nil:
		return underNewestRoot(l, e.Statement)
	case c.Op == format.OpRetire || c.Op == format.OpRestore || c.Op == format.OpRetake:
		return attest.Forbidden.Errorf("only the root can %s", c.Op)
	case c.Op == format.OpRevoke && by.Role != format.RoleRevocation:
		return ownRevocation(c, by, e.Certificate)
	}
	return nil
}

func change(l Log, e *Entry) error {
	if err := MayChange(l, e); err != nil {
		return err
	}
	c := e.Change.Body
	switch c.Op {
	case format.OpRevoke:
		return journalize(l, e, format.Entry{Op: c.Op, Target: c.Target, Reason: c.Reason, Cutoff: Cutoff(l, e.Index, c.Since, c.All)})
	case format.OpRetire:
		return journalize(l, e, format.Entry{Op: c.Op, Target: c.Target})
	case format.OpRestore:
		return restore(l, e)
	case format.OpRetake:
		retake(l, c.Lost)
		return nil
	}
	if err := NotFrozen(l); err != nil {
		return err
	}
	switch c.Op {
	case format.OpSuspend:
		return suspend(l, e)
	case format.OpResume:
		return resume(l, e)
	}
	if c.Op == format.OpRelease && ActionOf(l, c.Target).Lost != "" {
		return releaseLost(l, e)
	}
	if err := checkVersion(l, e); err != nil && c.Op == format.OpOpen {
		return err
	}
	if c.Op == format.OpRelease {
		return release(l, e)
	}
	i := slices.IndexFunc(l.InForce(), func(b *signed.Binding) bool { return b.ID() == c.Target })
	if i < 0 {
		return attest.BindingRetired.Errorf("the change to the work %q names a binding that is not in force: make it again", c.Work)
	}
	return changeWork(l, e.Change, l.InForce()[i].Body)
}

// ownRevocation checks that someone revokes only what is theirs, from now on.
// The author signed the target, if that is a statement.
func ownRevocation(c *format.Change, by, author *signed.Certificate) error {
	if c.Target != by.Key.ID() && (author == nil || author.Principal != by.Principal || author.Role != by.Role) {
		return attest.Forbidden.Errorf("%s may revoke only their own key, or what they signed", by.Principal)
	}
	// Or else an approver could disown an approval after its effect.
	if c.All || c.Since != 0 {
		return attest.Forbidden.Errorf("only the revocation authority or the root can revoke what is past")
	}
	return nil
}

// Cutoff returns the index from which a revocation that enters the log at
// another index voids what it names.
func Cutoff(s Store, index int64, since format.Time, all bool) int64 {
	switch {
	case all:
		return 0
	case since != 0:
		return min(s.FirstSince(since), index)
	}
	return index
}
