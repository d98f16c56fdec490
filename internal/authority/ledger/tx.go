package ledger

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
)

// A Tx is one call's view of the ledger. Its methods return no errors: see
// [Ledger.Update].
type Tx struct {
	ends
	conn *conn
	ctx  context.Context
	now  format.Time

	earlier *group // the calls before this one in its transaction
	own     batch

	readOnly bool
	wrote    bool
	sent     bool // the database has some of this call's writes
}

// ends is where the log and the journal end.
type ends struct {
	size int64
	last format.Time // of the last leaf
	tip  format.Tip
}

var endsKey = rowKey{table: endsView}

func newTx(ctx context.Context, c *conn, earlier *group) *Tx {
	return &Tx{conn: c, ctx: ctx, earlier: earlier, own: newBatch()}
}

// stampName is where the state holds the stamp of the last commit: see [cache].
const stampName = "commit"

// stamp returns that of the last commit, and checks the schema's version.
func (t *Tx) stamp() (stamp string) {
	var version int
	t.stored(`SELECT version, coalesce((SELECT value FROM state WHERE name = $1), '') FROM schema_version`, stampName).into(&version, &stamp)
	if version != len(migrations) {
		t.must(attest.Unavailable.Errorf("the ledger's schema now has version %d, and this release writes %d: start the release that migrated it", version, len(migrations)))
	}
	return stamp
}

// start reads what every call needs, and dates the call.
func (t *Tx) start(now time.Time) {
	t.ends = lookup(t, endsKey, func() (e ends, _ int) {
		var line []byte
		t.stored(`SELECT coalesce(l.idx + 1, 0), coalesce(l.time, 0), coalesce(j.length, 0), j.line FROM schema_version
			LEFT JOIN (SELECT idx, time FROM log ORDER BY idx DESC LIMIT 1) AS l ON true
			LEFT JOIN (SELECT length, line FROM journal ORDER BY length DESC LIMIT 1) AS j ON true`).into(&e.size, &e.last, &e.tip.Length, &line)
		if e.tip.Length > 0 {
			e.tip.Hash = format.Sum(line)
		}
		return e, 0
	})
	t.now = max(format.At(now), t.last)
}

// Now returns the call's time, which is never before the last leaf's.
func (t *Tx) Now() format.Time { return t.now }

// SetClock dates the rest of the call, even before the last leaf. Only the root may ask for that.
func (t *Tx) SetClock(now format.Time) { t.now = now }

// Corrupt ends the call because what it read makes no sense.
func (t *Tx) Corrupt(err error) { t.must(corrupt(err)) }

func (t *Tx) must(err error) { t.conn.must(err) }

// write notes that the call writes. A caller who has left is noticed between
// statements: to interrupt one would end the transaction, which others share.
func (t *Tx) write() {
	t.must(t.ctx.Err())
	if t.readOnly {
		panic(fault{ErrReadOnly})
	}
	t.wrote = true
}

// queue has a row stored with the commit, or before the next query that could find it.
func (t *Tx) queue(key rowKey, columns ...any) {
	t.write()
	t.own.queued[key] = t.conn.values(columns)
	if len(key.name) > 1<<10 {
		t.send() // the database may object to such a key, which must not fail the whole group
	}
}

// send gives the database every write so far.
func (t *Tx) send() {
	t.earlier.send(t.conn)
	if len(t.own.queued) > 0 {
		t.beginSending()
		t.own.send(t.conn)
	}
}

func (t *Tx) beginSending() {
	if !t.sent {
		t.earlier.save(t.conn)
		t.sent = true
	}
}

// execAside runs a statement that changes nothing which is read through [lookup].
func (t *Tx) execAside(query string, args ...any) {
	t.write()
	t.earlier.send(t.conn)
	t.beginSending()
	t.conn.exec(query, args...)
}

// exec runs a statement that may change anything, so no row is remembered past it.
func (t *Tx) exec(query string, args ...any) {
	t.write()
	t.send()
	t.execAside(query, args...)
	clear(t.own.rows)
	clear(t.earlier.rows)
	t.earlier.cached = snapshot{}
}

// each calls fn for each row of a query, which sees every write so far.
func (t *Tx) each(query string, args []any, fn func(*sql.Rows) error) {
	t.send()
	t.eachStored(query, args, fn)
}

// eachStored is [Tx.each] for a query that no queued write can bear on.
func (t *Tx) eachStored(query string, args []any, fn func(*sql.Rows) error) {
	t.must(t.ctx.Err())
	t.conn.each(query, args, fn)
}

type row struct {
	tx    *Tx
	query string
	args  []any
}

// row is for a query that gives at most one.
func (t *Tx) row(query string, args ...any) row {
	t.send()
	return t.stored(query, args...)
}

// stored is [Tx.row] for a query that no queued write can bear on.
func (t *Tx) stored(query string, args ...any) row { return row{t, query, args} }

// into reports whether there was a row.
func (r row) into(columns ...any) (found bool) {
	r.tx.eachStored(r.query, r.args, func(rows *sql.Rows) error {
		found = true
		return rows.Scan(columns...)
	})
	return found
}

// list returns a T for each row, scanned into the members that columns picks.
func list[T any](t *Tx, columns func(*T) []any, query string, args ...any) []T {
	t.send()
	return listStored(t, columns, query, args...)
}

func listStored[T any](t *Tx, columns func(*T) []any, query string, args ...any) (all []T) {
	t.eachStored(query, args, func(rows *sql.Rows) error {
		all = append(all, *new(T))
		return rows.Scan(columns(&all[len(all)-1])...)
	})
	return all
}

func single[T any](v *T) []any { return []any{v} }

// placeholders returns "$1, $2, …, $n".
func placeholders(n int) string { return placeholdersFrom(0, n) }

func placeholdersFrom(before, n int) string {
	var b strings.Builder
	for i := range n {
		fmt.Fprintf(&b, ", $%d", before+i+1)
	}
	return strings.TrimPrefix(b.String(), ", ")
}
