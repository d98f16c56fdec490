package directory

import (
	"context"
	"time"

	"github.com/countersign/countersign/internal/format"
)

// This file is how an action's way gets by without fetching the journal: replies
// say where that ends, and a directory which has come as far need not ask.

// A fetched is a view, and when it was asked for.
type fetched struct {
	view *View
	at   time.Time
}

// Last returns the view of the last fetch, which may be behind the authority. It
// returns nil if its head has expired, or another process here has seen further.
func (d *Directory) Last() *View {
	last := d.latest.Load()
	if last == nil || last.view.fresh(d.now()) != nil {
		return nil
	}
	if seen, err := readMark(d.file); err != nil || !last.view.extends(seen) {
		return nil
	}
	return last.view
}

// At returns a view of a journal that the authority has just said ends at a tip.
func (d *Directory) At(ctx context.Context, tip format.Tip) (*View, error) {
	if view := d.Last(); view != nil && view.Tip == tip {
		return view, nil
	}
	return d.Sync(ctx)
}

// recently is how long a view serves for a request that only reads a target.
const recently = 5 * time.Second

// Recent returns the view of a fetch in the last few seconds, or nil.
func (d *Directory) Recent() *View {
	last := d.latest.Load()
	if last == nil || d.now().Sub(last.at).Abs() > recently || last.view.fresh(d.now()) != nil {
		return nil
	}
	return last.view
}

// Since returns a recent view of a journal that has come at least as far as a tip.
func (d *Directory) Since(ctx context.Context, tip format.Tip) (*View, error) {
	if view := d.Recent(); view != nil && view.extends(mark{Tip: tip}) {
		return view, nil
	}
	return d.Sync(ctx)
}

// A Sharer is a [Source] that comes with a directory, so that one process follows its journal once.
type Sharer interface{ Directory() *Directory }

// SharedBy returns the directory that a source comes with, or nil.
func SharedBy(source Source) *Directory {
	if s, ok := source.(Sharer); ok {
		return s.Directory()
	}
	return nil
}
