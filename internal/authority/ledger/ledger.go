// Package ledger stores the log, the journal and the state of the rules in one
// SQL database, SQLite or PostgreSQL, and lets one call change them at a time.
package ledger

import (
	"context"
	"database/sql"
	"errors"
	"strings"
	"sync/atomic"
	"time"

	"github.com/countersign/countersign/attest"
)

// A Place is where a ledger is kept.
type Place struct {
	// Address is a postgres:// URL, or else the path of an SQLite file. It may
	// hold a password, so it belongs in no message.
	Address string
	// Password, if set, is asked for each new connection to a server. If it gives
	// none, $PGPASSWORD and the password file of libpq apply.
	Password func() (string, error)
}

// IsFile reports whether an address is a path, and not meant for a server.
func IsFile(address string) bool {
	return !strings.Contains(address, "://") && !strings.Contains(address, "password=")
}

// A Ledger is an open database. It is safe for concurrent use.
type Ledger struct {
	db      *sql.DB
	dialect dialect
	disk    disk
	written atomic.Pointer[time.Time] // when it last committed; nil once a write has failed since

	queue     chan request
	groupTime time.Duration
	life      context.Context // ends with Close
	stop      context.CancelFunc
	stopped   chan struct{}

	readers readers
	cache   atomic.Pointer[cache]

	turns, writes, commits atomic.Int64
}

// A dialect is all that differs between databases.
type dialect struct {
	types    *strings.Replacer // for the placeholders in the schema
	begin    string            // a transaction that commits durably
	lock     string            // to follow begin, if that does not keep other writers out
	snapshot string            // begins a transaction that reads one state and locks nothing
	holds    string            // tests that the column data holds the bytes $2
	// rowsAtOnce is the most rows that one statement inserts.
	rowsAtOnce int
	// local is set if no statement can hang, so that none need be interruptible.
	local    bool
	classify func(error) class
	compact  func(context.Context, *sql.Conn) error
	present  func() error // if set, checks that the database is still where it was opened
}

// A class is what an error of the database means.
type class int

const (
	unknown class = iota
	noTable
	tableExists
	damaged
	unwritable
)

// explain gives an error of the database its reason.
func (d dialect) explain(err error) error {
	if _, ok := errors.AsType[*attest.Error](err); ok || err == nil {
		return err
	}
	switch d.classify(err) {
	case noTable:
		return attest.Unavailable.Errorf("the database holds no ledger, or only part of one: check its address, or use `countersign ledger restore`")
	case tableExists:
		return errExists
	case damaged:
		return corrupt(err)
	case unwritable:
		return unwritableError{attest.Unavailable.Errorf("the ledger cannot be written, so check that its disk has room and that it is not read-only: %v", err)}
	}
	return unavailable(err)
}

var errExists = attest.BadInput.Errorf("there is a ledger there already, and one is never overwritten: move it aside, or name an empty database")

var errClosed = unavailable(errors.New("it is closed"))

func unavailable(err error) error {
	return attest.Unavailable.Errorf("the ledger is unavailable: %s", strings.Join(strings.Fields(err.Error()), " "))
}

func corrupt(err error) error {
	return attest.Unavailable.Errorf("the ledger is damaged, so restore a backup: %v", err)
}

// Open opens a ledger that exists, and migrates it if it is older. A missing
// one is an error: an empty ledger would have nothing spent.
func Open(ctx context.Context, p Place) (*Ledger, error) {
	l, err := connect(p)
	if err != nil {
		return nil, err
	}
	l.life, l.stop = context.WithCancel(context.Background())
	l.queue, l.groupTime, l.stopped = make(chan request), maxGroupTime, make(chan struct{})
	l.readers.places = make(chan struct{}, maxReaders)
	l.cache.Store(newCache(""))
	go l.serve(l.queue)
	// Even to read, SQLite makes files beside the ledger.
	if err := l.WithReserve(func() error { return l.upgrade(ctx) }); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

// upgrade takes the lock only if the schema is not this release's.
func (l *Ledger) upgrade(ctx context.Context) error {
	var version int
	err := l.reading(ctx, func(t *Tx) error {
		version = t.version()
		return nil
	})
	if err != nil || version == len(migrations) {
		return err
	}
	return l.alone(ctx, l.dialect.begin+l.dialect.lock, func(t *Tx) error { return t.migrate(t.version(), len(migrations)) })
}

func connect(p Place) (*Ledger, error) {
	if IsFile(p.Address) {
		return connectSQLite(p.Address)
	}
	return connectPostgres(p)
}

// Create makes an empty ledger where there is none.
func Create(ctx context.Context, p Place) error {
	return create(ctx, p, func(t *Tx) error { return t.migrate(0, len(migrations)) })
}

// create has fill make a ledger, whole or not at all.
func create(ctx context.Context, p Place, fill func(*Tx) error) error {
	build := func(p Place) error {
		l, err := connect(p)
		if err != nil {
			return err
		}
		return errors.Join(l.alone(ctx, l.dialect.begin, fill), l.db.Close())
	}
	if IsFile(p.Address) {
		return createFile(p.Address, build)
	}
	return build(p)
}

// Close closes the database. Calls that are under way may fail.
func (l *Ledger) Close() error {
	l.stop()
	<-l.stopped
	l.readers.close()
	return l.db.Close()
}

// alone runs fn in a transaction on a connection of its own.
func (l *Ledger) alone(ctx context.Context, begin string, fn func(*Tx) error) error {
	c, err := l.dial(ctx)
	if err != nil {
		return err
	}
	defer c.close()
	return catch(func() error {
		c.script(begin)
		t := newTx(ctx, c, &group{batch: newBatch()})
		if err := fn(t); err != nil {
			return err
		}
		if t.wrote {
			t.own.finish(c)
		}
		c.script("COMMIT")
		return nil
	})
}
