package journal

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"sort"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
)

// This file holds the lists that grow with each renewal. They are rows of bytes,
// so that those of a [Snapshot] need no decoding.

// A digest is an id's bytes.
type digest [sha256.Size]byte

// digestOf returns zeros for what is not an id.
func digestOf(id attest.ID) (d digest) {
	if text := id.Hex(); len(text) == hex.EncodedLen(len(d)) {
		if _, err := hex.Decode(d[:], []byte(text)); err != nil {
			return digest{}
		}
	}
	return d
}

func appendNumber(b []byte, n int64) []byte {
	return binary.BigEndian.AppendUint64(b, uint64(n)) //nolint:gosec // number undoes it
}

func number(b []byte) int64 {
	return int64(binary.BigEndian.Uint64(b)) //nolint:gosec // it undoes appendNumber
}

// A table is rows of a digest and a log index.
type table []byte

const rowSize = sha256.Size + 8

func (t table) len() int            { return len(t) / rowSize }
func (t table) digest(i int) []byte { return t[i*rowSize:][:sha256.Size] }
func (t table) index(i int) int64   { return number(t[i*rowSize+sha256.Size:]) }

func (t table) add(id attest.ID, index int64) table {
	d := digestOf(id)
	return appendNumber(append(t, d[:]...), index)
}

// search returns where an id is, or would be, in a table that is sorted.
func (t table) search(id attest.ID) (int, bool) {
	if len(t) == 0 {
		return 0, false
	}
	d := digestOf(id)
	return sort.Find(t.len(), func(i int) int { return bytes.Compare(d[:], t.digest(i)) })
}

// find returns an id's log index, in a table that is sorted.
func (t table) find(id attest.ID) (int64, bool) {
	i, ok := t.search(id)
	if !ok {
		return 0, false
	}
	return t.index(i), true
}

// A Term is a certificate's id and life, as the certificate states them.
type Term struct {
	digest              digest
	NotBefore, NotAfter format.Time
}

// ID returns the certificate's id.
func (t Term) ID() attest.ID { return format.FromDigest(t.digest[:]) }

// Ending reports whether a time is in the last third of a life, or after it.
func Ending(notBefore, notAfter, now format.Time) bool {
	return notAfter <= now+(notAfter-notBefore)/3
}

// terms are rows of a [Term], in the journal's order.
type terms []byte

const termSize = sha256.Size + 8 + 8

func (t terms) len() int { return len(t) / termSize }

func (t terms) at(i int) Term {
	row := t[i*termSize:]
	return Term{digest(row), format.Time(number(row[sha256.Size:])), format.Time(number(row[sha256.Size+8:]))}
}

func (t terms) add(term Term) terms {
	return appendNumber(appendNumber(append(t, term.digest[:]...), int64(term.NotBefore)), int64(term.NotAfter))
}

// unended returns a new list of those that have not ended by a time.
func (t terms) unended(now format.Time) (left terms) {
	for i := range t.len() {
		if term := t.at(i); now < term.NotAfter {
			left = left.add(term)
		}
	}
	return left
}
