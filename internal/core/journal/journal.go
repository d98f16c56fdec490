// Package journal indexes the changes of authority, and holds the one rule for
// whether a statement stood at a point in the log.
package journal

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"sort"
	"sync"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
)

// Now is a log index after every other.
const Now = math.MaxInt64

// An Index is a journal that only grows. It is safe for concurrent use, and
// its zero value is empty.
type Index struct {
	mu sync.RWMutex
	// These come from a [Snapshot], and places and published go on from them.
	oldPlaces, oldPublished table

	places    []place
	roots     []*format.Entry
	restores  []*format.Entry
	published map[attest.ID]int64         // log index, by statement
	retired   map[attest.ID]int64         // log index, by binding
	revoked   map[attest.ID]*format.Entry // the one that reaches furthest back, by target
}

// A place is an entry's id and its index in the log.
type place struct {
	id    attest.ID
	index int64
}

func (x *Index) makeMaps() {
	x.published, x.retired, x.revoked = map[attest.ID]int64{}, map[attest.ID]int64{}, map[attest.ID]*format.Entry{}
}

func (x *Index) length() int { return x.oldPlaces.len() + len(x.places) }

// indexOf returns the log index of the entry that has i others before it.
func (x *Index) indexOf(i int) int64 {
	if i < x.oldPlaces.len() {
		return x.oldPlaces.index(i)
	}
	return x.places[i-x.oldPlaces.len()].index
}

// publication returns the log index at which a statement was first published.
func (x *Index) publication(id attest.ID) (int64, bool) {
	if index, ok := x.published[id]; ok {
		return index, true
	}
	return x.oldPublished.find(id)
}

func (x *Index) publishes(id attest.ID) bool {
	x.mu.RLock()
	defer x.mu.RUnlock()
	_, ok := x.publication(id)
	return ok
}

// rootAt returns the version of the root that was current at a log index.
func (x *Index) rootAt(index int64) (root attest.ID) {
	for _, e := range x.roots {
		if e.Index < index {
			root = e.ID
		}
	}
	return root
}

// Append adds the entry whose id is given, which must follow the last.
func (x *Index) Append(id attest.ID, e *format.Entry) error {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.published == nil {
		x.makeMaps()
	}
	n := x.length()
	if e.Previous != x.tip(n).Hash || n == 0 && e.Op != format.OpRoot || n > 0 && e.Index <= x.indexOf(n-1) {
		return attest.JournalForked.Errorf("journal entry %d does not follow the one before it", n+1)
	}
	x.places = append(x.places, place{id, e.Index})
	x.note(e)
	return nil
}

// note takes in what an entry says. Entries must come in the order of the log.
func (x *Index) note(e *format.Entry) {
	switch e.Op {
	case format.OpRoot:
		x.roots = append(x.roots, e)
	case format.OpRestore:
		x.restores = append(x.restores, e)
	case format.OpRevoke:
		if earlier := x.revoked[e.Target]; earlier == nil || e.Cutoff < earlier.Cutoff {
			x.revoked[e.Target] = e
		}
	case format.OpCertificate, format.OpBinding:
		if _, again := x.publication(e.ID); !again {
			x.published[e.ID] = e.Index
		}
	}
	if _, again := x.retired[e.Target]; !again && e.Target != "" && (e.Op == format.OpRetire || e.Op == format.OpBinding) {
		x.retired[e.Target] = e.Index
	}
}

// Clone returns an index that grows apart from x.
func (x *Index) Clone() *Index {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return &Index{
		oldPlaces: x.oldPlaces, oldPublished: x.oldPublished,
		places: slices.Clip(x.places), roots: slices.Clip(x.roots), restores: slices.Clip(x.restores),
		published: maps.Clone(x.published), retired: maps.Clone(x.retired), revoked: maps.Clone(x.revoked),
	}
}

func (x *Index) tip(length int) format.Tip {
	if length == 0 {
		return format.Tip{}
	}
	if length <= x.oldPlaces.len() {
		return format.Tip{Hash: format.FromDigest(x.oldPlaces.digest(length - 1)), Length: int64(length)}
	}
	return format.Tip{Hash: x.places[length-1-x.oldPlaces.len()].id, Length: int64(length)}
}

// Hash returns that of the entry which brought the journal to a length that it has had.
func (x *Index) Hash(length int64) attest.ID {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return x.tip(int(length)).Hash
}

// TipAt returns the journal as it was just before a log index.
func (x *Index) TipAt(index int64) format.Tip {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return x.tip(sort.Search(x.length(), func(i int) bool { return x.indexOf(i) >= index }))
}

// LengthAt implements [Known].
func (x *Index) LengthAt(index int64) (n int64, known bool) { return x.TipAt(index).Length, true }

// Extends checks that this journal begins with the one that somebody saw.
func (x *Index) Extends(seen format.Tip, who string) error {
	x.mu.RLock()
	defer x.mu.RUnlock()
	switch {
	case seen.Length > int64(x.length()):
		return rolledBack(int64(x.length()), seen, who)
	case seen != x.tip(int(seen.Length)):
		return forked(seen, who)
	}
	return nil
}

func rolledBack(length int64, seen format.Tip, who string) error {
	return attest.JournalRolledBack.Errorf("the journal has %d entries, and %s saw %d: %s", length, who, seen.Length, Refresh)
}

func forked(seen format.Tip, who string) error {
	return attest.JournalForked.Errorf("the journal differs from the one that %s saw, at or before entry %d", who, seen.Length)
}

// Trail returns the [format.Head.Trail] of a head over the whole journal.
func (x *Index) Trail() (trail []byte) {
	const most = 128
	x.mu.RLock()
	defer x.mu.RUnlock()
	for n := max(1, x.length()-most); n < x.length(); n++ {
		d := digestOf(x.tip(n).Hash)
		trail = append(trail, d[:format.TrailStep]...)
	}
	return trail
}

// Roots returns the entries that published a root, oldest first.
func (x *Index) Roots() []*format.Entry {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return x.roots
}

// Restores returns the id of each restore, oldest first.
func (x *Index) Restores() (ids []attest.ID) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	for _, e := range x.restores {
		ids = append(ids, e.ID)
	}
	return ids
}

// Epoch returns the last restore before a log index, or "" if there was none.
func (x *Index) Epoch(index int64) (epoch attest.ID) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	for _, e := range x.restores {
		if e.Index < index {
			epoch = e.ID
		}
	}
	return epoch
}

// Revocation returns the entry that revokes target from furthest back, or nil.
func (x *Index) Revocation(target attest.ID) *format.Entry {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return x.revoked[target]
}

// PublishedAfter returns, in the journal's order, those of some statements
// that the entries after the first n publish.
func (x *Index) PublishedAfter(n int64, ids []attest.ID) []attest.ID {
	x.mu.RLock()
	defer x.mu.RUnlock()
	if n >= int64(x.length()) {
		return nil
	}
	from := x.indexOf(int(max(n, 0)))
	indexes := map[attest.ID]int64{}
	for _, id := range ids {
		if index, ok := x.publication(id); ok && index >= from {
			indexes[id] = index
		}
	}
	return slices.SortedFunc(maps.Keys(indexes), func(a, b attest.ID) int { return cmp.Compare(indexes[a], indexes[b]) })
}
