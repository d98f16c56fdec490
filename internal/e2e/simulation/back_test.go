package simulation

import (
	"bytes"
	"maps"
	"os"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/authority"
	"github.com/countersign/countersign/internal/authority/ledger"
	"github.com/countersign/countersign/internal/client/ceremony"
	"github.com/countersign/countersign/internal/core/rules"
	"github.com/countersign/countersign/internal/testkit/testenv"
	"github.com/countersign/countersign/internal/transport/directory"
)

// A ledgerCopy is a ledger as it once was.
type ledgerCopy struct {
	file, backup []byte // one or the other
	book         book
}

// evidence is a journal, with the facts that it shows.
type evidence struct {
	set   *attest.Set
	shows facts
}

// takeCopies copies the ledger in the ways that this history may put it back.
func (w *world) takeCopies() {
	if !w.without["roll back"] {
		w.copies = append(w.copies, ledgerCopy{file: w.stop(), book: w.book.clone()})
		w.start()
	}
	if !w.without["restore"] {
		var backup bytes.Buffer
		testenv.Must(w.store.Backup(w.ctx, &backup))
		w.copies = append(w.copies, ledgerCopy{backup: backup.Bytes(), book: w.book.clone()})
	}
}

// goBack has put replace the ledger with one of the copies that fit.
func (w *world) goBack(fault string, fits func(ledgerCopy) bool, put func(ledgerCopy)) {
	var fitting []int
	for i, c := range w.copies {
		if fits(c) {
			fitting = append(fitting, i)
		}
	}
	if len(fitting) == 0 {
		return
	}
	i := recent(w, fitting)
	c := w.copies[i]
	w.copies = w.copies[:i+1] // the later ones are no longer of this ledger's past
	w.fault(fault)
	w.stop()
	check(os.Remove(w.place().Address))
	put(c)
	w.book, w.wentBack = c.book.clone(), true
	for _, wr := range w.writes {
		wr.rewound = true
	}
	w.start()
	w.reread()
}

// rollBack puts an old file in the ledger's place, and tells nobody.
func (w *world) rollBack() {
	w.goBack("the ledger is rolled back in silence", func(c ledgerCopy) bool { return c.file != nil }, func(c ledgerCopy) {
		check(os.WriteFile(w.place().Address, c.file, 0o600))
	})
}

func (w *world) restore() {
	w.goBack("the ledger is restored from a backup", func(c ledgerCopy) bool { return c.backup != nil }, func(c ledgerCopy) {
		testenv.Must(ledger.Restore(w.ctx, w.place(), bytes.NewReader(c.backup), func(tx *ledger.Tx) error {
			tx.Set(rules.FrozenKey, "")
			authority.Freeze(tx)
			return nil
		}))
	})
}

// resume has the root thaw the ledger. It is given the journals that people
// kept and most gateways' memories, and writes off what none of those shows.
func (w *world) resume() {
	w.mend()
	check(w.store.Update(w.ctx, w.clock("authority"), func(tx *ledger.Tx) error {
		authority.Freeze(tx)
		return nil
	}))
	c := w.ceremony()
	given := c.State.Shown
	for _, e := range w.kept {
		given = append(given, e.set)
		maps.Copy(w.book.logged, e.shows)
	}
	for _, s := range w.stations {
		if s.unheard = !w.calm && !w.chance(0.8); !s.unheard {
			w.logf("the root is given the memory of %s", s.name)
			given = append(given, testenv.Must(directory.Memory(w.memory(s)).Evidence())...)
			w.noteRetaken(s)
		}
		clear(s.seen)
	}
	check(c.Resume(testenv.Must(c.Lost(w.ctx, w.authority.Local(), given))))
	w.logf("the root resumes")
	w.enact(c)
	w.wentBack = false
	clear(w.book.told)
}

func (w *world) noteRetaken(s *station) {
	maps.Copy(w.book.logged, s.seen.journal())
	for _, wr := range w.writes {
		if wr.station == s && !w.book.logged[wr] {
			w.book.retaken[wr] = true
		}
	}
}

func (w *world) enact(c *ceremony.Ceremony) {
	check(w.authority.Local().Submit(w.ctx, w.signedByRoot(c)))
	w.reread()
}
