package ledger

import (
	"fmt"
	"iter"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
)

// A Span is a part of the index of actions.
type Span struct {
	Actor    string      // or "" for everyone's
	Progress string      // or "" for any
	Since    format.Time // the first time that it holds
	Before   Action      // it holds the rows before this one, by time and then by id
}

// spanRows is how many rows of a span are read at once.
const spanRows = 256

// query returns what reads a span, and its arguments after the first three.
func (s Span) query() (query string, args []any) {
	where := `WHERE since >= $1 AND (since, id) < ($2, $3)`
	for _, c := range [][2]string{{"actor", s.Actor}, {"progress", s.Progress}} {
		if c[1] != "" {
			args = append(args, c[1])
			where += fmt.Sprintf(` AND %s = $%d`, c[0], 3+len(args))
		}
	}
	// A plus keeps a database from walking all of history for the few rows of one progress.
	order := `since`
	if s.Progress != "" {
		order = `+since`
	}
	return fmt.Sprintf(`%s%s ORDER BY %s DESC, id DESC LIMIT %d`, selectActions, where, order, spanRows), args
}

// ActionsIn yields the actions of a span, newest first.
func (t *Tx) ActionsIn(s Span) iter.Seq[Action] {
	query, args := s.query()
	return func(yield func(Action) bool) {
		for last := s.Before; ; {
			rows := list(t, (*Action).columns, query, append([]any{s.Since, last.Since, last.ID}, args...)...)
			for _, last = range rows {
				if !yield(last) {
					return
				}
			}
			if len(rows) < spanRows {
				return
			}
		}
	}
}

// RecordsAt returns the records that were logged at a time and that hold an id.
func (t *Tx) RecordsAt(at format.Time, holding attest.ID) [][]byte {
	query := `SELECT data FROM log JOIN objects USING (id) WHERE kind = 'record' AND time = $1 AND ` + t.conn.dialect.holds
	return list(t, single[[]byte], query, at, []byte(holding))
}

// StandingDecisions returns the n standing decisions that run out last, if that is after a time.
func (t *Tx) StandingDecisions(after format.Time, n int) []attest.ID {
	return list(t, single[attest.ID], `SELECT id FROM (
		SELECT id, idx FROM decisions WHERE expires > $1 AND expires < 253402300799 ORDER BY expires DESC LIMIT $2
	) AS standing ORDER BY idx DESC`, after, n)
}

// NamesIn returns at most n names in a folder of the rules' state, such as "b"
// of "a/b" in "a", that come after one.
func (t *Tx) NamesIn(folder, after string, n int) []string {
	names := list(t, single[string], `SELECT name FROM state WHERE name > $1 AND name < $2 ORDER BY name LIMIT $3`, folder+"/"+after, folder+"0", n)
	for i := range names {
		names[i] = names[i][len(folder)+1:]
	}
	return names
}
