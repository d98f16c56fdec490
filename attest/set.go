package attest

import (
	"bytes"
	"cmp"
	"fmt"
	"iter"
	"slices"

	"github.com/countersign/countersign/internal/format"
)

type lines = format.Lines //nolint:unused // embedded in Set

// A Set is the lines of a packet or a journal: envelopes, and the unsigned
// journal entries and proofs that a head vouches for. Their order carries no
// meaning, and nothing in a Set has been verified. The zero Set is empty.
type Set struct {
	lines //nolint:unused // reached through format.LinesOf

	envelopes []*Envelope
	places    map[ID]int // nil while there are so few that a search is quicker
	damaged   int        // the first line that was skipped for not being JSON
}

// fewEnvelopes is more than one action's packet usually holds.
const fewEnvelopes = 24

// place returns where the envelope with this id is, or -1.
func (s *Set) place(id ID) int {
	if s.places == nil {
		return slices.IndexFunc(s.envelopes, func(e *Envelope) bool { return e.id == id })
	}
	if i, found := s.places[id]; found {
		return i
	}
	return -1
}

// push adds an envelope whose id is new.
func (s *Set) push(e *Envelope) {
	if s.envelopes == nil {
		s.envelopes = make([]*Envelope, 0, fewEnvelopes)
	}
	s.envelopes = append(s.envelopes, e)
	if len(s.envelopes) <= fewEnvelopes {
		return
	}
	if s.places == nil {
		s.places = make(map[ID]int)
	}
	for i := len(s.places); i < len(s.envelopes); i++ {
		s.places[s.envelopes[i].id] = i
	}
}

// NewSet returns a set of these envelopes. Of two with one id it keeps the first.
func NewSet(envelopes ...*Envelope) *Set {
	s := new(Set)
	s.Add(envelopes...)
	return s
}

// Add adds the envelopes whose ids are new to s.
func (s *Set) Add(envelopes ...*Envelope) {
	for _, e := range envelopes {
		if s.place(e.id) < 0 {
			s.push(e)
		}
	}
}

// Merge adds every line of the others to s. Copies of one statement pool their
// signatures, so that a damaged copy cannot hide a good one.
func (s *Set) Merge(others ...*Set) error {
	for _, other := range others {
		for e := range other.All() {
			if err := s.merge(e); err != nil {
				return err
			}
		}
		format.LinesOf(s).Merge(format.LinesOf(other))
		s.damaged = cmp.Or(s.damaged, other.damaged)
	}
	return nil
}

func (s *Set) merge(e *Envelope) error {
	i := s.place(e.id)
	if i < 0 {
		s.push(e)
		return nil
	}
	pooled, err := s.envelopes[i].with(e.signatures)
	if err == nil {
		s.envelopes[i] = pooled
	}
	return err
}

// Find returns the envelope with this id, or nil.
func (s *Set) Find(id ID) *Envelope {
	if i := s.place(id); i >= 0 {
		return s.envelopes[i]
	}
	return nil
}

// Get returns the envelope with this id, or a [StatementMissing] error.
func (s *Set) Get(id ID) (*Envelope, error) {
	if e := s.Find(id); e != nil {
		return e, nil
	}
	why := "missing or was altered"
	if s.damaged > 0 {
		why = fmt.Sprintf("missing, and line %d is not JSON: the file may be cut short or damaged", s.damaged)
	}
	return nil, StatementMissing.Errorf("statement %s is %s", id.Short(), why)
}

// All yields the envelopes in the order in which they were added.
func (s *Set) All() iter.Seq[*Envelope] {
	return func(yield func(*Envelope) bool) {
		for i := range len(s.envelopes) {
			if !yield(s.envelopes[i]) {
				return
			}
		}
	}
}

// Bytes returns the set as an .intoto.jsonl file.
func (s *Set) Bytes() []byte { return s.appendLines(nil, '\n') }

// MarshalJSON writes the set as an array of its lines.
func (s *Set) MarshalJSON() ([]byte, error) {
	b := s.appendLines([]byte("["), ',')
	return append(bytes.TrimSuffix(b, []byte(",")), ']'), nil
}

// UnmarshalJSON reads what [Set.MarshalJSON] writes.
func (s *Set) UnmarshalJSON(data []byte) error { return s.parse(data) }

// appendLines writes each line, and end after it.
func (s *Set) appendLines(b []byte, end byte) []byte {
	unsigned, size := format.LinesOf(s).Encode(), 0
	for e := range s.All() {
		size += e.usualSize()
	}
	for _, l := range unsigned {
		size += len(l) + 1
	}
	b = slices.Grow(b, size)
	for e := range s.All() {
		b = append(e.appendJSON(b), end)
	}
	for _, l := range unsigned {
		b = append(append(b, l...), end)
	}
	return b
}
