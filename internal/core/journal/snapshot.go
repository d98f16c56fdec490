package journal

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"maps"
	"slices"
	"sync"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/keys"
)

// A Snapshot is an [Index] and a [Roster] at one tip, in a form that is used
// where it lies, so that a process which starts from it reads only the entries
// after that tip. It follows from the journal, and proves nothing: whoever uses
// one checks that the journal of the present extends it. It never changes.
type Snapshot struct {
	summary
	places    table // each entry's hash and log index, in the journal's order
	published table // each published statement's id and log index, by id
	terms     terms // of each key in turn
	copies    []byte
}

// A summary is the part of a snapshot that renewals do not add to.
type summary struct {
	Roots    []*format.Entry
	Restores []*format.Entry
	Revoked  map[attest.ID]*format.Entry
	Retired  map[attest.ID]int64
	Bindings []attest.ID // the last of each name
	Keys     []listedKey
	Since    format.Time `json:",omitzero"` // certificates that had ended by then are left out
}

type listedKey struct {
	ID        attest.ID
	Role      format.Role
	Principal string
	Terms     int
}

// Summarize returns a snapshot that lists every certificate, and holds none.
// It is for whoever has all the statements elsewhere: see [Snapshot.Roster].
func Summarize(x *Index, r *Roster) *Snapshot {
	s := x.snapshot()
	s.Bindings = r.LastBindings()
	for _, key := range r.keyOrder {
		s.list(key, r.byKey[key], r.byKey[key].terms)
	}
	return s
}

// SummarizeAt returns a snapshot that holds the certificates which have not
// ended by a time: see [Snapshot.RosterAt]. It fails if one is not what the
// journal publishes, since a bad copy would hide a good one for as long as it was kept.
func SummarizeAt(x *Index, r *Roster, roots *keys.Roots, now format.Time) (*Snapshot, error) {
	s := x.snapshot()
	s.Since = now
	for _, key := range r.keyOrder {
		left := r.byKey[key].terms.unended(now)
		s.list(key, r.byKey[key], left)
		for i := range left.len() {
			line, err := r.copyOf(roots, x, left.at(i).ID())
			if err != nil {
				return nil, err
			}
			s.copies = appendSection(s.copies, line)
		}
	}
	return s, nil
}

func (r *Roster) copyOf(roots *keys.Roots, x *Index, id attest.ID) ([]byte, error) {
	if line := r.copies[digestOf(id)]; line != nil {
		return line, nil
	}
	c, err := r.Certificate(roots, id)
	if err != nil {
		return nil, err
	}
	if !x.publishes(id) {
		return nil, attest.NotPublished.Errorf("certificate %s is not in the journal", id.Short())
	}
	return c.Envelope().MarshalJSON()
}

func (s *Snapshot) list(key attest.ID, h holder, t terms) {
	if t.len() > 0 {
		s.Keys = append(s.Keys, listedKey{key, h.role, h.principal, t.len()})
		s.terms = append(s.terms, t...)
	}
}

func (x *Index) snapshot() *Snapshot {
	x.mu.RLock()
	defer x.mu.RUnlock()
	s := &Snapshot{places: slices.Clip(x.oldPlaces)}
	s.Roots, s.Restores, s.Revoked, s.Retired = slices.Clip(x.roots), slices.Clip(x.restores), maps.Clone(x.revoked), maps.Clone(x.retired)
	for _, p := range x.places {
		s.places = s.places.add(p.id, p.index)
	}
	old := x.oldPublished
	for _, id := range slices.Sorted(maps.Keys(x.published)) {
		before, _ := old.search(id)
		s.published = append(s.published, old[:before*rowSize]...).add(id, x.published[id])
		old = old[before*rowSize:]
	}
	s.published = append(s.published, old...)
	return s
}

// Length returns how many entries the journal had.
func (s *Snapshot) Length() int64 { return int64(s.places.len()) }

// Index returns a new index of the journal as far as the snapshot goes.
func (s *Snapshot) Index() *Index {
	x := &Index{oldPlaces: s.places, oldPublished: s.published, roots: slices.Clip(s.Roots), restores: slices.Clip(s.Restores)}
	x.makeMaps()
	maps.Copy(x.retired, s.Retired)
	maps.Copy(x.revoked, s.Revoked)
	return x
}

// Roster returns a new roster from a snapshot of [Summarize]. It holds the
// roots, the restores and the last binding of each name, and asks for any other
// statement when that is wanted: see [Roster.Reading].
func (s *Snapshot) Roster(find func(attest.ID) *attest.Envelope) (*Roster, error) {
	if s.Since != 0 {
		return nil, errors.New("the snapshot leaves out certificates that have ended")
	}
	r := s.emptyRoster()
	var needed []attest.ID
	for _, e := range slices.Concat(s.Roots, s.Restores) {
		needed = append(needed, e.ID)
	}
	for _, id := range append(needed, s.Bindings...) {
		e := find(id)
		if e == nil {
			return nil, attest.StatementMissing.Errorf("the snapshot lists %s, which is missing", id.Short())
		}
		r.Add(e)
	}
	rest := s.terms
	for _, key := range s.Keys {
		r.hold(key, slices.Clip(rest[:key.Terms*termSize]))
		rest = rest[key.Terms*termSize:]
	}
	r.listed = s.published
	return r, nil
}

// RosterAt returns a new roster from a snapshot of [SummarizeAt]. It has the
// certificates that have not ended by a time, and nothing else.
func (s *Snapshot) RosterAt(now format.Time) (*Roster, error) {
	if s.Since == 0 || now < s.Since {
		return nil, errors.New("the snapshot lacks certificates that have not ended")
	}
	r := s.emptyRoster()
	r.copies = make(map[digest][]byte, s.terms.len())
	firsts := make(map[attest.ID]int64, len(s.Keys))
	rest, copies := s.terms, s.copies
	for _, key := range s.Keys {
		all := rest[:key.Terms*termSize]
		rest = rest[len(all):]
		for i := range all.len() {
			var line []byte
			line, copies, _ = cutSection(copies)
			if term := all.at(i); now < term.NotAfter {
				r.copies[term.digest] = line
			}
		}
		if left := all.unended(now); left.len() > 0 {
			r.hold(key, left)
			firsts[key.ID], _ = s.published.find(left.at(0).ID())
		}
	}
	// Keys stand in the order that they would have if only these certificates had been added.
	slices.SortFunc(r.keyOrder, func(a, b attest.ID) int { return cmp.Compare(firsts[a], firsts[b]) })
	return r, nil
}

func (s *Snapshot) emptyRoster() *Roster {
	r := NewRoster()
	r.byKey, r.loaded = make(map[attest.ID]holder, len(s.Keys)), new(sync.Map)
	return r
}

func (r *Roster) hold(key listedKey, t terms) {
	r.byKey[key.ID], r.keyOrder = holder{key.Role, key.Principal, t}, append(r.keyOrder, key.ID)
}

// snapshotHeading begins a snapshot's bytes. A release that changes their form
// changes it too, and so takes the files of other releases for missing.
const snapshotHeading = "countersign journal snapshot 1\n"

// MarshalBinary returns the heading, five sections and a checksum.
func (s *Snapshot) MarshalBinary() ([]byte, error) {
	text, err := json.Marshal(s.summary)
	if err != nil {
		return nil, err
	}
	data := []byte(snapshotHeading)
	for _, section := range [][]byte{text, s.places, s.published, s.terms, s.copies} {
		data = appendSection(data, section)
	}
	return binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data)), nil
}

var errDamaged = errors.New("the snapshot is damaged, or of another release")

// ParseSnapshot reads what [Snapshot.MarshalBinary] wrote. It keeps data.
func ParseSnapshot(data []byte) (*Snapshot, error) {
	end := len(data) - crc32.Size
	if end < 0 || crc32.ChecksumIEEE(data[:end]) != binary.BigEndian.Uint32(data[end:]) {
		return nil, errDamaged
	}
	rest, ok := bytes.CutPrefix(data[:end], []byte(snapshotHeading))
	var sections [5][]byte
	for i := 0; ok && i < len(sections); i++ {
		sections[i], rest, ok = cutSection(rest)
	}
	if !ok {
		return nil, errDamaged
	}
	s := &Snapshot{places: sections[1], published: sections[2], terms: sections[3], copies: sections[4]}
	if err := json.Unmarshal(sections[0], &s.summary); err != nil {
		return nil, errDamaged
	}
	left := s.terms.len()
	for _, key := range s.Keys {
		if key.Terms < 1 || key.Terms > left {
			return nil, errDamaged
		}
		left -= key.Terms
	}
	if len(s.Roots) == 0 || slices.Contains(s.Roots, nil) || slices.Contains(s.Restores, nil) {
		return nil, errDamaged
	}
	return s, nil
}

func appendSection(data, section []byte) []byte {
	return append(binary.AppendUvarint(data, uint64(len(section))), section...)
}

func cutSection(data []byte) (section, rest []byte, ok bool) {
	size, n := binary.Uvarint(data)
	if n <= 0 || size > uint64(len(data[n:])) {
		return nil, nil, false
	}
	data = data[n:]
	return data[:size:size], data[size:], true
}

// A Start is what a verified journal is extended from.
type Start struct {
	Pin   attest.ID
	Index *Index
}

// Resumable is embedded in the public journal, so that this module, and nobody
// else, can have one go on from a snapshot's index.
type Resumable struct{ start Start }

func (r *Resumable) started() *Start { return &r.start }

// StartOf returns the [Start] of whatever embeds a [Resumable].
func StartOf(holder interface{ started() *Start }) *Start { return holder.started() }

// A Cache keeps one snapshot from one process to the next. It may lose it.
type Cache interface {
	// Load returns nil if it has none.
	Load() *Snapshot
	Save(*Snapshot)
}

// WorthSaving reports whether a journal has grown so far past a snapshot, whose
// length is 0 if there is none, that reading the rest costs more than a new one saves.
func WorthSaving(saved, length int64) bool { return length >= 32 && length-saved >= 8 }
