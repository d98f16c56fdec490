// Package exporter writes an authority's log as a folder or a zip that can be audited.
package exporter

import (
	"bufio"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/core/export"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/keys"
	"github.com/countersign/countersign/revocation"
)

// A Source is the part of an [api.Authority] that an export is made from.
type Source interface {
	Vouch(ctx context.Context, indexes []int64) (*attest.Set, error)
	Log(ctx context.Context, from int64) (*api.LogPage, error)
	Original(ctx context.Context, digest attest.ID) ([]byte, error)
}

// Options say what to export.
type Options struct {
	Root     attest.ID
	Period   export.Period
	Progress func(done, total int64) // may be nil
	// Witnessed, if set, has the export end where the witnesses last saw the log.
	Witnessed *api.Witnessing
}

// A Summary says what was written.
type Summary struct {
	Entries int64       `json:"entries"` // of the log, in the period
	Actions int64       `json:"actions"` // claimed or counted in the period
	AsOf    format.Time `json:"asOf"`
	Expires format.Time `json:"expires"`
}

// Write makes an export where there is nothing, or an empty folder. The export
// appears whole or not at all.
func Write(ctx context.Context, source Source, dir string, o Options) (*Summary, error) {
	if o.Period.Over(o.Period.From) {
		return nil, attest.BadInput.Errorf("the period must end after it starts")
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if entries, err := os.ReadDir(dir); len(entries) > 0 || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, attest.BadInput.Errorf("%s is in use, and an export overwrites nothing: name a new folder", dir)
	}
	draft, err := draftBeside(dir)
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(draft)
	w := &writer{Options: o, ctx: ctx, source: source, dir: filepath.Join(draft, "export")}
	if err := w.write(); err != nil {
		return nil, err
	}
	if info, err := os.Lstat(dir); err == nil && info.IsDir() {
		_ = os.Remove(dir) // only if it is still empty; otherwise the rename fails
	}
	return &w.summary, os.Rename(w.dir, dir)
}

// draftBeside makes a hidden folder on the disk where a path will be.
func draftBeside(path string) (string, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return "", err
	}
	return os.MkdirTemp(filepath.Dir(path), ".countersign-*")
}

type writer struct {
	Options
	ctx    context.Context
	source Source
	dir    string

	journal   *attest.Set
	roots     *keys.Roots
	head      *format.Head
	entries   map[int64]*format.Entry
	dates     export.Dates
	published map[attest.ID]bool
	opening   *opening // nil for an export from the first leaf
	summary   Summary
}

func (w *writer) write() error {
	if err := w.begin(); err != nil {
		return err
	}
	if err := w.create(export.LogFile, w.copyLog); err != nil {
		return err
	}
	cover := export.Cover{Type: export.Kind.Type(), Period: w.Period}
	if w.opening != nil {
		cover.Opening = w.opening.read
	}
	text, err := json.Marshal(cover, json.Deterministic(true), jsontext.WithIndent("  "))
	if err != nil {
		return err
	}
	if err := w.save(export.JournalFile, w.journal.Bytes()); err != nil {
		return err
	}
	return w.save(export.CoverFile, append(text, '\n'))
}

// begin gets the head, which fixes where the export ends however the log grows.
func (w *writer) begin() (err error) {
	if w.journal, err = w.source.Vouch(w.ctx, w.Witnessed.Covering()); err != nil {
		return err
	}
	format.LinesOf(w.journal).Proofs = nil
	j, err := revocation.Open(w.Root, w.journal)
	if err != nil {
		return err
	}
	w.roots, w.head = j.Roots(), format.PredicateOf(j.Head()).(*format.Head)
	w.summary.AsOf, w.summary.Expires = w.head.Time, w.head.NotAfter
	if w.Period.From > w.head.Time {
		return attest.BadInput.Errorf("the period starts on %s, which is still to come", w.Period.From)
	}
	if w.entries, err = export.Entries(export.NewBundle(w.journal), w.head.Journal); err != nil {
		return err
	}
	w.published = map[attest.ID]bool{}
	w.dates = export.DatesOf(w.entries)
	for _, e := range w.entries {
		w.published[e.ID] = true
	}
	if w.Period.From != 0 {
		w.opening = newOpening(w.entries, w.Period)
	}
	return nil
}

func (w *writer) path(name string) string { return filepath.Join(w.dir, filepath.FromSlash(name)) }

func (w *writer) save(name string, data []byte) error {
	return w.create(name, func(out *bufio.Writer) error {
		_, err := out.Write(data)
		return err
	})
}

func (w *writer) create(name string, fill func(*bufio.Writer) error) error {
	path := w.path(name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	defer f.Close()
	out := bufio.NewWriter(f)
	if err := fill(out); err != nil {
		return err
	}
	if err := out.Flush(); err != nil {
		return err
	}
	if err := f.Sync(); err != nil {
		return err
	}
	return f.Close()
}
