package attest

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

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

// Parse reads files as one set. Each holds JSON values, one a line or
// pretty-printed; lines that are not ours are ignored.
func Parse(files ...[]byte) (*Set, error) {
	s := new(Set)
	for _, data := range files {
		if err := s.parse(data); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func (s *Set) parse(data []byte) error {
	if len(data) > format.MaxPacket {
		return format.OverLimit("a packet or journal", format.MaxPacket, "bytes")
	}
	data = bytes.TrimPrefix(data, byteOrderMark)
	n := 0 // lines read
	for text := range bytes.Lines(data) {
		e := parseUsual(text)
		if e == nil {
			break
		}
		if err := s.merge(e); err != nil {
			return err
		}
		data, n = data[len(text):], n+1
	}
	objects, err := split(data)
	if err != nil {
		// As a whole it is not JSON, so each line stands or falls alone.
		objects = nil
		for text := range bytes.Lines(data) {
			if errors.Is(err, format.ErrLimit) {
				break
			}
			n++
			var found [][]byte
			// Files that were joined may have a mark on any line.
			if found, err = split(bytes.TrimPrefix(text, byteOrderMark)); err != nil {
				s.damaged = cmp.Or(s.damaged, n)
			}
			objects = append(objects, found...)
		}
		if errors.Is(err, format.ErrLimit) {
			return err
		}
	}
	for _, object := range objects {
		if err := s.parseLine(object); errors.Is(err, format.ErrLimit) {
			return err
		}
	}
	return nil
}

var byteOrderMark = []byte("\ufeff")

// split returns the objects in a sequence of JSON values, and those that are
// elements of an array in it.
func split(data []byte) (objects [][]byte, _ error) {
	var start int64
	err := format.Walk(data, func(d *jsontext.Decoder, t jsontext.Token) error {
		outer := 0
		if d.StackDepth() > 0 {
			if kind, _ := d.StackIndex(1); kind == '[' {
				outer = 1
			}
		}
		switch {
		case t.Kind() == '{' && d.StackDepth() == outer+1:
			start = d.InputOffset() - 1
		case t.Kind() == '}' && d.StackDepth() == outer:
			// One too short to name a type is not ours, and would cost more than its text.
			if object := data[start:d.InputOffset()]; len(object) > len(format.PayloadType) {
				objects = append(objects, object)
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return objects, nil
}

func (s *Set) parseLine(object []byte) error {
	if e := parseUsual(object); e != nil {
		return s.merge(e)
	}
	var l line
	if err := json.Unmarshal(object, &l); err != nil {
		return err
	}
	if l.PayloadType != format.PayloadType {
		lineType, _ := l.Type.(string)
		return format.LinesOf(s).Parse(lineType, object)
	}
	e, err := l.envelope()
	if err != nil {
		return err
	}
	return s.merge(e)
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
func (s *Set) Bytes() []byte {
	var b []byte
	for _, l := range s.encode() {
		b = append(append(b, l...), '\n')
	}
	return b
}

// MarshalJSON writes the set as an array of its lines.
func (s *Set) MarshalJSON() ([]byte, error) {
	return slices.Concat([]byte("["), bytes.Join(s.encode(), []byte(",")), []byte("]")), nil
}

// UnmarshalJSON reads what [Set.MarshalJSON] writes.
func (s *Set) UnmarshalJSON(data []byte) error { return s.parse(data) }

func (s *Set) encode() [][]byte {
	var encoded [][]byte
	for e := range s.All() {
		l, _ := e.MarshalJSON() // its strings came out of JSON or are constants
		encoded = append(encoded, l)
	}
	return append(encoded, format.LinesOf(s).Encode()...)
}
