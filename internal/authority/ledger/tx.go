package ledger

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/rules"
	"github.com/countersign/countersign/internal/format"
)

// A Tx is one call's view of the ledger. Its methods return no errors: see
// [Ledger.Update].
type Tx struct {
	*seen
	conn      *conn
	ctx       context.Context
	now       format.Time
	wrote     bool
	readOnly  bool
	rollbacks int64
}

// seen is what a transaction has read or written. It is forgotten with the
// lock, so it is never out of date.
type seen struct {
	size  int64
	last  format.Time // of the last leaf
	tip   format.Tip
	state map[string]string
	tree  map[int64][]byte // the hashes column, by log index
}

func newSeen() *seen { return &seen{state: map[string]string{}, tree: map[int64][]byte{}} }

// readEnds reads what every call needs: where the log and the journal end, and
// whether the ledger is frozen.
func (t *Tx) readEnds() {
	var version int
	var frozen string
	var hashes, line []byte
	t.row(`SELECT version, coalesce(l.idx + 1, 0), coalesce(l.time, 0), l.hashes, coalesce(j.length, 0), j.line,
		coalesce((SELECT value FROM state WHERE name = $1), '') FROM schema_version
		LEFT JOIN (SELECT idx, time, hashes FROM log ORDER BY idx DESC LIMIT 1) AS l ON true
		LEFT JOIN (SELECT length, line FROM journal ORDER BY length DESC LIMIT 1) AS j ON true`, rules.FrozenKey).into(&version, &t.size, &t.last, &hashes, &t.tip.Length, &line, &frozen)
	if version != len(migrations) {
		t.must(attest.Unavailable.Errorf("the ledger's schema now has version %d, and this release writes %d: start the release that migrated it", version, len(migrations)))
	}
	if t.tree[t.size-1], t.state[rules.FrozenKey] = hashes, frozen; t.tip.Length > 0 {
		t.tip.Hash = format.Sum(line)
	}
}

// Now returns the call's time, which is never before the last leaf's.
func (t *Tx) Now() format.Time { return t.now }

// SetClock dates the rest of the call, even before the last leaf. Only the root may ask for that.
func (t *Tx) SetClock(now format.Time) { t.now = now }

// Rollbacks returns a number that changes whenever writes made through this
// [Ledger] have been undone, or may have been. What was derived from earlier
// calls and kept in memory may then describe something that never happened.
func (t *Tx) Rollbacks() int64 { return t.rollbacks }

// ReadOnly makes any later write end the call.
func (t *Tx) ReadOnly() { t.readOnly = true }

// Corrupt ends the call because what it read makes no sense.
func (t *Tx) Corrupt(err error) { t.must(corrupt(err)) }

func (t *Tx) must(err error) { t.conn.must(err) }

// A caller who has left is noticed between statements. To interrupt one would
// end the transaction, which others share.
func (t *Tx) exec(query string, args ...any) {
	t.must(t.ctx.Err())
	if t.readOnly {
		t.must(errors.New("a call that only reads tried to write"))
	}
	t.wrote = true
	t.conn.exec(query, args...)
}

func (t *Tx) each(query string, args []any, fn func(*sql.Rows) error) {
	t.must(t.ctx.Err())
	t.conn.each(query, args, fn)
}

type row struct {
	tx    *Tx
	query string
	args  []any
}

// row is for a query that gives at most one.
func (t *Tx) row(query string, args ...any) row { return row{t, query, args} }

// into reports whether there was a row.
func (r row) into(columns ...any) (found bool) {
	r.tx.each(r.query, r.args, func(rows *sql.Rows) error {
		found = true
		return rows.Scan(columns...)
	})
	return found
}

// list returns a T for each row, scanned into the members that columns picks.
func list[T any](t *Tx, columns func(*T) []any, query string, args ...any) (all []T) {
	t.each(query, args, func(rows *sql.Rows) error {
		all = append(all, *new(T))
		return rows.Scan(columns(&all[len(all)-1])...)
	})
	return all
}

func single[T any](v *T) []any { return []any{v} }

// placeholders returns "$1, $2, …, $n".
func placeholders(n int) string {
	var b strings.Builder
	for i := range n {
		fmt.Fprintf(&b, ", $%d", i+1)
	}
	return strings.TrimPrefix(b.String(), ", ")
}
