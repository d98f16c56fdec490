package ledger

import (
	"context"
	"database/sql"
	"errors"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
)

// ActionsWithArguments returns, by id, at most n actions after one id that date
// from before a time and whose arguments are still kept.
func (t *Tx) ActionsWithArguments(before format.Time, after attest.ID, n int) []Action {
	return list(t, (*Action).columns, selectActions+`JOIN arguments ON action = id WHERE action > $1 AND since < $2 ORDER BY action LIMIT $3`, after, before, n)
}

// HasArguments reports whether an action's arguments are kept, without reading them.
func (t *Tx) HasArguments(action attest.ID) bool {
	return t.row(`SELECT 1 FROM arguments WHERE action = $1`, action).into(new(int))
}

// DropArguments deletes an action's arguments, with their salt.
func (t *Tx) DropArguments(action attest.ID) {
	key := rowKey{table: argumentsTable, name: string(action)}
	if t.own.queued[key] == nil {
		t.exec(`DELETE FROM arguments WHERE action = $1`, action)
		return
	}
	delete(t.own.queued, key)
	t.own.rows[key] = format.Opening{}
}

// Compact rewrites the files that held deleted arguments, which a database
// otherwise only marks as free. Calls that write wait for it.
func (l *Ledger) Compact(ctx context.Context) error {
	c, err := l.dial(ctx)
	if err != nil {
		return err
	}
	defer c.close()
	return l.dialect.explain(l.dialect.compact(ctx, c.sql))
}

func compactSQLite(ctx context.Context, c *sql.Conn) error {
	if _, err := c.ExecContext(ctx, "VACUUM"); err != nil {
		return err
	}
	var busy bool
	if err := c.QueryRowContext(ctx, "PRAGMA wal_checkpoint(TRUNCATE)").Scan(&busy, new(int), new(int)); err != nil {
		return err
	}
	if busy {
		return errors.New("a long read, such as a backup, still needs the old pages")
	}
	return nil
}

// compactPostgres does not queue for long behind a backup, since every
// proposal would queue behind it in turn. A user who does not own the table is
// only warned, so it checks that the table has a new file.
func compactPostgres(ctx context.Context, c *sql.Conn) error {
	const file = `SELECT pg_relation_filenode('arguments')::bigint`
	var before, after int64
	if err := c.QueryRowContext(ctx, file).Scan(&before); err != nil {
		return err
	}
	for _, statement := range []string{"SET lock_timeout = '5s'", "VACUUM FULL arguments"} {
		if _, err := c.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	if err := c.QueryRowContext(ctx, file).Scan(&after); err != nil {
		return err
	}
	if after == before {
		return errors.New("only the owner of the table arguments can rewrite it")
	}
	return nil
}
