// Package replay puts a log through the rules that the authority had to apply
// when it wrote each leaf, knowing only what the log held before that leaf.
//
// Call [Open] on leaves in any order, and then [Replay.Append] and
// [Replay.Apply] on each in the order of the log.
package replay

import (
	"cmp"
	"encoding/hex"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/journal"
	"github.com/countersign/countersign/internal/rules"
	"github.com/countersign/countersign/internal/signed"
)

// A Replay is what a log has established so far.
type Replay struct {
	state   rules.State
	entries map[int64]*format.Entry // the whole journal, by index in the log

	logged map[[32]byte]int64 // each leaf's index, by its id
	times  []format.Time      // by index

	journal  journal.Index // as it was
	bindings map[string]*signed.Binding
	inForce  []*signed.Binding
	actors   map[string]*signed.Certificate // the latest of each principal
	names    map[attest.ID]string           // of what a change may target
}

// New begins at the first leaf. The entries are those of a journal that has
// been opened against a pin.
func New(state rules.State, entries map[int64]*format.Entry) *Replay {
	return &Replay{
		state: state, entries: entries, logged: map[[32]byte]int64{},
		bindings: map[string]*signed.Binding{}, actors: map[string]*signed.Certificate{}, names: map[attest.ID]string{},
	}
}

func digest(id attest.ID) (d [32]byte) {
	_, _ = hex.Decode(d[:], []byte(id.Hex())) // ids are checked as they are read
	return d
}

// Append takes in the next leaf, whether or not what it names is at hand.
func (r *Replay) Append(leaf format.Leaf) error {
	index, id := int64(len(r.times)), digest(leaf.ID)
	r.times = append(r.times, leaf.Time)
	if first, again := r.logged[id]; again {
		return attest.LogMismatch.Errorf("%s %s is in the log twice, first as entry %d", leaf.Kind, leaf.ID.Short(), first)
	}
	r.logged[id] = index
	if index > 0 && leaf.Time < r.times[index-1] {
		return attest.LogMismatch.Errorf("the log's time runs backwards, from %s to %s", r.times[index-1], leaf.Time)
	}
	return nil
}

// Apply judges the leaf that was appended last, and returns the first rule
// that it broke. An action that broke one has still been spent.
func (r *Replay) Apply(s *Step) (err error) {
	defer func() {
		switch p := recover().(type) {
		case nil:
		case rules.Corrupt:
			err = attest.StatementMalformed.Errorf("the export's opening state is damaged: %v", p)
		default:
			panic(p)
		}
	}()
	if entry := r.entries[s.Index]; entry != nil {
		return r.journalize(s, entry)
	}
	if s.Err != nil {
		return s.Err
	}
	switch s.Leaf.Kind {
	case format.KindDecision:
		return r.decide(s)
	case format.KindClaim:
		return r.claim(s)
	case format.KindManifest:
		return r.seal(s)
	case format.KindRecord:
		return r.record(s)
	case format.KindHistory:
		return r.list(s)
	case format.KindChange:
		return r.changeWork(s)
	}
	return unjournaled(s)
}

// InForce returns the bindings that stand, by name. The caller must not change it.
func (r *Replay) InForce() []*signed.Binding { return r.inForce }

// Actors returns the latest certificate of each actor whose key stands.
func (r *Replay) Actors() (all []*signed.Certificate) {
	for _, c := range r.actors {
		if r.journal.Stands(c.Envelope(), journal.Now) == nil {
			all = append(all, c)
		}
	}
	return all
}

// Name returns whose key or which binding an id stands for, or "".
func (r *Replay) Name(target attest.ID) string { return r.names[target] }

// stands checks that a statement and its signer's certificate held at a step.
func (r *Replay) stands(s *Step, e *attest.Envelope, by *signed.Certificate) error {
	if by == nil {
		return r.journal.Stands(e, s.Index)
	}
	return cmp.Or(r.journal.Stands(by.Envelope(), s.Index), by.ValidAt(s.Time), r.journal.Stands(e, s.Index))
}
