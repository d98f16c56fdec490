package ledger

import (
	"database/sql"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/text/textfile"
)

func connectSQLite(path string) (*Ledger, error) {
	// To open and close the file here would drop the locks of this process on it.
	opened, err := os.Stat(path)
	if err != nil {
		return nil, unavailable(err)
	}
	options := url.Values{
		"mode":    {"rw"},
		"_pragma": {"busy_timeout(55000)", "journal_mode(WAL)", "synchronous(FULL)", "fullfsync(on)"},
	}
	name := url.URL{Path: filepath.ToSlash(path)}
	db, err := sql.Open("sqlite", "file:"+name.EscapedPath()+"?"+options.Encode())
	if err != nil {
		return nil, unavailable(err)
	}
	db.SetMaxIdleConns(0)
	return &Ledger{db: db, disk: disk(path), dialect: dialect{
		types:    strings.NewReplacer("{key}", "TEXT", "{bytes}", "BLOB", "{number}", "INTEGER"),
		begin:    "BEGIN IMMEDIATE",
		holds:    "instr(data, $2) > 0",
		snapshot: "BEGIN", rowsAtOnce: 4, local: true,
		classify: classifySQLite, compact: compactSQLite,
		present: func() error {
			// Or else claims would go on, in a file that nobody else can see.
			if now, err := os.Stat(path); err != nil || !os.SameFile(opened, now) {
				return attest.Unavailable.Errorf("%s was moved or replaced while it was open: start this process again", path)
			}
			return nil
		},
	}}, nil
}

func classifySQLite(err error) class {
	e, ok := errors.AsType[*sqlite.Error](err)
	if !ok {
		return unknown
	}
	switch code := e.Code() & 0xff; {
	case code == codes.SQLITE_CORRUPT || code == codes.SQLITE_NOTADB:
		return damaged
	case code == codes.SQLITE_FULL || code == codes.SQLITE_IOERR || code == codes.SQLITE_READONLY || code == codes.SQLITE_CANTOPEN:
		return unwritable
	case code == codes.SQLITE_ERROR && strings.Contains(e.Error(), "no such table"):
		return noTable
	}
	return unknown
}

// createFile has build make a database under another name, and then puts it
// in place. The file is private, since it holds raw arguments.
func createFile(path string, build func(Place) error) error {
	// SQLite would apply the write-ahead log of an earlier database to this one.
	for _, name := range []string{path, path + "-wal"} {
		if _, err := os.Lstat(name); err == nil {
			return attest.BadInput.Errorf("%s exists, and a ledger is never overwritten: stop what uses it, and move %s* aside", name, path)
		}
	}
	err := textfile.CreateWith(path, 0o600, func(f *os.File) error { return build(Place{Address: f.Name()}) })
	if errors.Is(err, fs.ErrExist) {
		return errExists
	}
	if err == nil {
		disk(path).refill()
	}
	return err
}
