package ledger

import (
	"context"
	"errors"
	"time"
)

// maxReaders is how many calls read at once, each on a connection of its own.
const maxReaders = 8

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
	var c *conn
	select {
	case c = <-l.readers:
	case <-ctx.Done():
		return unavailable(ctx.Err())
	case <-l.life.Done():
		return errClosed
	}
	defer func() { l.readers <- c }()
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
