package ledger

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
)

const backupType = "urn:countersign:backup:v1"

// A Summary says how far a backup reaches.
type Summary struct {
	Schema  int         `json:"schema"`
	Log     int64       `json:"logEntries"`
	Journal int64       `json:"journalEntries"`
	Time    format.Time `json:"lastEntry"`
}

// A backupLine is one line of a backup. The first has Type and Summary; then
// each table has a line with its name and columns, and one for each row; and the
// last holds the digest of those before it, without their line ends.
type backupLine struct {
	Type    string   `json:"type,omitempty"`
	Summary *Summary `json:"summary,omitempty"`
	Table   string   `json:"table,omitempty"`
	Columns []string `json:"columns,omitempty"`
	Row     []cell   `json:"row,omitempty"`
	SHA256  string   `json:"sha256,omitempty"`
}

// A cell is a number, a string, or bytes as {"base64": …}.
type cell struct{ value any }

type blob struct {
	Base64 []byte `json:"base64"`
}

func (c cell) MarshalJSONTo(e *jsontext.Encoder) error {
	if data, ok := c.value.([]byte); ok {
		return json.MarshalEncode(e, blob{data})
	}
	return json.MarshalEncode(e, c.value)
}

func (c *cell) UnmarshalJSONFrom(d *jsontext.Decoder) (err error) {
	switch d.PeekKind() {
	case '{':
		var b blob
		err = json.UnmarshalDecode(d, &b)
		c.value = b.Base64
	case '0':
		var n int64
		err = json.UnmarshalDecode(d, &n)
		c.value = n
	default:
		err = json.UnmarshalDecode(d, &c.value)
	}
	return err
}

// Backup writes the ledger as it was at one moment, in a form that does not
// depend on the database. It holds raw arguments.
func (l *Ledger) Backup(ctx context.Context, w io.Writer) (s Summary, err error) {
	out, digest := bufio.NewWriter(w), sha256.New()
	write := func(line backupLine) {
		data, err := json.Marshal(line)
		if err == nil {
			digest.Write(data)
			_, err = out.Write(append(data, '\n'))
		}
		if err != nil {
			panic(fault{err})
		}
	}
	err = l.Read(ctx, noClock, func(t *Tx) error {
		s = Summary{Schema: len(migrations), Log: t.size, Journal: t.tip.Length, Time: t.last}
		write(backupLine{Type: backupType, Summary: &s})
		for _, table := range tables(s.Schema) {
			columns := t.columns(table)
			write(backupLine{Table: table, Columns: columns})
			row, into := make([]cell, len(columns)), make([]any, len(columns))
			for i := range row {
				into[i] = &row[i].value
			}
			t.each(`SELECT * FROM `+table, nil, func(rows *sql.Rows) error {
				t.must(rows.Scan(into...))
				write(backupLine{Row: row})
				return nil
			})
		}
		write(backupLine{SHA256: hex.EncodeToString(digest.Sum(nil))})
		return out.Flush()
	})
	return s, err
}

func (t *Tx) columns(table string) (names []string) {
	t.each(`SELECT t.* FROM schema_version LEFT JOIN `+table+` AS t ON false`, nil, func(rows *sql.Rows) (err error) {
		names, err = rows.Columns()
		return err
	})
	return names
}

// Restore makes a ledger from a backup, where there is none. Nobody can use it
// before finish has run on it, and if that fails there is still none.
func Restore(ctx context.Context, p Place, backup io.Reader, finish func(*Tx) error) (Summary, error) {
	r := newBackupReader(backup)
	s, err := r.summary()
	if err != nil {
		return s, err
	}
	return s, create(ctx, p, func(t *Tx) error {
		if err := t.migrate(0, s.Schema); err != nil {
			return err
		}
		if err := catch(func() error { return r.load(t, s.Schema) }); err != nil {
			return cmp.Or(r.drain(), err) // damage can look like any other fault
		}
		if err := t.migrate(s.Schema, len(migrations)); err != nil {
			return err
		}
		t.start(noClock())
		return finish(t)
	})
}

// noClock dates a call by the last leaf.
func noClock() time.Time { return time.Unix(0, 0) }

type backupReader struct {
	rest   *io.LimitedReader // of the line that is being read
	lines  *bufio.Reader
	digest hash.Hash
	number int
	line   backupLine
	err    error // io.EOF after a last line that is right
	unread error // why the file itself could not be read
}

func newBackupReader(backup io.Reader) *backupReader {
	rest := &io.LimitedReader{R: backup}
	return &backupReader{rest: rest, lines: bufio.NewReader(rest), digest: sha256.New()}
}

// text returns the next line that is not blank. A [bufio.Scanner] would search
// a long line from its start after every read.
func (r *backupReader) text() ([]byte, error) {
	for {
		r.rest.N = format.MaxPacket
		line, err := r.lines.ReadBytes('\n')
		if r.number++; r.rest.N == 0 {
			return nil, format.OverLimit(fmt.Sprint("line ", r.number), format.MaxPacket, "bytes")
		}
		if line = bytes.TrimSpace(line); len(line) > 0 {
			return line, nil
		} else if err != nil {
			return nil, err
		}
	}
}

// next reads a line other than the last, and reports whether there was one.
func (r *backupReader) next() bool {
	if r.line = (backupLine{}); r.err != nil {
		return false
	}
	switch text, err := r.text(); {
	case errors.Is(err, io.EOF):
		r.fail(errors.New("it is cut short"))
	case err != nil:
		r.unread = err
		r.fail(err)
	case json.Unmarshal(text, &r.line) != nil: // the error might quote raw arguments
		r.fail(fmt.Errorf("line %d is not JSON of the right shape", r.number))
	case r.line.SHA256 == "":
		r.digest.Write(text)
		return true
	case r.line.SHA256 != hex.EncodeToString(r.digest.Sum(nil)):
		r.fail(errors.New("its digest is not that of its content"))
	default:
		if _, r.err = r.text(); !errors.Is(r.err, io.EOF) {
			r.fail(cmp.Or(r.err, errors.New("it goes on after its last line")))
		}
	}
	r.line = backupLine{}
	return false
}

func (r *backupReader) fail(cause error) {
	r.err = attest.BadInput.Errorf("the backup is damaged, so nothing was restored: %v", cause)
}

// drain reads to the end, and returns nil if the backup is whole.
func (r *backupReader) drain() error {
	for r.next() { //nolint:revive // reading is all there is to do
	}
	if errors.Is(r.err, io.EOF) {
		return nil
	}
	return r.err
}

func (r *backupReader) summary() (Summary, error) {
	r.next()
	switch l := r.line; {
	case l.Type == backupType && l.Summary != nil && l.Summary.Schema > 0:
		return *l.Summary, nil
	case l.Type != backupType && strings.HasPrefix(l.Type, strings.TrimSuffix(backupType, "1")):
		return Summary{}, attest.Unsupported.Errorf("the backup is in a newer format: use a newer release")
	case r.unread != nil:
		return Summary{}, r.unread
	}
	return Summary{}, attest.BadInput.Errorf("that is not a file that `countersign ledger backup` wrote: after copying a database back by other means, run `countersign ledger resume`")
}

// load takes no name from the backup into a statement.
func (r *backupReader) load(t *Tx, schema int) error {
	r.next()
	for _, table := range tables(schema) {
		columns := t.columns(table)
		if r.line.Table != table || !slices.Equal(r.line.Columns, columns) {
			return attest.BadInput.Errorf("the backup lacks the table %s of schema version %d", table, schema)
		}
		insert := `INSERT INTO ` + table + ` VALUES (` + placeholders(len(columns)) + `)`
		for r.next() && len(r.line.Row) == len(columns) {
			values := make([]any, len(columns))
			for i, c := range r.line.Row {
				values[i] = c.value
			}
			t.execAside(insert, values...)
		}
	}
	if !errors.Is(r.err, io.EOF) {
		return attest.BadInput.Errorf("line %d of the backup does not fit schema version %d", r.number, schema)
	}
	return nil
}
