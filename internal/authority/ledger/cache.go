package ledger

import "sync"

// A rowKey names something that is read by its key: a row, or a short list of rows.
type rowKey struct {
	table table
	name  string
	index int64
}

// A cache holds the rows that this process has lately read or written, so that
// most calls ask the database little more than whose commit was the last.
//
// Every commit stores a new random stamp. A cache serves only a transaction that
// finds one of its own stamps, since it has seen every write from the first of
// those on. Another replica's commit, or a ledger that went back, starts a new cache.
type cache struct {
	mu     sync.RWMutex
	rows   map[rowKey]version
	stamps map[string]int // the order of the commits, from 0
	last   string
}

// A version is a row's value from one commit on, and the value before that if it is known.
type version struct {
	value  any
	since  int
	before *version
}

// maxCached bounds the rows and the stamps of a cache. No row is large.
const maxCached = 1 << 15

func newCache(stamp string) *cache {
	return &cache{rows: map[rowKey]version{}, stamps: map[string]int{stamp: 0}, last: stamp}
}

// A snapshot is a cache as of one commit. The zero snapshot holds nothing.
type snapshot struct {
	*cache
	commit int
}

func (c *cache) at(stamp string) snapshot {
	c.mu.RLock()
	defer c.mu.RUnlock()
	commit, known := c.stamps[stamp]
	if !known || stamp == "" {
		return snapshot{}
	}
	return snapshot{c, commit}
}

// endsAt reports whether a writer who finds this stamp can go on with c.
func (c *cache) endsAt(stamp string) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.last == stamp && len(c.rows)+len(c.stamps) < maxCached
}

func (s snapshot) get(key rowKey) (any, bool) {
	if s.cache == nil {
		return nil, false
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	v, ok := s.rows[key]
	if ok && v.since > s.commit && v.before != nil {
		v = *v.before
	}
	if !ok || v.since > s.commit {
		return nil, false
	}
	return v.value, true
}

// fill takes in what was read. A row that is absent has not been written since
// the cache began, so its value holds for every commit.
func (s snapshot) fill(key rowKey, value any) {
	if s.cache == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, ok := s.rows[key]; !ok && len(s.rows) < maxCached {
		s.rows[key] = version{value: value}
	}
}

// publish takes in the writes of a commit, before that is made. If it fails, no
// transaction ever finds its stamp.
func (c *cache) publish(stamp string, rows map[rowKey]any) {
	c.mu.Lock()
	defer c.mu.Unlock()
	commit := len(c.stamps)
	for key, value := range rows {
		next := version{value: value, since: commit}
		if old, ok := c.rows[key]; ok {
			next.before = &version{value: old.value, since: old.since}
		}
		c.rows[key] = next
	}
	c.stamps[stamp], c.last = commit, stamp
}

// tooLarge stands for a value that must be read from the database.
type tooLarge struct{}

// maxCachedValue is the size in bytes past which a value is [tooLarge].
const maxCachedValue = 4 << 10

func small(value any, size int) any {
	if size > maxCachedValue {
		return tooLarge{}
	}
	return value
}

// known returns a row as the call sees it, if that takes no query.
func (t *Tx) known(key rowKey) (any, bool) {
	if value, ok := t.own.rows[key]; ok {
		return value, true
	}
	if value, ok := t.earlier.rows[key]; ok {
		return value, true
	}
	return t.earlier.cached.get(key)
}

// lookup returns a row. The function loads it and says how large it is. What it
// returns is shared, and must not be changed.
func lookup[T any](t *Tx, key rowKey, load func() (T, int)) T {
	value, known := t.known(key)
	if found, ok := value.(T); ok {
		return found
	}
	if known {
		t.send() // it is too large to keep, and may not have been stored yet
	}
	found, size := load()
	if !known {
		t.remember(key, small(found, size))
	}
	return found
}

func (t *Tx) remember(key rowKey, value any) {
	if t.earlier.cached.cache == nil {
		t.own.rows[key] = value
	}
	t.earlier.cached.fill(key, value)
}
