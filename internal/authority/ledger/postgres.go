package ledger

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"net/url"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/countersign/countersign/attest"
)

// Each setting is made in the transaction, where no default of the server, the
// role or the address can undo it. The time-out frees the lock of a replica
// that hangs. Unlike a row's, a table's lock writes nothing that must be flushed.
var postgres = dialect{
	types:    strings.NewReplacer("{key}", `TEXT COLLATE "C"`, "{bytes}", "BYTEA", "{number}", "BIGINT"),
	begin:    "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL synchronous_commit = on",
	lock:     "; SET LOCAL idle_in_transaction_session_timeout = '30s'; LOCK TABLE schema_version IN EXCLUSIVE MODE",
	snapshot: "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
	holds:    "position($2::bytea IN data) > 0",
	classify: classifyPostgres, compact: compactPostgres, rowsAtOnce: 32,
}

func connectPostgres(p Place) (*Ledger, error) {
	config, err := parsePostgres(p.Address)
	if err != nil {
		return nil, err
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, 10*time.Second)
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "countersign")
	db := stdlib.OpenDB(*config, stdlib.OptionAfterConnect(checkDurable), stdlib.OptionBeforeConnect(func(_ context.Context, c *pgx.ConnConfig) error {
		if p.Password == nil {
			return nil
		}
		password, err := p.Password()
		c.Password = cmp.Or(password, c.Password)
		return err
	}))
	db.SetMaxIdleConns(0)
	return &Ledger{db: db, dialect: postgres}, nil
}

// parsePostgres never quotes the address: in one that is malformed, nobody can
// tell which part is the password.
func parsePostgres(address string) (*pgx.ConnConfig, error) {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "postgres" && u.Scheme != "postgresql" || u.User == nil && u.Port() != "" && strings.Contains(u.Path+u.Fragment, "@") {
		return nil, attest.BadInput.Errorf("a ledger is a file or postgres://USER@HOST:PORT/DATABASE, with the password in $PGPASSWORD or a file")
	}
	config, err := pgx.ParseConfig(address)
	if missing, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, attest.BadInput.Errorf("the ledger's address names a file that cannot be read: %v", missing)
	} else if err != nil {
		return nil, attest.BadInput.Errorf("the ledger's address, or a $PG… variable, has a setting that is not valid: check the port, sslmode and the certificates")
	}
	return config, nil
}

// checkDurable checks the one setting that a client cannot change.
func checkDurable(ctx context.Context, c *pgx.Conn) error {
	var fsync string
	err := c.QueryRow(ctx, "SHOW fsync").Scan(&fsync)
	if err == nil && fsync != "on" {
		err = attest.Unavailable.Errorf("the ledger's server runs with fsync off, so a power cut could unspend an action: turn it on")
	}
	if err != nil {
		c.Close(ctx)
	}
	return err
}

func classifyPostgres(err error) class {
	e, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return unknown
	}
	return map[string]class{"42P01": noTable, "42P07": tableExists, "XX001": damaged, "XX002": damaged, "53100": unwritable, "25006": unwritable}[e.Code]
}
