package simulation

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/countersign/countersign/internal/testkit/testenv"
)

var (
	faults = flag.Int("faults", 1000, "run histories until this many faults have struck")
	first  = flag.Uint64("seed", 1, "of the first history; each that follows takes the next")
)

const movesPerHistory = 60

// A row is a line of one of the tables that a run prints.
type row struct{ table, name string }

type tally map[row]int

const (
	faultTable   = "| Fault | Times |\n|---|---|"
	outcomeTable = "| The audit said | In truth the write | Claims |\n|---|---|---|"
)

func (t tally) sum(table string) (n int) {
	for r, count := range t {
		if r.table == table {
			n += count
		}
	}
	return n
}

func (t tally) format(table string) string {
	var lines []string
	for r, count := range t {
		if r.table == table {
			lines = append(lines, fmt.Sprintf("| %s | %d |", r.name, count))
		}
	}
	slices.Sort(lines)
	return table + "\n" + strings.Join(lines, "\n")
}

// scratch returns a folder that is in memory if it can be. No fault here needs a disk.
func scratch(t *testing.T) string {
	dir, err := os.MkdirTemp("/dev/shm", "countersign-simulation-")
	if err != nil {
		return t.TempDir()
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

// history plays one seed, lets all come to rest, and returns the invariants that it broke.
func history(t *testing.T, d *deployment, dir string, seed uint64) (w *world, err error) {
	dir = testenv.Must(os.MkdirTemp(dir, ""))
	defer os.RemoveAll(dir)
	w = newWorld(t, d, dir, seed)
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v\n%s", cause, debug.Stack())
		}
		_ = w.store.Close()
	}()
	for i := range movesPerHistory {
		if i%12 == 4 {
			w.takeCopies()
		}
		if w.step(); w.chance(0.4) {
			w.mend()
		}
		if w.wentBack && w.chance(0.15) {
			w.resume()
		}
	}
	w.settle()
	return w, w.judge()
}

// judge returns the invariants that are broken.
func (w *world) judge() (err error) {
	for _, invariant := range invariants {
		if broken := invariant.check(w); broken != nil {
			err = errors.Join(err, fmt.Errorf("invariant %q: %w", invariant.name, broken))
		}
	}
	return err
}

// settle ends the faults, and does what an operator would.
func (w *world) settle() {
	w.logf("calm")
	w.calm = true
	if w.mend(); w.wentBack {
		w.resume()
	}
	w.now = testenv.Must(w.authority.Local().Roster(w.ctx)).Time.Std() // a backup may bring back a clock that ran ahead
	for len(w.shop.late) > 0 {
		w.landLate()
	}
	for _, s := range w.stations {
		w.recoverAt(s)
	}
}

func TestHistories(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(800))
	d, dir, total, seed := found(t), scratch(t), tally{}, *first
	for ; total.sum(faultTable) < *faults; seed++ {
		w, err := history(t, d, dir, seed)
		for r, count := range w.tally {
			total[r] += count
		}
		if err != nil {
			t.Fatalf("%s\n\nafter %d faults, in the history that -seed %d -faults 1 repeats: %v", strings.Join(w.events, "\n"), total.sum(faultTable), seed, err)
		}
	}
	t.Logf("%d faults and %d claims in %d histories\n\n%s\n\n%s",
		total.sum(faultTable), total.sum(outcomeTable), seed-*first, total.format(faultTable), total.format(outcomeTable))
	// A simulation in which nothing runs would break no invariant.
	for _, name := range []string{"`confirmed` | landed", "`failed` | had no effect", "`unresolved` | had no effect", "`unobserved` | landed"} {
		if *faults >= 1000 && total[row{outcomeTable, name}] == 0 {
			t.Errorf("no claim ended as %s", name)
		}
	}
}

func TestASeedGivesOneHistory(t *testing.T) {
	d, dir := found(t), scratch(t)
	events := func(seed uint64) []string {
		w, _ := history(t, d, dir, seed)
		return w.events
	}
	for seed := range uint64(2) {
		if once, again := events(seed), events(seed); !slices.Equal(once, again) || slices.Equal(once, events(seed+100)) {
			t.Errorf("seed %d gave\n%s\n\nand then\n%s", seed, strings.Join(once, "\n"), strings.Join(again, "\n"))
		}
	}
}
