package ledger

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/countersign/countersign/internal/format"
)

// A group ends at either limit, so that its first caller and the other
// replicas do not wait long. PostgreSQL slows down past 64 savepoints.
const (
	maxGroup     = 60
	maxGroupTime = 20 * time.Millisecond
)

// Update runs fn with the ledger locked against every other call and process.
// If fn returns nil, what it wrote is durable when Update returns; if not, it is
// undone. Any fault of the database ends fn at once and gives
// [attest.Unavailable], after which the commit may or may not stand.
//
// Calls that wait at the same time run one after another in one transaction,
// and share its commit. None returns before all that it saw is durable.
func (l *Ledger) Update(ctx context.Context, clock func() time.Time, fn func(*Tx) error) error {
	turn := make(chan *group)
	select {
	case l.queue <- request{ctx, turn}:
	case <-ctx.Done():
		return unavailable(ctx.Err())
	case <-l.stopped:
		return unavailable(errors.New("it is closed"))
	}
	select {
	case g := <-turn:
		exposed, err := g.run(ctx, clock, fn)
		if exposed {
			<-g.ended
			return cmp.Or(g.err, err)
		}
		return err
	case <-ctx.Done():
		return unavailable(ctx.Err())
	}
}

// A request is a call that waits for its turn.
type request struct {
	ctx  context.Context
	turn chan<- *group
}

// A group is a transaction, which is handed from call to call.
type group struct {
	*writer
	seen   *seen // nil until it is read, and after a rollback
	writes int64 // the calls whose writes it has to commit
	saved  bool  // a savepoint follows the last of them
	over   bool  // it takes no more calls
	err    error

	handBack chan struct{}
	ended    chan struct{}
}

// A writer is what lasts from one group to the next.
type writer struct {
	conn      *conn
	rollbacks int64
}

// serve makes groups of the calls in the queue.
func (l *Ledger) serve(ctx context.Context, queue <-chan request) {
	w := new(writer)
	defer close(l.stopped)
	defer w.hangUp()
	for {
		select {
		case <-ctx.Done():
			return
		case first := <-queue:
			l.serveGroup(ctx, w, first, queue)
		}
	}
}

func (l *Ledger) serveGroup(ctx context.Context, w *writer, first request, queue <-chan request) {
	g := &group{writer: w, handBack: make(chan struct{}), ended: make(chan struct{})}
	g.err = w.begin(ctx, l)
	g.admit(first, queue, time.Now().Add(l.groupTime))
	if g.end(); g.err == nil && g.dirty() {
		l.writes.Add(g.writes)
		l.commits.Add(1)
	}
	close(g.ended)
}

// Commits returns how many calls of [Ledger.Update] have written, and how many
// commits they shared.
func (l *Ledger) Commits() (writes, commits int64) { return l.writes.Load(), l.commits.Load() }

func (g *group) dirty() bool { return g.writes > 0 }

// begin takes the lock. A connection that was kept may have died since, which
// is no reason to refuse a call.
func (w *writer) begin(ctx context.Context, l *Ledger) (err error) {
	if l.dialect.present != nil {
		if err := l.dialect.present(); err != nil {
			return err
		}
	}
	begin := l.dialect.begin + l.dialect.lock
	if w.conn != nil && w.try(begin) == nil {
		return nil
	}
	if w.conn, err = l.dial(ctx); err != nil {
		return err
	}
	return w.try(begin)
}

// try runs statements that steer the transaction. If they fail, nobody knows
// what state it is in, so the connection goes.
func (w *writer) try(statements string) error {
	err := catch(func() error {
		w.conn.script(statements)
		return nil
	})
	if err != nil {
		w.hangUp()
		w.rollbacks++
	}
	return err
}

func (w *writer) hangUp() {
	if w.conn != nil {
		w.conn.close()
		w.conn = nil
	}
}

// admit gives a turn to one call, and then to those that are waiting. If the
// group could not begin, that tells them all at once.
func (g *group) admit(r request, queue <-chan request, until time.Time) {
	begun := g.err == nil
	for n := 1; ; n++ {
		select {
		case r.turn <- g:
			<-g.handBack
		case <-r.ctx.Done():
		}
		if begun && (g.over || g.err != nil) || n == maxGroup || time.Now().After(until) {
			return
		}
		select {
		case r = <-queue:
		default:
			return
		}
	}
}

// run is one call's turn, on that call's own goroutine. It reports whether the
// call made or saw writes that have yet to be committed.
func (g *group) run(ctx context.Context, clock func() time.Time, fn func(*Tx) error) (exposed bool, err error) {
	defer func() { g.handBack <- struct{}{} }()
	if g.dirty() && !g.saved {
		g.err, g.saved = g.try("SAVEPOINT turn"), true
	}
	if g.err != nil {
		return false, g.err
	}
	t := &Tx{conn: g.conn, ctx: ctx, seen: g.seen, rollbacks: g.rollbacks}
	var returned bool
	defer func() { // also if fn panics
		switch {
		case !returned || err != nil && t.wrote:
			g.undo(t)
		case t.wrote:
			g.writes, g.saved = g.writes+1, false
		}
		exposed = g.dirty()
	}()
	return false, catch(func() error {
		if t.seen == nil {
			t.seen = newSeen()
			t.readEnds()
			g.seen = t.seen
		}
		t.now = max(format.At(clock()), t.last)
		err := fn(t)
		returned = true
		return err
	})
}

// undo takes back one call. With no earlier writes to keep, it ends the group
// instead, so a call that is alone needs no savepoint.
func (g *group) undo(t *Tx) {
	if g.seen = nil; t.wrote {
		g.rollbacks++
	}
	if g.over = !g.dirty(); g.dirty() {
		g.err = g.try("ROLLBACK TO turn")
	}
}

func (g *group) end() {
	switch {
	case g.err != nil:
	case g.dirty():
		g.err = g.try("COMMIT")
	default:
		_ = g.try("ROLLBACK") // its calls have had their answers
	}
}

// View runs fn, which must only read, on the ledger as it was at one moment.
// It keeps no other call waiting, however long it takes.
func (l *Ledger) View(ctx context.Context, fn func(*Tx) error) error {
	return l.alone(ctx, l.dialect.snapshot, func(t *Tx) error {
		t.readEnds()
		t.now = t.last
		return fn(t)
	})
}
