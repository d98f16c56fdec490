// Package rules is the one rulebook of the log. [Step] says whether an entry
// may follow those before it, and what it changes.
//
// The authority calls Step inside the transaction that appends the entry, and
// an audit replays the log through it. [NotReplayed] lists what only the first
// of them can know.
package rules

import (
	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/chain"
	"github.com/countersign/countersign/internal/format"
)

// A Log is all that the entries so far have established.
type Log struct {
	Store
	*Trust
}

// A Store is the part of a [Log] that grows with every action.
type Store interface {
	State
	// Place returns where the log holds an id.
	Place(id attest.ID) (_ chain.Point, logged bool)
	// FirstSince returns the index after that of the last leaf from before a time.
	FirstSince(format.Time) int64
	// Filed returns the hash of the journal's tree.
	Filed() attest.ID
	// Proposed reports whether the authority was handed an action with its arguments.
	Proposed(action attest.ID) bool
	// SamePrivate reports whether two actions of a tool have the same private arguments.
	SamePrivate(t format.Tool, x, y attest.ID) bool
}

// NotReplayed is all that an authority checks and the log cannot show.
var NotReplayed = []string{
	"That the authority's clock was right.",
	"That each action was proposed, with the arguments that its fields come from: neither is in the log.",
	"That arguments which are not fields differed from those of a refused call, or equalled those of a standing decision's example.",
	"That doctrine gave the verdict which its key signed, and was obeyed where it signed none.",
	"That an issuer signed the token behind each job's certificate, with those claims: no token is in the log.",
	"That each refusal, result and advice on record happened as the authority noted it.",
	"That nothing was admitted while the ledger was frozen, and that each restore named the nonce of its freeze.",
}

// Step applies an entry, or returns why it is not allowed and changes nothing.
// If the entry belongs in the journal, the caller must pass [Entry.Journaled]
// to [Trust.Learn] before the next step.
func Step(l Log, e *Entry) error {
	if err := judge(l, e); err != nil {
		return err
	}
	if e.version() > 1 {
		Upgrade(l)
	}
	return nil
}

func judge(l Log, e *Entry) error {
	switch e.Leaf.Kind {
	case format.KindRoot:
		return publishRoot(l, e)
	case format.KindCertificate:
		return publishCertificate(l, e)
	case format.KindBinding:
		return publishBinding(l, e)
	case format.KindChange:
		return change(l, e)
	}
	if err := NotFrozen(l); err != nil {
		return err
	}
	switch e.Leaf.Kind {
	case format.KindDecision:
		return decide(l, e)
	case format.KindClaim:
		return spend(l, e)
	case format.KindManifest:
		return seal(l, e)
	case format.KindHistory:
		return list(l, e)
	case format.KindRecord:
		return record(l, e)
	case format.KindState:
		return commitToJournal(l, e)
	}
	return unknownKind(e.Leaf.Kind)
}

// Force is for an entry that [Step] refused and that is in the log all the
// same. An audit must judge later entries against what happened, so the action
// is spent, or the statement published. Nothing is ever freed in this way.
func Force(l Log, e *Entry) {
	switch {
	case e.Leaf.Kind == format.KindCertificate:
		noteProfile(l, e.Certificate.Certificate)
		spendToken(l, e.Certificate.Certificate)
	case e.Leaf.Kind == format.KindBinding:
		noteNames(l, e.Binding.Body)
	case e.Chain != nil && e.Chain.Manifest == nil:
		charge(l, e.Chain, e.Time)
	}
}

const versionKey = "version"

// Upgrade ends the leniency that entries of format version 1 are owed. The
// first entry of version 2 does so too, so that nobody can go back to it.
func Upgrade(s State) {
	if !Upgraded(s) {
		s.Set(versionKey, "2")
	}
}

// Upgraded reports whether [Upgrade] has been called on a state.
func Upgraded(s State) bool { return s.Get(versionKey) != "" }

// checkVersion refuses a statement whose rules version 2 has tightened.
func checkVersion(s State, e *Entry) error {
	if e.version() == 1 && Upgraded(s) {
		return attest.Forbidden.Errorf("%s %s is of format version 1, which this log has left behind: upgrade the program that signed it", e.Leaf.Kind, e.Leaf.ID.Short())
	}
	return nil
}
