package ledger

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/countersign/countersign/attest"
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
	inserts  map[[2]int]string // by table and number of rows
	failed   error             // the database's last objection
	life     context.Context
	end      context.CancelCauseFunc
	watchdog *time.Timer
}

func (l *Ledger) dial(ctx context.Context) (_ *conn, err error) {
	c := &conn{dialect: l.dialect, prepared: map[string]*sql.Stmt{}, inserts: map[[2]int]string{}}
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

// check is [conn.must] for an error of the database, which may have ended the transaction.
func (c *conn) check(err error) {
	if err != nil {
		c.failed = c.dialect.explain(cmp.Or(context.Cause(c.life), err))
		panic(fault{c.failed})
	}
}

// context returns the one for a statement. One that can be cancelled costs the drivers a goroutine.
func (c *conn) context() context.Context {
	if c.check(c.life.Err()); c.dialect.local {
		return context.Background()
	}
	return c.life
}

// watch ends the connection unless what it returns is called in time.
func (c *conn) watch() func() bool {
	c.watchdog.Reset(patience)
	return c.watchdog.Stop
}

// script runs statements that have no arguments, in one round trip.
func (c *conn) script(statements string) {
	defer c.watch()()
	_, err := c.sql.ExecContext(c.context(), statements)
	c.check(err)
}

// values reduces named types to their values, or else a driver might store what
// their methods print. It refuses text that only some databases would take.
func (c *conn) values(args []any) []any {
	for i, arg := range args {
		value, err := driver.DefaultParameterConverter.ConvertValue(arg)
		c.must(err)
		if text, ok := value.(string); ok && (strings.Contains(text, "\x00") || !utf8.ValidString(text)) {
			c.must(attest.BadInput.Errorf("a name holds a NUL or is not UTF-8"))
		}
		args[i] = value
	}
	return args
}

func (c *conn) prepare(query string) *sql.Stmt {
	if c.prepared[query] == nil {
		s, err := c.sql.PrepareContext(c.context(), query)
		c.check(err)
		c.prepared[query] = s
	}
	return c.prepared[query]
}

func (c *conn) exec(query string, args ...any) {
	defer c.watch()()
	_, err := c.prepare(query).ExecContext(c.context(), c.values(args)...)
	c.check(err)
}

// each calls fn for each row. It must run no statement itself.
func (c *conn) each(query string, args []any, fn func(*sql.Rows) error) {
	defer c.watch()()
	rows, err := c.prepare(query).QueryContext(c.context(), c.values(args)...)
	c.check(err)
	defer rows.Close()
	for rows.Next() {
		c.watchdog.Stop() // fn may be writing to a slow pipe
		c.must(fn(rows))
		c.watchdog.Reset(patience)
	}
	c.check(errors.Join(rows.Err(), rows.Close()))
}
