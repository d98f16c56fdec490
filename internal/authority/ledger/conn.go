package ledger

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"time"

	"github.com/countersign/countersign/internal/core/rules"
)

// patience is how long the database may take over one statement, or to give the lock.
const patience = time.Minute

// A fault unwinds a call. Were it returned instead, one unchecked error could
// read as "not spent" or "not revoked".
type fault struct{ error }

// catch returns what fn returns, or the fault that ended it.
func catch(fn func() error) (err error) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case fault:
			err = r.error
		case rules.Corrupt:
			err = corrupt(r)
		default:
			panic(r)
		}
	}()
	return fn()
}

// A conn is one connection and its prepared statements. It never reconnects,
// so a statement cannot slip out of its transaction.
type conn struct {
	dialect  dialect
	sql      *sql.Conn
	prepared map[string]*sql.Stmt
	life     context.Context
	end      context.CancelCauseFunc
	watchdog *time.Timer
}

func (l *Ledger) dial(ctx context.Context) (_ *conn, err error) {
	c := &conn{dialect: l.dialect, prepared: map[string]*sql.Stmt{}}
	c.life, c.end = context.WithCancelCause(ctx)
	c.watchdog = time.AfterFunc(patience, func() { c.end(fmt.Errorf("it did not answer in %v", patience)) })
	defer c.watchdog.Stop()
	if c.sql, err = l.db.Conn(c.life); err != nil {
		c.end(nil)
		return nil, l.dialect.explain(err)
	}
	return c, nil
}

// close also rolls back, since the pool keeps no connection.
func (c *conn) close() {
	for _, s := range c.prepared {
		s.Close()
	}
	c.sql.Close()
	c.end(nil)
}

func (c *conn) must(err error) {
	if err == nil {
		return
	}
	if cause := context.Cause(c.life); cause != nil {
		err = cause
	}
	panic(fault{c.dialect.explain(err)})
}

// watch ends the connection unless what it returns is called in time.
func (c *conn) watch() func() bool {
	c.watchdog.Reset(patience)
	return c.watchdog.Stop
}

// script runs statements that have no arguments, in one round trip.
func (c *conn) script(statements string) {
	defer c.watch()()
	_, err := c.sql.ExecContext(c.life, statements)
	c.must(err)
}

// prepare also reduces named types to their values, or else a driver might
// store what their methods print.
func (c *conn) prepare(query string, args []any) (s *sql.Stmt) {
	var err error
	for i, arg := range args {
		args[i], err = driver.DefaultParameterConverter.ConvertValue(arg)
		c.must(err)
	}
	if s = c.prepared[query]; s == nil {
		s, err = c.sql.PrepareContext(c.life, query)
		c.must(err)
		c.prepared[query] = s
	}
	return s
}

func (c *conn) exec(query string, args ...any) {
	defer c.watch()()
	_, err := c.prepare(query, args).ExecContext(c.life, args...)
	c.must(err)
}

// each calls fn for each row. It must run no statement itself.
func (c *conn) each(query string, args []any, fn func(*sql.Rows) error) {
	defer c.watch()()
	rows, err := c.prepare(query, args).QueryContext(c.life, args...)
	c.must(err)
	defer rows.Close()
	for rows.Next() {
		c.watchdog.Stop() // fn may be writing to a slow pipe
		c.must(fn(rows))
		c.watchdog.Reset(patience)
	}
	c.must(errors.Join(rows.Err(), rows.Close()))
}
