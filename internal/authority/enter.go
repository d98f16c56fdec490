package authority

import (
	"bytes"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/chain"
	"github.com/countersign/countersign/internal/core/export"
	"github.com/countersign/countersign/internal/core/gate"
	"github.com/countersign/countersign/internal/core/journal"
	"github.com/countersign/countersign/internal/core/rules"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
)

// This file is the only way into the log, and it leads through [rules.Step].

// book returns the ledger as the rules see it.
func (t *tx) book() rules.Log { return rules.Log{Store: t, Trust: t.Trust} }

// Place implements [rules.Store].
func (t *tx) Place(id attest.ID) (chain.Point, bool) {
	index, time, logged := t.Locate(id)
	return chain.Point{Index: index, Time: time}, logged
}

// Proposed implements [rules.Store].
func (t *tx) Proposed(action attest.ID) bool { return t.Action(action) != nil }

// SamePrivate implements [rules.Store]. Arguments that are no longer kept count as the same.
func (t *tx) SamePrivate(tool format.Tool, x, y attest.ID) bool {
	first, second := t.Arguments(x).Data, t.Arguments(y).Data
	return first == nil || second == nil || bytes.Equal(gate.Private(tool, first), gate.Private(tool, second))
}

// point returns where the next leaf will go.
func (t *tx) point() chain.Point { return chain.Point{Index: t.Size(), Time: t.Now()} }

// entry checks the signatures of a statement and of all that it rests on, and
// returns what would make it the next leaf. Only it and those that are brought
// may be new to the ledger.
func (t *tx) entry(e *attest.Envelope, brought ...*attest.Envelope) (*rules.Entry, error) {
	return t.openLeaf(format.KindOf(e), e.ID(), unlogged{archive: archive{t}, statements: attest.NewSet(append(brought, e)...)})
}

func (t *tx) openLeaf(kind format.Kind, id attest.ID, from unlogged) (*rules.Entry, error) {
	leaf := format.Leaf{ID: id, Kind: kind, Time: t.Now()}
	return rules.Open(t.Roots, t.Size(), leaf, export.Gather(from, leaf))
}

// enter logs a statement if the rules allow it. If they do not, it changes nothing.
func (t *tx) enter(e *rules.Entry) error {
	if err := rules.Step(t.book(), e); err != nil {
		return err
	}
	t.store(e.Statement)
	t.Append(e.Leaf.Kind, e.Leaf.ID)
	if e.Journaled == nil {
		return nil
	}
	line, err := format.Marshal(e.Journaled)
	if err != nil {
		return err
	}
	t.tree().Add(t.Trust.Tip().Length, journal.Traced{Entry: e.Journaled, Line: line})
	t.AppendEntry(t.Trust.Tip().Length+1, line)
	return t.learn(e.Journaled, e.Statement)
}

// record logs an event if the rules allow it, unless the same one is already there.
func (t *tx) record(r format.Record) error {
	r.Type = format.KindRecord.Type()
	line, err := format.Marshal(r)
	if err != nil {
		return err
	}
	id := format.Sum(line)
	if t.Logged(id) {
		return nil
	}
	e, err := t.openLeaf(format.KindRecord, id, unlogged{archive{t}, new(attest.Set), line})
	if err != nil {
		return err
	}
	if err := rules.Step(t.book(), e); err != nil {
		return err
	}
	t.Put(id, line)
	t.Append(format.KindRecord, id)
	return nil
}

// commitToJournal ends the log in a state leaf, unless it does so already. That
// has the time of the leaf before it, so a wrong clock leaves no trace through it.
func (t *tx) commitToJournal() error {
	if t.Logged(rules.StateLeaf(t.book(), t.Size()-1)) {
		return nil
	}
	defer t.SetClock(t.Now())
	t.SetClock(t.LastTime())
	e := &rules.Entry{Point: t.point(), Leaf: format.Leaf{ID: rules.StateLeaf(t.book(), t.Size()), Kind: format.KindState, Time: t.Now()}}
	if err := rules.Step(t.book(), e); err != nil {
		return err
	}
	t.Append(e.Leaf.Kind, e.Leaf.ID)
	return nil
}

// unlogged is the archive with what has yet to enter it.
type unlogged struct {
	archive
	statements *attest.Set
	record     []byte
}

func (u unlogged) Find(id attest.ID) *attest.Envelope {
	if e := u.statements.Find(id); e != nil {
		return e
	}
	return u.archive.Find(id)
}

func (u unlogged) Record(attest.ID) []byte { return u.record }

func (u unlogged) Receipt(attest.ID) attest.ID {
	id, _ := signed.Only(u.statements, format.KindReceipt) // without one, the manifest does not open
	return id
}

// store keeps statements that have been verified.
func (t *tx) store(envelopes ...*attest.Envelope) {
	for _, e := range envelopes {
		data, _ := e.MarshalJSON() // its strings came out of JSON
		t.Put(e.ID(), data)
		t.authority.held.Add(e.ID(), e)
	}
}

// refuse logs why an action was turned away, and has the call end in err once
// that is committed. An ordinary wait for approvers is no refusal.
func (t *tx) refuse(a *signed.Action, err error) error {
	reason := attest.ReasonOf(err)
	if reason == attest.Unavailable {
		return err
	}
	t.refusal = err
	if attest.KindOf(err) == attest.Waiting && reason == attest.ApprovalMissing {
		return nil
	}
	r := format.Record{Event: format.EventRefusal, Action: a.ID(), Actor: a.By.Principal, Reason: string(reason)}
	if format.IsName(a.Body.Tool) {
		r.Tool = a.Body.Tool
	}
	return t.record(r)
}
