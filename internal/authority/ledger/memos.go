package ledger

import (
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/internal/format"
)

// A memo is what replicas must share but is no evidence, such as a session.
// Each expires, and no rule reads one.

// Memo reads a memo into v, and reports whether there is one.
func (t *Tx) Memo(name string, v any) bool {
	var data []byte
	if !t.stored(`SELECT data FROM memos WHERE name = $1 AND expires > $2`, name, t.Now()).into(&data) {
		return false
	}
	if err := json.Unmarshal(data, v); err != nil {
		t.Corrupt(fmt.Errorf("a memo: %w", err))
	}
	return true
}

// MemoNames returns the names of the memos in a folder, such as "a" for "a/b".
func (t *Tx) MemoNames(folder string) []string {
	return list(t, single[string], `SELECT name FROM memos WHERE name > $1 AND name < $2 AND expires > $3 ORDER BY name`, folder+"/", folder+"0", t.Now())
}

// PutMemo adds or replaces a memo, and clears away those that have expired.
func (t *Tx) PutMemo(name string, v any, expires format.Time) {
	data, err := json.Marshal(v)
	if err != nil {
		t.Corrupt(fmt.Errorf("a memo: %w", err))
	}
	t.execAside(`DELETE FROM memos WHERE name = $1 OR expires <= $2`, name, t.Now())
	t.execAside(`INSERT INTO memos (name, expires, data) VALUES ($1, $2, $3)`, name, expires, data)
}

// DropMemo removes a memo, if it is there.
func (t *Tx) DropMemo(name string) { t.execAside(`DELETE FROM memos WHERE name = $1`, name) }

// DropMemos removes every memo.
func (t *Tx) DropMemos() { t.execAside(`DELETE FROM memos`) }
