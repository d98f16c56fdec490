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

	envelopes map[ID]*Envelope
	order     []ID
	damaged   int // the first line that was skipped for not being JSON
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
		if s.envelopes[e.id] != nil {
			continue
		}
		if s.envelopes == nil {
			s.envelopes = make(map[ID]*Envelope)
		}
		s.envelopes[e.id] = e
		s.order = append(s.order, e.id)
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
	s.Add(e)
	pooled, err := s.envelopes[e.id].with(e.signatures)
	if err == nil {
		s.envelopes[e.id] = pooled
	}
	return err
}

// Find returns the envelope with this id, or nil.
func (s *Set) Find(id ID) *Envelope { return s.envelopes[id] }

// Get returns the envelope with this id, or a [StatementMissing] error.
func (s *Set) Get(id ID) (*Envelope, error) {
	if e := s.envelopes[id]; e != nil {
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
		for _, id := range s.order {
			if !yield(s.envelopes[id]) {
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
