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
	"github.com/countersign/countersign/internal/core/chain"
	"github.com/countersign/countersign/internal/core/journal"
	"github.com/countersign/countersign/internal/core/rules"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
)

// A Replay is what a log has established so far.
type Replay struct {
	rules.Log
	leaves  *leaves
	entries map[int64]*format.Entry // the whole journal, by index in the log

	actors map[string]*signed.Certificate // the latest of each principal
	names  map[attest.ID]string           // of what a change may target
}

// New begins at the first leaf. The entries are those of a journal that has
// been opened against a pin.
func New(state rules.State, entries map[int64]*format.Entry) *Replay {
	l := &leaves{State: state, logged: map[[32]byte]int64{}, tree: journal.NewTree()}
	return &Replay{
		Log: rules.Log{Store: l, Trust: rules.NewTrust()}, leaves: l, entries: entries,
		actors: map[string]*signed.Certificate{}, names: map[attest.ID]string{},
	}
}

// leaves is the [rules.Store] of a replay.
type leaves struct {
	rules.State
	logged map[[32]byte]int64 // each leaf's index, by its id
	times  []format.Time      // by index

	tree    journal.Tree
	filed   int64
	unfiled []journal.Traced // they are filed together, when the hash is wanted
}

func (l *leaves) Filed() attest.ID {
	l.tree.Add(l.filed, l.unfiled...)
	l.filed, l.unfiled = l.filed+int64(len(l.unfiled)), nil
	return l.tree.Hash()
}

func (l *leaves) Place(id attest.ID) (chain.Point, bool) {
	index, logged := l.logged[digest(id)]
	if !logged {
		return chain.Point{}, false
	}
	return chain.Point{Index: index, Time: l.times[index]}, true
}

func (l *leaves) FirstSince(since format.Time) int64 {
	first := len(l.times)
	for first > 0 && l.times[first-1] >= since {
		first--
	}
	return int64(first)
}

// Proposed is one of [rules.NotReplayed].
func (*leaves) Proposed(attest.ID) bool { return true }

// SamePrivate is another.
func (*leaves) SamePrivate(format.Tool, attest.ID, attest.ID) bool { return false }

func digest(id attest.ID) (d [32]byte) {
	var digits [idDigits]byte // on the stack
	copy(digits[:], id.Hex())
	_, _ = hex.Decode(d[:], digits[:]) // ids are checked as they are read
	return d
}

// Append takes in the next leaf, whether or not what it names is at hand.
func (r *Replay) Append(leaf format.Leaf) error {
	l := r.leaves
	index, id := int64(len(l.times)), digest(leaf.ID)
	l.times = append(l.times, leaf.Time)
	if first, again := l.logged[id]; again {
		return attest.LogMismatch.Errorf("%s %s is in the log twice, first as entry %d", leaf.Kind, leaf.ID.Short(), first)
	}
	l.logged[id] = index
	if r.restores(index) {
		return nil // only its statement says whether it may set the clock
	}
	return l.inOrder(index)
}

func (r *Replay) restores(index int64) bool {
	return r.entries[index] != nil && r.entries[index].Op == format.OpRestore
}

func (l *leaves) inOrder(index int64) error {
	if index > 0 && l.times[index] < l.times[index-1] {
		return attest.LogMismatch.Errorf("the log's time runs backwards, from %s to %s", l.times[index-1], l.times[index])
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
	err = s.Err
	if err == nil {
		err = rules.Step(r.Log, s.Entry)
		if err != nil {
			rules.Force(r.Log, s.Entry)
		}
		if err == nil || s.Spends() != nil {
			s.follow(r.Log)
		}
	}
	entry := r.entries[s.Index]
	switch {
	case err != nil:
	case r.restores(s.Index) && !s.SetsClock() && r.leaves.inOrder(s.Index) != nil:
		err = r.leaves.inOrder(s.Index)
	case entry == nil && s.Journaled != nil:
		err = attest.JournalForked.Errorf("the log holds %s %s, and the journal leaves it out", s.Leaf.Kind, s.Leaf.ID.Short())
	case entry != nil && (s.Journaled == nil || *entry != *s.Journaled):
		err = attest.JournalForked.Errorf("the journal's entry differs from %s %s, which it stands for", s.Leaf.Kind, s.Leaf.ID.Short())
	}
	if entry == nil {
		return err
	}
	// Right or wrong, the entry takes effect, as it does for whoever verifies a packet.
	if err := r.learn(s, entry); err != nil {
		return err
	}
	return err
}

func (r *Replay) learn(s *Step, entry *format.Entry) error {
	line, err := format.Marshal(entry)
	if err != nil {
		return err
	}
	r.leaves.unfiled = append(r.leaves.unfiled, journal.Traced{Entry: entry, Line: line})
	if s.Err != nil {
		return r.Learn(entry, nil)
	}
	switch s.Leaf.Kind {
	case format.KindBinding:
		r.names[s.Leaf.ID] = "binding " + s.Binding.Body.Name
	case format.KindCertificate:
		for _, id := range journal.Targets(s.Statement) {
			r.names[id] = cmp.Or(r.names[id], "the key of "+s.Certificate.Principal) // a job's rule has its own name
		}
		if s.Certificate.Role == format.RoleActor {
			r.actors[s.Certificate.Principal] = s.Certificate
		}
	}
	return r.Learn(entry, s.Statement)
}

// Journaled reports whether a leaf must have an entry of the journal, as far
// as its kind can tell.
func Journaled(kind format.Kind) bool {
	return kind == format.KindRoot || kind == format.KindCertificate || kind == format.KindBinding
}

// Actors returns the latest certificate of each actor whose key stands.
func (r *Replay) Actors() (all []*signed.Certificate) {
	for _, c := range r.actors {
		if r.Index.Stands(c.Envelope(), journal.Now) == nil {
			all = append(all, c)
		}
	}
	return all
}

// Time returns that of a leaf which has been appended.
func (r *Replay) Time(index int64) format.Time { return r.leaves.times[index] }

// Name returns whose key or which binding an id stands for, or "".
func (r *Replay) Name(target attest.ID) string { return r.names[target] }
