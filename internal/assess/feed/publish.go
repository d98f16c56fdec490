package feed

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/core/journal"
	"github.com/countersign/countersign/internal/core/notes"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/text/textfile"
)

// A Source is the part of an [api.Authority] that a feed is made from.
type Source interface {
	Head(ctx context.Context, indexes []int64) (*attest.Set, error)
	Journal(ctx context.Context, n int64) (*attest.Set, error)
	Tile(ctx context.Context, t *api.Tile) ([]byte, error)
}

// A Publisher keeps a feed in a folder.
type Publisher struct {
	Source Source
	Root   attest.ID
	Dir    string
	// Lasting is how long a head is left alone if there is nothing else to write.
	Lasting time.Duration
}

// A Summary says where a feed stands.
type Summary struct {
	Log          int64       `json:"log"`     // how many entries it has
	Journal      int64       `json:"journal"` // likewise
	Cosignatures int         `json:"cosignatures"`
	AsOf         format.Time `json:"asOf"`
	Expires      format.Time `json:"expires"`
	Written      int         `json:"written,omitzero"` // files
}

func (h *head) summary() *Summary {
	s := &Summary{Log: h.Checkpoint.Size, Journal: h.Head.Journal.Length, AsOf: h.Time, Expires: h.NotAfter}
	for _, line := range format.LinesOf(h.lines).Cosigned {
		s.Cosignatures += len(line.Cosignatures)
	}
	return s
}

// Publish writes what is new. The witnesses' last answer, which may be nil, picks the head that they saw.
func (p Publisher) Publish(ctx context.Context, witnessed *api.Witnessing) (*Summary, error) {
	if err := os.MkdirAll(p.Dir, 0o755); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(p.Dir, ".lock"))
	if err := lock.Lock(); err != nil {
		return nil, err
	}
	defer lock.Close()
	old, err := p.present()
	if err != nil {
		return nil, err
	}
	indexes := witnessed.Covering()
	if old != nil && len(indexes) > 0 && old.Checkpoint.Size > witnessed.Size {
		indexes = nil // another publisher has come further meanwhile
	}
	lines, err := p.Source.Head(ctx, indexes)
	if err != nil {
		return nil, err
	}
	format.LinesOf(lines).Proofs = nil
	next, err := openHead(p.Root, lines)
	if err != nil {
		return nil, err
	}
	if old != nil && old.says(next) && old.Time <= next.Time && next.Time < old.Time.Add(p.Lasting) && next.Time < old.NotAfter {
		return old.summary(), nil
	}
	e := &edition{Publisher: p, head: next, ctx: ctx}
	if err := e.follow(old); err != nil {
		return nil, fmt.Errorf("the ledger cannot go on with the feed in %s: %w", p.Dir, err)
	}
	if err := e.write(); err != nil {
		return nil, err
	}
	summary := next.summary()
	summary.Written = e.written
	return summary, nil
}

func (h *head) says(other *head) bool {
	return h.Checkpoint == other.Checkpoint && reflect.DeepEqual(format.LinesOf(h.lines).Cosigned, format.LinesOf(other.lines).Cosigned)
}

// present returns the head that the folder holds, or nil if there is no feed yet.
func (p Publisher) present() (*head, error) {
	data, err := textfile.Read(filepath.Join(p.Dir, HeadFile), format.MaxPacket)
	if missing(err) {
		if _, err := os.Stat(filepath.Join(p.Dir, CheckpointFile)); err == nil {
			return nil, attest.BadInput.Errorf("%s holds another log, which is never overwritten: name a new folder", p.Dir)
		}
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	lines, err := attest.Parse(data)
	if err != nil {
		return nil, err
	}
	h, err := openHead(p.Root, lines)
	if err != nil {
		return nil, attest.BadInput.Errorf("%s is damaged or of another deployment, and is never overwritten, so name a new folder: %v", filepath.Join(p.Dir, HeadFile), err)
	}
	return h, nil
}

// An edition is one writing of a feed.
type edition struct {
	Publisher
	*head
	ctx context.Context

	earlier format.Head // what the head's folder already holds
	written int
}

func (e *edition) fetch(t tlog.Tile) ([]byte, error) {
	return e.Source.Tile(e.ctx, &api.Tile{Level: t.L, Index: t.N, Width: t.W})
}

// follow checks that the new head goes on from the old one, or from a restore that the root has signed since.
func (e *edition) follow(old *head) error {
	if old == nil || e.Epoch() != old.Epoch() && e.Epoch() != "" && !old.lists(e.Epoch()) {
		return nil
	}
	if e.Epoch() != old.Epoch() {
		return attest.LedgerRolledBack.Errorf("it is from before a restore that the feed has")
	}
	e.earlier = *old.Head
	return e.extends(e.hashes(e.fetch), old.Checkpoint, "the feed")
}

// lists reports whether a head's journal has a restore. Every excerpt holds them all.
func (h *head) lists(restore attest.ID) bool {
	return slices.ContainsFunc(format.LinesOf(h.lines).Encode(), func(line []byte) bool {
		e, err := format.DecodeEntry(line)
		return err == nil && e.ID == restore
	})
}

func (e *edition) write() error {
	newTiles := tlog.NewTiles(api.TileHeight, e.earlier.Checkpoint.Size, e.Checkpoint.Size)
	for _, t := range newTiles {
		data, err := e.fetch(t)
		if err != nil {
			return err
		}
		if err := e.save(e.fileOf(t), data); err != nil {
			return err
		}
	}
	newBundles := bundles(e.earlier.Journal.Length, e.Head.Journal.Length)
	if err := e.writeBundles(newBundles); err != nil {
		return err
	}
	if err := e.save(HeadFile, e.lines.Bytes()); err != nil {
		return err
	}
	// Whoever still wants a partial file finds the same bytes at the start of the full one.
	for _, t := range slices.Concat(newTiles, newBundles) {
		if t.W == tileWidth {
			_ = os.RemoveAll(filepath.Join(e.Dir, e.fileOf(t)+".p"))
		}
	}
	return e.writeCheckpoint()
}

func (e *edition) writeBundles(wanted []tlog.Tile) error {
	if len(wanted) == 0 {
		return nil
	}
	first, tip := wanted[0].N*tileWidth, e.Head.Journal
	news, err := e.Source.Journal(e.ctx, first)
	if err != nil {
		return err
	}
	entries := journal.Trace(format.LinesOf(news), tip, first)
	if int64(len(entries)) != tip.Length-first {
		return attest.LedgerRolledBack.Errorf("the journal lacks entries of the head that was just signed for it")
	}
	for _, t := range wanted {
		var data bytes.Buffer
		for _, entry := range entries[t.N*tileWidth-first:][:t.W] {
			data.Write(entry.Line)
			data.WriteByte('\n')
		}
		if err := e.save(e.fileOf(t), data.Bytes()); err != nil {
			return err
		}
	}
	return nil
}

func (e *edition) writeCheckpoint() error {
	for _, line := range format.LinesOf(e.lines).Cosigned {
		c, ok := format.PredicateOf(e.lines.Find(line.Signer)).(*format.Certificate)
		if !ok {
			continue
		}
		if key, ok := notes.KeyOf(c); ok {
			log := e.Checkpoint
			log.Origin = key.Name
			return e.save(filepath.Join(e.folder(), CheckpointFile), notes.Note(log, key, &line))
		}
	}
	return nil
}

func (e *edition) save(name string, data []byte) error {
	path := filepath.Join(e.Dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	e.written++
	return textfile.Replace(path, data, 0o644)
}
