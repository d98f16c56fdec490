package directory

import (
	"context"
	"os"
	"path/filepath"
	"sync"

	"github.com/countersign/countersign/internal/core/journal"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/text/textfile"
)

// A Cache is a file that holds a [journal.Snapshot]. Losing it costs only time,
// so no fault in reading or writing it is an error. It is safe for concurrent use.
type Cache struct {
	path     string
	mu       sync.Mutex
	snapshot *journal.Snapshot // once it has been read or saved
}

// NewCache returns the cache in a file, which need not exist, nor its folder.
func NewCache(path string) *Cache { return &Cache{path: path} }

// Load implements [journal.Cache].
func (c *Cache) Load() *journal.Snapshot {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.snapshot != nil {
		return c.snapshot
	}
	if info, err := os.Stat(c.path); err != nil || !info.Mode().IsRegular() || info.Size() > format.MaxPacket {
		return nil
	}
	if data, err := os.ReadFile(c.path); err == nil {
		c.snapshot, _ = journal.ParseSnapshot(data)
	}
	return c.snapshot
}

// Save implements [journal.Cache].
func (c *Cache) Save(s *journal.Snapshot) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.snapshot = s
	if data, err := s.MarshalBinary(); err == nil {
		_ = os.Mkdir(filepath.Dir(c.path), 0o700)
		_ = textfile.Swap(c.path, data, 0o600)
	}
}

// StartFrom has the first fetch go on from a snapshot, and leave a newer one.
// Call it before the first [Directory.Sync]. A snapshot holds only what every
// caller may read, so the directories of one home can share it.
func (d *Directory) StartFrom(cache journal.Cache) *Directory {
	d.cache = cache
	return d
}

// resume returns a first view that starts from the snapshot. It returns nil
// unless the source signs a head over a journal that extends the snapshot's.
func (d *Directory) resume(ctx context.Context) *View {
	if d.view != nil || d.cache == nil {
		return nil
	}
	snapshot := d.cache.Load()
	if snapshot == nil {
		return nil
	}
	// Asking for the last entry again brings the roots and the bindings, which come with any news.
	news, err := d.source.Journal(ctx, snapshot.Length()-1)
	if err != nil {
		return nil
	}
	v := &View{index: snapshot.Index(), resumed: snapshot.Length(), kept: d.kept}
	if v.Journal, err = d.open(v.index, news); err != nil {
		return nil
	}
	head, err := format.Decode[format.Head](v.Head())
	if err != nil {
		return nil
	}
	if v.Roster, err = snapshot.RosterAt(head.Time); err != nil {
		return nil
	}
	if v.take(news) != nil {
		return nil
	}
	return v
}

// leaveSnapshot saves the first view for the next process, if that is worth it.
func (d *Directory) leaveSnapshot(v *View) {
	if d.cache == nil || !journal.WorthSaving(v.resumed, v.Tip.Length) {
		return
	}
	if snapshot, err := journal.SummarizeAt(v.index, v.Roster, v.Roots(), v.dated); err == nil {
		d.cache.Save(snapshot)
	}
}
