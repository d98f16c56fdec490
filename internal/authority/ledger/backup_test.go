//go:build unix

package ledger

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
)

func backupOf(t *testing.T, l *Ledger) string {
	t.Helper()
	var b strings.Builder
	_, err := l.Backup(t.Context(), &b)
	check(t, err)
	return b.String()
}

func restore(t *testing.T, p Place, backup string) error {
	_, err := Restore(t.Context(), p, strings.NewReader(backup), always(func(tx *Tx) { tx.Set("restored", "yes") }))
	return err
}

// meddler changes a ledger while its backup is being written.
type meddler struct {
	bytes.Buffer
	meddle func()
}

func (m *meddler) Write(p []byte) (int, error) {
	m.meddle()
	return m.Buffer.Write(p)
}

func testBackup(t *testing.T, place maker) {
	l := created(t, inFile(t))
	update(t, l, fill)
	update(t, l, func(tx *Tx) { tx.Put(id(9), make([]byte, 1<<20)) })
	there, back := place(t), inFile(t)
	check(t, restore(t, there, strings.ReplaceAll(backupOf(t, l), "\n", "\r\n\r\n")))
	l = open(t, there)
	checkFilled(t, l)
	refused(t, restore(t, there, backupOf(t, l)), attest.BadInput, "never overwritten")

	m := &meddler{meddle: func() {
		update(t, l, func(tx *Tx) {
			tx.Append(format.KindRecord, id(int(tx.Size())))
			tx.Set("é'", "later")
		})
	}}
	s, err := l.Backup(t.Context(), m)
	check(t, err)
	equal(t, s.Log, 5)
	check(t, restore(t, back, m.String()))
	l = open(t, back)
	checkFilled(t, l)
	update(t, l, func(tx *Tx) { equal(t, tx.Get("restored"), "yes") })
}

func testBadBackup(t *testing.T, place maker) {
	l := created(t, inFile(t))
	update(t, l, fill)
	good, p := backupOf(t, l), place(t)
	lines := strings.SplitAfter(good, "\n")
	for i := 1; i < len(lines)-1; i++ {
		before, after := strings.Join(lines[:i], ""), strings.Join(lines[i+1:], "")
		for _, bad := range []string{before, before + after, before + lines[i] + lines[i] + after} {
			refused(t, restore(t, p, bad), attest.BadInput, "damaged")
		}
	}
	refused(t, restore(t, p, strings.Replace(good, `"007"`, `"008"`, 1)), attest.BadInput, "digest")
	refused(t, restore(t, p, strings.Replace(good, "backup:v1", "backup:v2", 1)), attest.Unsupported, "newer")
	refused(t, restore(t, p, "SQLite format 3\x00"), attest.BadInput, "ledger resume")
	_, err := Restore(t.Context(), p, strings.NewReader(good), func(*Tx) error { return attest.RootMismatch.Errorf("not ours") })
	refused(t, err, attest.RootMismatch, "not ours")
	check(t, restore(t, p, good)) // so none of those left anything
}

// A backup is whole only with the very lines that were written.
func FuzzBackup(f *testing.F) {
	l := created(f, inFile(f))
	update(f, l, func(tx *Tx) { tx.Put(id(1), []byte("a")) })
	var b strings.Builder
	_, err := l.Backup(f.Context(), &b)
	check(f, err)
	f.Add(b.String())
	f.Fuzz(func(t *testing.T, backup string) {
		r := newBackupReader(strings.NewReader(backup))
		if _, err := r.summary(); err != nil || r.drain() != nil {
			return
		}
		lines := strings.Split(strings.TrimSpace(backup), "\n")
		digest := sha256.New()
		for _, line := range lines[:len(lines)-1] {
			digest.Write([]byte(strings.TrimSpace(line)))
		}
		var last backupLine
		check(t, json.Unmarshal([]byte(strings.TrimSpace(lines[len(lines)-1])), &last))
		equal(t, last.SHA256, hex.EncodeToString(digest.Sum(nil)))
	})
}
