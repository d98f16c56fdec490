package ledger

import (
	"database/sql"
	"fmt"
	"math/bits"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
)

// Size returns the number of leaves, which is the index of the next.
func (t *Tx) Size() int64 { return t.size }

// Append adds a leaf at the transaction's time, and returns its index.
func (t *Tx) Append(kind format.Kind, id attest.ID) int64 {
	leaf := format.Leaf{ID: id, Kind: kind, Time: t.now}
	hashes, err := tlog.StoredHashesForRecordHash(t.size, leaf.Hash(), t.hashes())
	t.must(err)
	var packed []byte
	for _, h := range hashes {
		packed = append(packed, h[:]...)
	}
	key := rowKey{table: logTable, index: t.size}
	t.queue(key, t.size, kind, id, t.now, packed)
	t.own.rows[key], t.own.rows[rowKey{table: placesView, name: string(id)}] = packed, place{t.size, t.now, true}
	t.size, t.last = t.size+1, t.now
	t.own.rows[endsKey] = t.ends
	return t.size - 1
}

// hashes reads a subtree's hash from the row of its last leaf.
func (t *Tx) hashes() tlog.HashReader {
	return tlog.HashReaderFunc(func(indexes []int64) ([]tlog.Hash, error) {
		levels, rows := make([]int, len(indexes)), make([]int64, len(indexes))
		for i, index := range indexes {
			level, n := tlog.SplitStoredHashIndex(index)
			levels[i], rows[i] = level, (n+1)<<level-1
		}
		tree := t.readTree(rows...)
		hashes := make([]tlog.Hash, len(indexes))
		for i, level := range levels {
			packed := tree[rows[i]]
			if len(packed) < (level+1)*tlog.HashSize {
				t.Corrupt(fmt.Errorf("log entry %d is missing or short", rows[i]))
			}
			copy(hashes[i][:], packed[level*tlog.HashSize:])
		}
		return hashes, nil
	})
}

// readTree returns the hashes column of some rows, in at most one query.
func (t *Tx) readTree(rows ...int64) map[int64][]byte {
	found := make(map[int64][]byte, len(rows))
	var missing []any
	for _, row := range rows {
		if packed, ok := t.known(rowKey{table: logTable, index: row}); ok {
			found[row] = packed.([]byte)
		} else {
			missing = append(missing, row)
		}
	}
	if len(missing) == 0 {
		return found
	}
	for bits.OnesCount(uint(len(missing))) != 1 { // few lengths, so few statements to prepare
		missing = append(missing, missing[0])
	}
	t.eachStored(`SELECT idx, hashes FROM log WHERE idx IN (`+placeholders(len(missing))+`)`, missing, func(r *sql.Rows) error {
		var row int64
		var packed []byte
		if err := r.Scan(&row, &packed); err != nil {
			return err
		}
		found[row] = packed
		t.remember(rowKey{table: logTable, index: row}, packed)
		return nil
	})
	return found
}

// TreeHash returns the hash of the first size leaves.
func (t *Tx) TreeHash(size int64) tlog.Hash {
	h, err := tlog.TreeHash(size, t.hashes())
	t.must(err)
	return h
}

// ProveLeaf proves that a leaf is in the tree of a size.
func (t *Tx) ProveLeaf(index, size int64) format.Proof {
	p, err := tlog.ProveRecord(size, index, t.hashes())
	t.must(err)
	return format.Proof{Hashes: p, Index: index, Size: size, Type: format.KindProof.Type()}
}

// ProveTree proves that the tree of a size extends an earlier one.
func (t *Tx) ProveTree(earlier, size int64) tlog.TreeProof {
	p, err := tlog.ProveTree(size, earlier, t.hashes())
	t.must(err)
	return p
}

// ReadTile returns the hashes in a tile of the tree.
func (t *Tx) ReadTile(tile tlog.Tile) []byte {
	data, err := tlog.ReadTileData(tile, t.hashes())
	t.must(err)
	return data
}

// Leaves returns at most n leaves, from an index on.
func (t *Tx) Leaves(from int64, n int) []format.Leaf {
	return list(t, func(l *format.Leaf) []any { return []any{&l.ID, &l.Kind, &l.Time} },
		`SELECT id, kind, time FROM log WHERE idx >= $1 ORDER BY idx LIMIT $2`, from, n)
}

type place struct {
	index  int64
	time   format.Time
	logged bool
}

// Locate returns the index and the time of the leaf that holds an id.
func (t *Tx) Locate(id attest.ID) (index int64, time format.Time, logged bool) {
	p := lookup(t, rowKey{table: placesView, name: string(id)}, func() (p place, _ int) {
		p.logged = t.stored(`SELECT idx, time FROM log WHERE id = $1`, id).into(&p.index, &p.time)
		return p, 0
	})
	return p.index, p.time, p.logged
}

// Logged reports whether a leaf holds this id.
func (t *Tx) Logged(id attest.ID) bool {
	_, _, logged := t.Locate(id)
	return logged
}

// FirstSince returns the index after that of the last leaf from before a time.
// The log is not sorted by time if the root has set its clock back.
func (t *Tx) FirstSince(since format.Time) (first int64) {
	t.row(`SELECT idx + 1 FROM log WHERE time < $1 ORDER BY idx DESC LIMIT 1`, since).into(&first)
	return first
}

// LastTime returns the time of the last leaf.
func (t *Tx) LastTime() format.Time { return t.last }

// A Mark is the end of a log at one moment.
type Mark struct {
	Size   int64
	hashes string // of the last leaf, and of the subtrees that it completes
}

// Mark returns the end of the log.
func (t *Tx) Mark() Mark { return t.markAt(t.size) }

// Holds reports whether the log still has the leaf at which it once ended.
func (t *Tx) Holds(m Mark) bool { return m.Size <= t.size && t.markAt(m.Size) == m }

func (t *Tx) markAt(size int64) Mark {
	if size == 0 {
		return Mark{}
	}
	return Mark{size, string(t.readTree(size - 1)[size-1])}
}

// Tip returns the state of the journal.
func (t *Tx) Tip() format.Tip { return t.tip }

// Journal returns the entries after the first n.
func (t *Tx) Journal(n int64) [][]byte {
	return listStored(t, single[[]byte], `SELECT line FROM journal WHERE length > $1 ORDER BY length`, n)
}

// JournalLine returns the entry that has n others before it.
func (t *Tx) JournalLine(n int64) (line []byte) {
	if !t.stored(`SELECT line FROM journal WHERE length = $1`, n+1).into(&line) {
		t.Corrupt(fmt.Errorf("journal entry %d is missing", n+1))
	}
	return line
}

// AppendEntry stores the entry that brings the journal to a length.
func (t *Tx) AppendEntry(length int64, line []byte) {
	t.execAside(`INSERT INTO journal (length, line) VALUES ($1, $2)`, length, line)
	t.tip = format.Tip{Length: length, Hash: format.Sum(line)}
	t.own.rows[endsKey] = t.ends
}
