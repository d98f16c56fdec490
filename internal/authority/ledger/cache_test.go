package ledger

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"
	"time"
)

// Two replicas write, fail and read at random, and must always see what a map would hold.
func testCache(t *testing.T, place maker) {
	p := place(t)
	replicas, model := []*Ledger{created(t, p), open(t, p)}, map[string]string{}
	random := rand.New(rand.NewPCG(1, 2))
	names := []string{"a", "b", "c", "d"}
	holds := func(tx *Tx, want map[string]string) {
		t.Helper()
		for _, name := range names[random.IntN(len(names)):] {
			equal(t, tx.Get(name), want[name])
		}
	}
	change := func(l *Ledger, step int) {
		next, fails := maps.Clone(model), random.IntN(4) == 0
		err := l.Update(t.Context(), time.Now, func(tx *Tx) error {
			holds(tx, next)
			name := names[random.IntN(len(names))]
			next[name] = []string{"", fmt.Sprint(step), fmt.Sprintf("%*d", maxCachedValue+1, step)}[random.IntN(3)]
			if tx.Set(name, next[name]); random.IntN(8) == 0 {
				tx.exec(`DELETE FROM state WHERE name = 'd'`)
				delete(next, "d")
			}
			if holds(tx, next); fails {
				return errChanged
			}
			return nil
		})
		if equal(t, err != nil, fails); err == nil {
			model = next
		}
	}
	for step := range 60 {
		l := replicas[random.IntN(5)/4]
		check(t, l.Read(t.Context(), time.Now, func(tx *Tx) error {
			then := model
			for range random.IntN(8) {
				change(replicas[random.IntN(5)/4], step)
			}
			holds(tx, then)
			return nil
		}))
	}
	if err := replicas[0].Read(t.Context(), time.Now, always(func(tx *Tx) { tx.Set("a", "x") })); !errors.Is(err, ErrReadOnly) {
		t.Errorf("a read that writes gives %v", err)
	}
}

func TestASnapshotHoldsNothingOfLaterCommits(t *testing.T) {
	c, key := newCache("first"), rowKey{table: stateTable, name: "a"}
	first := c.at("first")
	for _, stamp := range []string{"second", "third", "fourth"} {
		c.publish(stamp, map[rowKey]any{key: stamp})
		if value, known := first.get(key); known || value != nil {
			t.Errorf("after the %s commit, the first holds %v", stamp, value)
		}
	}
	value, _ := c.at("third").get(key)
	equal(t, value, "third")
}
