package ledger

import (
	"context"
	"errors"
	"sync"
	"time"
)

// maxReaders is how many calls read at once, each on a connection of its own.
const maxReaders = 8

// readers are the connections for reading. The last to be used is used first,
// so that a process opens no more than it needs at once.
type readers struct {
	places chan struct{} // one for each call that is reading
	mu     sync.Mutex
	idle   []*conn
}

// take returns an idle connection, or nil.
func (r *readers) take() (c *conn) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if last := len(r.idle) - 1; last >= 0 {
		c, r.idle = r.idle[last], r.idle[:last]
	}
	return c
}

// leave gives up a place, and a connection unless that is nil.
func (r *readers) leave(c *conn) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if c != nil {
		r.idle = append(r.idle, c)
	}
	<-r.places
}

// close waits for the calls that are reading, and closes every connection.
func (r *readers) close() {
	for range maxReaders {
		r.places <- struct{}{}
		defer r.leave(nil)
	}
	for c := r.take(); c != nil; c = r.take() {
		c.close()
	}
}

// ErrReadOnly ends a call of [Ledger.Read] that tries to write.
var ErrReadOnly = errors.New("a call that only reads tried to write")

// Read runs fn on the ledger as it was at one moment, no earlier than any
// commit that has returned. It takes no lock, and keeps no writer waiting.
func (l *Ledger) Read(ctx context.Context, clock func() time.Time, fn func(*Tx) error) error {
	return l.reading(ctx, func(t *Tx) error {
		t.earlier.cached = l.cache.Load().at(t.stamp())
		t.start(clock())
		return fn(t)
	})
}

func (l *Ledger) reading(ctx context.Context, fn func(*Tx) error) error {
	select {
	case l.readers.places <- struct{}{}:
	case <-ctx.Done():
		return unavailable(ctx.Err())
	case <-l.life.Done():
		return errClosed
	}
	c := l.readers.take()
	defer func() { l.readers.leave(c) }()
	if err := l.begin(&c, l.dialect.snapshot); err != nil {
		return err
	}
	defer func() { _ = try(&c, "ROLLBACK") }() // what was read stays true
	return catch(func() error {
		t := newTx(ctx, c, &group{batch: newBatch()})
		t.readOnly = true
		return fn(t)
	})
}
