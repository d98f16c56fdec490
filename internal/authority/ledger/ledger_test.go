//go:build unix

package ledger

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/testkit/pgtest"
)

// A maker returns a new place that holds no ledger.
type maker func(testing.TB) Place

func inFile(t testing.TB) Place { return Place{Address: filepath.Join(t.TempDir(), "a ledger?.db")} }

func onServer(s *pgtest.Server) maker {
	return func(t testing.TB) Place {
		return Place{s.NewDatabase(t), func() (string, error) { return pgtest.Password, nil }}
	}
}

var suite = map[string]func(*testing.T, maker){
	"tables":     testTables,
	"memos":      testMemos,
	"tree":       testTree,
	"time":       testTime,
	"absent":     testAbsent,
	"replicas":   testReplicas,
	"cache":      testCache,
	"group":      testGroup,
	"lostCommit": testLostCommit,
	"leaving":    testLeaving,
	"migrations": testMigrations,
	"backup":     testBackup,
	"badBackup":  testBadBackup,
	"prune":      testPrune,
}

func runSuite(t *testing.T, place maker) {
	for name, test := range suite {
		t.Run(name, func(t *testing.T) { test(t, place) })
	}
}

func TestSQLite(t *testing.T) {
	runSuite(t, inFile)
	t.Run("file", testFile)
}

func TestPostgreSQL(t *testing.T) {
	s := pgtest.Start(t)
	runSuite(t, onServer(s))
	t.Run("server", func(t *testing.T) { testServer(t, s) })
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func refused(t testing.TB, err error, reason attest.Reason, words string) {
	t.Helper()
	if attest.ReasonOf(err) != reason || !strings.Contains(err.Error(), words) {
		t.Fatalf("got %q (%v), want %q with %q", attest.ReasonOf(err), err, reason, words)
	}
}

func equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func open(t testing.TB, p Place) *Ledger {
	t.Helper()
	l, err := Open(t.Context(), p)
	check(t, err)
	t.Cleanup(func() { l.Close() })
	return l
}

func created(t testing.TB, p Place) *Ledger {
	t.Helper()
	check(t, Create(t.Context(), p))
	return open(t, p)
}

func always(fn func(*Tx)) func(*Tx) error {
	return func(tx *Tx) error {
		fn(tx)
		return nil
	}
}

func update(t testing.TB, l *Ledger, fn func(*Tx)) {
	t.Helper()
	check(t, l.Update(t.Context(), time.Now, always(fn)))
}

func id(n int) attest.ID { return format.Sum([]byte(strconv.Itoa(n))) }

var awkward = []byte("\x00\xff'\"\\\n")

func fill(tx *Tx) {
	for i := range 5 {
		tx.Append(format.KindRecord, id(i))
	}
	tx.AppendEntry(1, awkward)
	tx.Put(id(1), awkward)
	tx.Put(id(2), []byte{})
	tx.Set("é'", "007")
	tx.PutAction(&Action{ID: id(1), Actor: "agent", Progress: Pending, Since: 1 << 40, Expires: 1 << 41})
	tx.PutArguments(id(1), format.Opening{Salt: []byte("salt"), Data: awkward})
	tx.FileDecision(id(1), 2, id(2), format.Never)
	tx.FileDecision(id(1), 10, id(3), format.Never)
}

func checkFilled(t *testing.T, l *Ledger) {
	t.Helper()
	update(t, l, func(tx *Tx) {
		equal(t, tx.Size(), 5)
		equal(t, tx.Tip(), format.Tip{Length: 1, Hash: format.Sum(awkward)})
		equal(t, string(tx.Object(id(1))), string(awkward))
		equal(t, string(tx.Arguments(id(1)).Data), string(awkward))
		equal(t, tx.Get("é'"), "007")
		equal(t, tx.Action(id(1)).Since, 1<<40)
		equal(t, tx.CountPending("agent"), Backlog{Actions: 1})
		equal(t, fmt.Sprint(tx.Decisions(id(1))), fmt.Sprint([]attest.ID{id(3), id(2)}))
		equal(t, fmt.Sprint(tx.WithPrefix(id(1).Hex()[:4], 5)), fmt.Sprint([]attest.ID{id(1)}))
		equal(t, tx.Leaves(3, 1)[0].ID, id(3))
		equal(t, tx.Logged(id(4)) && !tx.Logged(id(5)), true)
	})
}

func testTables(t *testing.T, place maker) {
	l := created(t, place(t))
	update(t, l, fill)
	checkFilled(t, l)
	update(t, l, func(tx *Tx) {
		tx.Set("é'", "")
		tx.PutAction(&Action{ID: id(1), Progress: Unsettled, Gateway: "gateway"})
	})
	update(t, l, func(tx *Tx) {
		equal(t, tx.Get("é'"), "")
		equal(t, len(slices.Collect(tx.PendingActions("", Action{}))), 0)
		equal(t, tx.ClaimedActions("gateway", Unsettled, 0)[0].Actor, "agent")
	})
}

// treeHash is RFC 6962's definition.
func treeHash(leaves []format.Leaf) tlog.Hash {
	if len(leaves) == 1 {
		return leaves[0].Hash()
	}
	k := 1
	for 2*k < len(leaves) {
		k *= 2
	}
	return tlog.NodeHash(treeHash(leaves[:k]), treeHash(leaves[k:]))
}

func testTree(t *testing.T, place maker) {
	l := created(t, place(t))
	for n := range 12 {
		update(t, l, func(tx *Tx) {
			for range n {
				tx.Append(format.KindRecord, id(int(tx.Size())))
			}
		})
	}
	for i := range int64(66) {
		update(t, l, func(tx *Tx) {
			leaves := tx.Leaves(0, 100)
			whole, part := treeHash(leaves), treeHash(leaves[:i+1])
			equal(t, tx.TreeHash(i+1), part)
			check(t, tlog.CheckRecord(tx.ProveLeaf(i, tx.Size()).Hashes, 66, whole, i, leaves[i].Hash()))
			check(t, tlog.CheckTree(tx.ProveTree(i+1, tx.Size()), 66, whole, i+1, part))
		})
	}
	update(t, l, func(tx *Tx) { tx.exec(`DELETE FROM log WHERE idx = 63`) })
	refused(t, l.Update(t.Context(), time.Now, always(func(tx *Tx) { tx.TreeHash(66) })), attest.Unavailable, "damaged")
}

func testTime(t *testing.T, place maker) {
	l := created(t, place(t))
	for i, step := range [][2]int64{{100, 100}, {50, 100}, {200, 200}} {
		check(t, l.Update(t.Context(), func() time.Time { return time.Unix(step[0], 0) }, always(func(tx *Tx) {
			equal(t, int64(tx.Now()), step[1])
			tx.Append(format.KindRecord, id(i))
		})))
	}
	update(t, l, func(tx *Tx) { equal(t, tx.FirstSince(101), 2) })
}

func testAbsent(t *testing.T, place maker) {
	p := place(t)
	_, err := Open(t.Context(), p)
	refused(t, err, attest.Unavailable, "ledger")
	l := created(t, p)
	update(t, l, fill)
	refused(t, Create(t.Context(), p), attest.BadInput, "never overwritten")
	checkFilled(t, l)
	check(t, l.Close())
	refused(t, l.Update(t.Context(), time.Now, nil), attest.Unavailable, "closed")
}

func testReplicas(t *testing.T, place maker) {
	p := place(t)
	replicas := []*Ledger{created(t, p), open(t, p)}
	var wg sync.WaitGroup
	for i := range 16 {
		wg.Go(func() {
			for j := range 20 {
				err := replicas[i%2].Update(t.Context(), time.Now, func(tx *Tx) error {
					n, _ := strconv.Atoi(tx.Get("n"))
					tx.Set("n", strconv.Itoa(n+1))
					if tx.Append(format.KindRecord, id(n)); j%4 == 0 {
						return errChanged
					}
					return nil
				})
				equal(t, errors.Is(err, errChanged), j%4 == 0)
			}
		})
	}
	wg.Wait()
	update(t, replicas[0], func(tx *Tx) {
		equal(t, tx.Get("n"), "240")
		equal(t, tx.TreeHash(240), treeHash(tx.Leaves(0, 1000)))
	})
}

var errChanged = errors.New("changed its mind")

func testLeaving(t *testing.T, place maker) {
	p := place(t)
	holder, other := created(t, p), open(t, p)
	update(t, holder, func(*Tx) {
		for _, l := range []*Ledger{holder, other} {
			ctx, cancel := context.WithTimeout(t.Context(), 30*time.Millisecond)
			refused(t, l.Update(ctx, time.Now, always(func(*Tx) { t.Error("it ran without the lock") })), attest.Unavailable, "deadline")
			cancel()
		}
	})
	update(t, other, fill)
	checkFilled(t, holder)
}

func testMigrations(t *testing.T, place maker) {
	p := place(t)
	old := created(t, p)
	update(t, old, fill)
	var backup bytes.Buffer
	_, err := old.Backup(t.Context(), &backup)
	check(t, err)

	released := migrations
	defer func() { migrations = released }()
	const add = `CREATE TABLE notes (name {key} PRIMARY KEY); INSERT INTO notes SELECT name FROM state WHERE name <> 'commit'`
	migrations = append(slices.Clip(released), add, `SELECT nonsense FROM notes`)
	_, err = Open(t.Context(), p)
	refused(t, err, attest.Unavailable, "nonsense")

	migrations = append(slices.Clip(released), add) // which fails if the last try left its table
	restored := place(t)
	_, err = Restore(t.Context(), restored, &backup, always(func(*Tx) {}))
	check(t, err)
	for _, l := range []*Ledger{open(t, p), open(t, p), open(t, restored)} {
		checkFilled(t, l)
		update(t, l, func(tx *Tx) { equal(t, fmt.Sprint(list(tx, single[string], `SELECT name FROM notes`)), "[é']") })
	}
	_, err = old.Backup(t.Context(), &backup)
	check(t, err)

	migrations = released
	_, err = Open(t.Context(), p)
	refused(t, err, attest.Unsupported, "newer release")
	_, err = Restore(t.Context(), place(t), &backup, nil)
	refused(t, err, attest.Unsupported, "newer release")
	refused(t, old.Update(t.Context(), time.Now, always(func(*Tx) {})), attest.Unavailable, "schema")
}

func testFile(t *testing.T) {
	p := inFile(t)
	l := created(t, p)
	update(t, l, fill)
	files, _ := os.ReadDir(filepath.Dir(p.Address))
	equal(t, len(files), 4)
	for _, f := range files {
		info, _ := f.Info()
		equal(t, info.Mode().Perm(), 0o600)
	}
	before, _ := os.ReadFile(p.Address + "-wal")
	update(t, l, func(tx *Tx) {
		var synchronous int
		tx.row(`PRAGMA synchronous`).into(&synchronous)
		equal(t, synchronous, 2)
	})
	after, _ := os.ReadFile(p.Address + "-wal")
	equal(t, bytes.Equal(before, after), true) // a call that only reads commits nothing

	update(t, l, func(tx *Tx) { tx.Set("a", "b") }) // a write waits for its group to end, so the next call begins one
	check(t, os.Remove(p.Address))
	refused(t, l.Update(t.Context(), time.Now, nil), attest.Unavailable, "moved or replaced")
	refused(t, Create(t.Context(), p), attest.BadInput, "-wal exists")

	p = inFile(t)
	check(t, os.WriteFile(p.Address, bytes.Repeat([]byte("not a database"), 1000), 0o600))
	_, err := Open(t.Context(), p)
	refused(t, err, attest.Unavailable, "damaged")
}

func testServer(t *testing.T, s *pgtest.Server) {
	p := onServer(s)(t)
	p.Address += "&synchronous_commit=off&default_transaction_isolation=serializable"
	l := created(t, p)
	update(t, l, func(tx *Tx) {
		var settings string
		tx.row(`SELECT current_setting('synchronous_commit') || ', ' || current_setting('transaction_isolation') || ', ' || (txid_current_if_assigned() IS NULL)`).into(&settings)
		equal(t, settings, "on, read committed, true") // with no id, a transaction flushes nothing
	})
	update(t, l, fill)
	refused(t, l.Update(t.Context(), time.Now, always(func(tx *Tx) { tx.Get("a\x00") })), attest.BadInput, "NUL")

	const secret = "hunter2"
	for _, address := range []string{
		"postgres://countersign:" + secret + "@" + s.Addr + "/ledger1",
		"postgres://countersign:" + secret + "%@" + s.Addr + "/ledger1",
		"postgres://127.0.0.1:" + strings.Split(s.Addr, ":")[1] + "/" + secret + "@" + s.Addr + "/ledger1",
		"postgres://" + s.Addr + "/ledger1?sslmode=wrong&password=" + secret,
		"mysql://countersign:" + secret + "@" + s.Addr,
		"host=127.0.0.1 password=" + secret,
	} {
		if _, err := Open(t.Context(), Place{Address: address}); err == nil || strings.Contains(err.Error(), secret) {
			t.Errorf("%s: %v", address, err)
		}
	}

	check(t, s.Restart())
	checkFilled(t, l) // at the first try, though its connection has died
	s.Kill()
	refused(t, l.Update(t.Context(), time.Now, nil), attest.Unavailable, "unavailable")
	check(t, s.Restart("fsync=off"))
	refused(t, l.Update(t.Context(), time.Now, nil), attest.Unavailable, "fsync off")
}

// BenchmarkUpdate appends one leaf a call.
func BenchmarkUpdate(b *testing.B) {
	run := func(b *testing.B, place maker) {
		for _, callers := range []int{1, 64} {
			b.Run(fmt.Sprint(callers, "callers"), func(b *testing.B) {
				l := created(b, place(b))
				b.ResetTimer()
				var wg sync.WaitGroup
				for i := range callers {
					wg.Go(func() {
						for n := i; n < b.N; n += callers {
							equal(b, l.Update(b.Context(), time.Now, always(func(tx *Tx) { tx.Append(format.KindRecord, id(n)) })), nil)
						}
					})
				}
				wg.Wait()
			})
		}
	}
	b.Run("SQLite", func(b *testing.B) { run(b, inFile) })
	b.Run("PostgreSQL", func(b *testing.B) { run(b, onServer(pgtest.Start(b))) })
}
