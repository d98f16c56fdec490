package ledger

import (
	"cmp"
	"context"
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
		return errClosed
	}
	select {
	case g := <-turn:
		l.turns.Add(1)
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
	batch           // of the calls that have succeeded
	cached snapshot // the ledger before the first of them
	conn   *conn
	writes int64 // the calls whose writes it has to commit
	saved  bool  // a savepoint follows all that the database has been sent
	over   bool  // it takes no more calls
	err    error

	handBack chan struct{}
	ended    chan struct{}
}

// serve makes groups of the calls in the queue.
func (l *Ledger) serve(queue <-chan request) {
	var c *conn
	defer close(l.stopped)
	defer hangUp(&c)
	for {
		select {
		case <-l.life.Done():
			return
		case first := <-queue:
			c = l.serveGroup(c, first, queue)
		}
	}
}

// serveGroup returns the connection for the next group, or nil.
func (l *Ledger) serveGroup(c *conn, first request, queue <-chan request) *conn {
	g := &group{batch: newBatch(), conn: c, handBack: make(chan struct{}), ended: make(chan struct{})}
	g.err = l.lock(g)
	g.admit(first, queue, time.Now().Add(l.groupTime))
	switch {
	case g.err != nil:
		hangUp(&g.conn)
	case !g.dirty():
		_ = try(&g.conn, "ROLLBACK") // its calls have had their answers
	default:
		g.err = l.commit(g)
	}
	if g.err != nil || g.conn == nil || g.conn.failed != nil {
		l.written.Store(nil)
	}
	close(g.ended)
	return g.conn
}

// lock begins a group, with the cache if no one else has written since our last.
func (l *Ledger) lock(g *group) error {
	if err := l.begin(&g.conn, l.dialect.begin+l.dialect.lock); err != nil {
		return err
	}
	return catch(func() error {
		stamp := newTx(l.life, g.conn, g).stamp()
		if !l.cache.Load().endsAt(stamp) {
			l.cache.Store(newCache(stamp))
		}
		g.cached = l.cache.Load().at(stamp)
		return nil
	})
}

func (l *Ledger) commit(g *group) error {
	err := catch(func() error {
		stamp := g.finish(g.conn)
		if g.cached.cache == nil {
			l.cache.Store(newCache(stamp))
		} else {
			g.cached.publish(stamp, g.rows)
		}
		g.conn.script("COMMIT")
		return nil
	})
	if err != nil {
		hangUp(&g.conn)
		return err
	}
	l.writes.Add(g.writes)
	l.commits.Add(1)
	l.written.Store(new(time.Now()))
	return nil
}

// finish sends what is left, with a new stamp.
func (b batch) finish(c *conn) (stamp string) {
	stamp = format.Nonce()
	b.queued[rowKey{table: stateTable, name: stampName}] = []any{stampName, stamp}
	b.send(c)
	return stamp
}

// send stores the writes of the calls that have succeeded. If that fails, they all have.
func (g *group) send(c *conn) {
	if len(g.queued) == 0 {
		return
	}
	g.saved = false
	g.batch.send(c)
}

// save marks the point to which the present call can be undone. A call that has
// no earlier writes to spare needs none.
func (g *group) save(c *conn) {
	if g.dirty() && !g.saved {
		c.script("SAVEPOINT turn")
		g.saved = true
	}
}

// Turns returns how many calls have held the lock.
func (l *Ledger) Turns() int64 { return l.turns.Load() }

// Commits returns how many calls of [Ledger.Update] have written, and how many
// commits they shared.
func (l *Ledger) Commits() (writes, commits int64) { return l.writes.Load(), l.commits.Load() }

func (g *group) dirty() bool { return g.writes > 0 }

// begin starts a transaction. A connection that was kept may have died since,
// which is no reason to refuse a call.
func (l *Ledger) begin(c **conn, statements string) (err error) {
	if l.dialect.present != nil {
		if err := l.dialect.present(); err != nil {
			return err
		}
	}
	if *c != nil {
		if try(c, statements) == nil {
			return nil
		}
		l.cache.Store(newCache("")) // a database that has been away may have been repaired by hand
	}
	if *c, err = l.dial(l.life); err != nil {
		return err
	}
	return try(c, statements)
}

// try runs statements that steer a transaction. If they fail, nobody knows what
// state it is in, so the connection goes.
func try(c **conn, statements string) error {
	err := catch(func() error {
		(*c).script(statements)
		return nil
	})
	if err != nil {
		hangUp(c)
	}
	return err
}

func hangUp(c **conn) {
	if *c != nil {
		(*c).close()
		*c = nil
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
	if g.err != nil {
		return false, g.err
	}
	t := newTx(ctx, g.conn, g)
	g.conn.failed = nil
	var succeeded bool
	defer func() { // also if fn panics
		if succeeded {
			g.keep(t)
		} else {
			g.undo(t)
		}
		exposed = g.dirty()
	}()
	err = catch(func() error {
		t.start(clock())
		return fn(t)
	})
	succeeded = err == nil
	return false, err
}

func (g *group) keep(t *Tx) {
	g.add(t.own)
	if t.wrote {
		g.writes++
	}
	g.saved = g.saved && !t.sent
}

// undo takes back one call, which takes the database's help only if it was sent
// some of the call's writes or has failed.
func (g *group) undo(t *Tx) {
	switch {
	case !t.sent && g.conn.failed == nil:
	case !g.dirty():
		g.over = true // and nothing is committed
	case g.saved:
		g.err = try(&g.conn, "ROLLBACK TO turn")
	default:
		g.err = g.conn.failed
	}
}
