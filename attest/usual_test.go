package attest

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/countersign/countersign/internal/format"
)

// usualFiles returns a set with every sort of line, in both of its spellings.
func usualFiles() [][]byte {
	id := format.Sum(nil)
	one, two := New([]byte("one")), New([]byte("two"))
	one.signatures = []signature{{string(id), []byte("a")}}
	two.signatures = []signature{{string(id), []byte("a")}, {string(id), []byte("b")}}
	s := NewSet(one, two)
	entry, _ := format.Marshal(format.Entry{ID: id, Index: 1, Op: format.OpRoot, Time: 1, Type: format.KindEntry.Type()})
	record, _ := format.Marshal(format.Record{Event: format.EventRefusal, Type: format.KindRecord.Type()})
	lines := format.LinesOf(s)
	lines.Add(entry)
	lines.Add(record)
	lines.Proofs = []format.Proof{{Hashes: []tlog.Hash{{1}}, Size: 2, Type: format.KindProof.Type()}}
	array, _ := s.MarshalJSON()
	return [][]byte{s.Bytes(), array}
}

// readsAlike fails if the quick reader accepts data and the general one reads it otherwise.
func readsAlike(t *testing.T, data []byte) {
	t.Helper()
	usual := usualSet(data)
	if usual == nil {
		return
	}
	// A space after each opening brace keeps the general reader from every short cut.
	general := new(Set)
	err := general.parseAny(bytes.ReplaceAll(data, []byte(`{"payload":`), []byte(`{ "payload":`)))
	if err != nil || general.damaged != 0 || !bytes.Equal(usual.Bytes(), general.Bytes()) {
		t.Fatalf("%s\nis read as\n%s\nand as\n%s\n%v", data, usual.Bytes(), general.Bytes(), err)
	}
}

func TestUsualInputIsReadAsAnyOther(t *testing.T) {
	for _, data := range usualFiles() {
		if usualSet(data) == nil {
			t.Fatalf("what we write is not usual: %s", data)
		}
		for i := range data {
			readsAlike(t, data[:i+1])
			readsAlike(t, slices.Concat(data[:i], data[i+1:]))
			for _, c := range []byte("\n\\\",2Q") {
				readsAlike(t, slices.Concat(data[:i], []byte{c}, data[i:]))
				readsAlike(t, slices.Concat(data[:i], []byte{c}, data[i+1:]))
			}
		}
	}
}

func TestASetOfAnySizeFindsItsEnvelopes(t *testing.T) {
	s := new(Set)
	var added []*Envelope
	for i := range 2 * fewEnvelopes {
		e := New(fmt.Append(nil, i))
		if s.Find(e.ID()) != nil {
			t.Fatalf("found envelope %d before it was added", i)
		}
		added = append(added, e)
		s.Add(e, New([]byte("0")))
		if !slices.Equal(slices.Collect(s.All()), added) || slices.ContainsFunc(added, func(e *Envelope) bool { return s.Find(e.ID()) != e }) {
			t.Fatalf("a set of %d has lost or repeated one", i+1)
		}
	}
}
