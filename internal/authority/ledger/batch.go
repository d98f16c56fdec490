package ledger

import (
	"maps"
	"math/bits"
	"slices"
	"strings"
)

// A table is one that actions read or write by key, or a way of reading one.
type table int

const (
	logTable table = iota
	objectsTable
	stateTable
	actionsTable
	argumentsTable
	decisionsTable
	tableCount

	endsView
	placesView
	topicsView
)

// inserts holds, for each table, what comes before and after a list of rows.
var inserts = [tableCount][2]string{
	logTable:     {`INSERT INTO log (idx, kind, id, time, hashes) VALUES `},
	objectsTable: {`INSERT INTO objects (id, data) VALUES `, ` ON CONFLICT (id) DO NOTHING`},
	stateTable:   {`INSERT INTO state (name, value) VALUES `, ` ON CONFLICT (name) DO UPDATE SET value = excluded.value`},
	actionsTable: {
		`INSERT INTO actions (id, actor, progress, since, expires, gateway, claim, receipt, argument_bytes, field_bytes) VALUES `,
		` ON CONFLICT (id) DO UPDATE SET progress = excluded.progress, since = excluded.since, gateway = excluded.gateway, claim = excluded.claim, receipt = excluded.receipt`,
	},
	argumentsTable: {`INSERT INTO arguments (action, salt, data) VALUES `},
	decisionsTable: {`INSERT INTO decisions (topic, idx, id, expires) VALUES `},
}

// A batch is writes that wait in memory, so that a group sends few statements
// and a call that fails has nothing to take back.
type batch struct {
	rows   map[rowKey]any   // what a read should now find
	queued map[rowKey][]any // the columns of what the database lacks; nil deletes a row of the state
}

func newBatch() batch { return batch{map[rowKey]any{}, map[rowKey][]any{}} }

func (b batch) add(later batch) {
	maps.Copy(b.rows, later.rows)
	maps.Copy(b.queued, later.queued)
}

// send stores what is queued.
func (b batch) send(c *conn) {
	if len(b.queued) == 0 {
		return
	}
	var rows [tableCount][][]any
	for key, columns := range b.queued {
		if columns == nil {
			c.exec(`DELETE FROM state WHERE name = $1`, key.name)
		} else {
			rows[key.table] = append(rows[key.table], columns)
		}
	}
	clear(b.queued)
	for table, left := range rows {
		for len(left) > 0 {
			n := min(1<<(bits.Len(uint(len(left)))-1), c.dialect.rowsAtOnce) // few lengths, so few statements to prepare
			c.exec(c.insert(table, n, len(left[0])), slices.Concat(left[:n]...)...)
			left = left[n:]
		}
	}
}

// insert returns the statement that stores n rows.
func (c *conn) insert(table, n, columns int) string {
	key := [2]int{table, n}
	if c.inserts[key] == "" {
		rows := make([]string, n)
		for i := range rows {
			rows[i] = "(" + placeholdersFrom(i*columns, columns) + ")"
		}
		c.inserts[key] = inserts[table][0] + strings.Join(rows, ", ") + inserts[table][1]
	}
	return c.inserts[key]
}
