// Package ledger stores the log, the journal and the state of the rules in one
// SQL database, and lets one transaction change them at a time.
package ledger

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/rules"
)

// A Ledger is an open database. It is safe for concurrent use.
type Ledger struct {
	db      *sql.DB
	dialect dialect

	mu sync.Mutex
}

// A dialect is all that differs between databases.
type dialect struct {
	types *strings.Replacer // for the placeholders in the schema
	lock  string            // what a transaction runs first, if beginning does not lock
}

// Open opens a ledger that exists, and migrates it if it is older. A missing
// one is an error: an empty ledger would have nothing spent.
func Open(ctx context.Context, location string) (*Ledger, error) { return open(ctx, location, false) }

// Create makes an empty ledger where there is none.
func Create(ctx context.Context, location string) (*Ledger, error) { return open(ctx, location, true) }

func open(ctx context.Context, location string, create bool) (*Ledger, error) {
	l, err := openSQLite(location, create)
	if err != nil {
		return nil, unavailable(err)
	}
	if err := l.migrate(ctx, create); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

// Close closes the database.
func (l *Ledger) Close() error { return l.db.Close() }

func unavailable(err error) error {
	return attest.Unavailable.Errorf("the ledger is unavailable: %v", err)
}

// A fault unwinds a transaction. Were it returned instead, one unchecked error
// could read as "not spent" or "not revoked".
type fault struct{ error }

func must(err error) {
	if err != nil {
		panic(fault{err})
	}
}

// Update runs fn with the ledger locked against every other process, and
// commits durably if fn returns nil. Any fault of the database ends fn at once
// and gives [attest.Unavailable], after which the commit may or may not stand.
func (l *Ledger) Update(ctx context.Context, clock func() time.Time, fn func(*Tx) error) error {
	return l.transact(ctx, func(t *Tx) error {
		var last struct{ index, time int64 }
		if t.row(`SELECT idx, time FROM log ORDER BY idx DESC LIMIT 1`).into(&last.index, &last.time) {
			t.size = last.index + 1
		}
		t.now = max(format.At(clock()), format.Time(last.time))
		return fn(t)
	})
}

func (l *Ledger) transact(ctx context.Context, fn func(*Tx) error) (err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	defer func() {
		switch r := recover().(type) {
		case nil:
		case fault:
			err = unavailable(r)
		case rules.Corrupt:
			err = unavailable(r)
		default:
			panic(r)
		}
	}()
	tx, err := l.db.BeginTx(ctx, nil)
	must(err)
	defer tx.Rollback() //nolint:errcheck // a no-op after Commit, and a lost connection rolls back too
	t := &Tx{ctx: ctx, tx: tx}
	if l.dialect.lock != "" {
		t.exec(l.dialect.lock)
	}
	if err := fn(t); err != nil {
		return err
	}
	must(tx.Commit())
	return nil
}

// A Tx is a transaction. Its methods return no errors: see [Ledger.Update].
type Tx struct {
	ctx  context.Context
	tx   *sql.Tx
	size int64
	now  format.Time
}

// Now returns the transaction's time, which is never before the last leaf's.
func (t *Tx) Now() format.Time { return t.now }

// Corrupt ends the transaction because what it read makes no sense.
func (t *Tx) Corrupt(err error) { must(fmt.Errorf("it is damaged, so restore a backup: %w", err)) }

func (t *Tx) exec(query string, args ...any) {
	_, err := t.tx.ExecContext(t.ctx, query, args...)
	must(err)
}

type row struct{ *sql.Row }

func (t *Tx) row(query string, args ...any) row {
	return row{t.tx.QueryRowContext(t.ctx, query, args...)}
}

// into reports whether there was a row.
func (r row) into(columns ...any) bool {
	err := r.Scan(columns...)
	if errors.Is(err, sql.ErrNoRows) {
		return false
	}
	must(err)
	return true
}

// list returns a T for each row, scanned into the members that columns picks.
func list[T any](t *Tx, columns func(*T) []any, query string, args ...any) []T {
	rows, err := t.tx.QueryContext(t.ctx, query, args...)
	must(err)
	defer rows.Close()
	var all []T
	for rows.Next() {
		var v T
		must(rows.Scan(columns(&v)...))
		all = append(all, v)
	}
	must(rows.Err())
	return all
}

func single[T any](v *T) []any { return []any{v} }
