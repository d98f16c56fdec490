package authority

import (
	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/chain"
	"github.com/countersign/countersign/internal/export"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/rules"
	"github.com/countersign/countersign/internal/signed"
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

// point returns where the next leaf will go.
func (t *tx) point() chain.Point { return chain.Point{Index: t.Size(), Time: t.Now()} }

// entry checks the signatures of a statement and of all that it rests on, and
// returns what would make it the next leaf.
func (t *tx) entry(e *attest.Envelope, brought ...*attest.Envelope) (*rules.Entry, error) {
	return t.entryFrom(e, t.gather(e.ID(), append(brought, e)...))
}

func (t *tx) entryFrom(e *attest.Envelope, set *attest.Set) (*rules.Entry, error) {
	return rules.Open(t.Roots, t.Size(), format.Leaf{ID: e.ID(), Kind: format.KindOf(e), Time: t.Now()}, set)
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
	t.AppendEntry(t.Tip().Length+1, line)
	return t.Learn(e.Journaled, e.Statement)
}

// record logs an event if the rules allow it, unless the same one is already there.
func (t *tx) record(r format.Record) error {
	r.Type = format.KindRecord.Type()
	line, err := format.Marshal(r)
	if err != nil {
		return err
	}
	leaf := format.Leaf{ID: format.Sum(line), Kind: format.KindRecord, Time: t.Now()}
	if t.Logged(leaf.ID) {
		return nil
	}
	e, err := rules.Open(t.Roots, t.Size(), leaf, export.Gather(unlogged{archive{t}, line}, leaf))
	if err != nil {
		return err
	}
	if err := rules.Step(t.book(), e); err != nil {
		return err
	}
	t.Put(leaf.ID, line)
	t.Append(leaf.Kind, leaf.ID)
	return nil
}

// unlogged is the archive with a record that has yet to enter it.
type unlogged struct {
	archive
	line []byte
}

func (u unlogged) Record(attest.ID) []byte { return u.line }

// store keeps statements that have been verified.
func (t *tx) store(envelopes ...*attest.Envelope) {
	for _, e := range envelopes {
		data, _ := e.MarshalJSON() // its strings came out of JSON
		t.Put(e.ID(), data)
		t.authority.stored.Add(e.ID(), e)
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
	if attest.ExitCode(err) == 3 && reason == attest.ApprovalMissing {
		return nil
	}
	r := format.Record{Event: format.EventRefusal, Action: a.ID(), Actor: a.By.Principal, Reason: string(reason)}
	if format.IsName(a.Body.Tool) {
		r.Tool = a.Body.Tool
	}
	return t.record(r)
}
