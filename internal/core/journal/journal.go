// Package journal indexes the changes of authority, and holds the one rule for
// whether a statement stood at a point in the log.
package journal

import (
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
	mu        sync.RWMutex
	places    []place
	roots     []*format.Entry
	restores  []*format.Entry
	published map[attest.ID]publication
	retired   map[attest.ID]int64         // log index, by binding
	revoked   map[attest.ID]*format.Entry // the one that reaches furthest back, by target
}

// A place is an entry's id and its index in the log.
type place struct {
	id    attest.ID
	index int64
}

type publication struct {
	index int64
	root  attest.ID // the version that was current
}

// Append adds the entry whose id is given, which must follow the last.
func (x *Index) Append(id attest.ID, e *format.Entry) error {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.published == nil {
		x.published, x.retired, x.revoked = map[attest.ID]publication{}, map[attest.ID]int64{}, map[attest.ID]*format.Entry{}
	}
	n := len(x.places)
	if e.Previous != x.tip(n).Hash || n == 0 && e.Op != format.OpRoot || n > 0 && e.Index <= x.places[n-1].index {
		return attest.JournalForked.Errorf("journal entry %d does not follow the one before it", n+1)
	}
	x.places = append(x.places, place{id, e.Index})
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
		if _, again := x.published[e.ID]; !again {
			x.published[e.ID] = publication{e.Index, x.roots[len(x.roots)-1].ID}
		}
	}
	if _, again := x.retired[e.Target]; !again && (e.Op == format.OpRetire || e.Op == format.OpBinding) {
		x.retired[e.Target] = e.Index
	}
	return nil
}

// Clone returns an index that grows apart from x.
func (x *Index) Clone() *Index {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return &Index{
		places: slices.Clip(x.places), roots: slices.Clip(x.roots), restores: slices.Clip(x.restores),
		published: maps.Clone(x.published), retired: maps.Clone(x.retired), revoked: maps.Clone(x.revoked),
	}
}

func (x *Index) tip(length int) format.Tip {
	if length == 0 {
		return format.Tip{}
	}
	return format.Tip{Hash: x.places[length-1].id, Length: int64(length)}
}

// TipAt returns the journal as it was just before a log index.
func (x *Index) TipAt(index int64) format.Tip {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return x.tip(sort.Search(len(x.places), func(i int) bool { return x.places[i].index >= index }))
}

// Extends checks that this journal begins with the one that somebody saw.
func (x *Index) Extends(seen format.Tip, who string) error {
	x.mu.RLock()
	defer x.mu.RUnlock()
	switch {
	case seen.Length > int64(len(x.places)):
		return attest.JournalRolledBack.Errorf("the journal has %d entries, and %s saw %d: get a fresh one with `countersign journal export`", len(x.places), who, seen.Length)
	case seen != x.tip(int(seen.Length)):
		return attest.JournalForked.Errorf("the journal differs from the one that %s saw, at or before entry %d", who, seen.Length)
	}
	return nil
}

// Roots returns the entries that published a root, oldest first.
func (x *Index) Roots() []*format.Entry {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return x.roots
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
