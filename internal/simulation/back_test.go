package simulation

import (
	"bytes"
	"os"
	"slices"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/authority"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/ledger"
	"github.com/countersign/countersign/internal/testenv"
)

// A ledgerCopy is a ledger as it once was.
type ledgerCopy struct {
	file, backup []byte // one or the other
	book         book
}

// evidence is a journal or a packet, with the facts that it shows.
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
	copies := slices.DeleteFunc(slices.Clone(w.copies), func(c ledgerCopy) bool { return !fits(c) })
	if len(copies) == 0 {
		return
	}
	c := recent(w, copies)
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
			authority.Freeze(tx)
			return nil
		}))
	})
}

// resume has the root thaw a frozen ledger. It writes off what nobody can show it.
func (w *world) resume() {
	w.mend()
	check(w.store.Update(w.ctx, w.clock("authority"), func(tx *ledger.Tx) error {
		authority.Freeze(tx)
		return nil
	}))
	c := w.ceremony()
	check(c.Change(format.Change{Op: format.OpRestore, Target: c.State.Tip.Hash, Nonce: c.State.Frozen}))
	check(w.authority.Local().Submit(w.ctx, w.signedByRoot(c)))
	w.logf("the root resumes")
	w.wentBack = false
	for _, s := range w.stations {
		clear(s.seen)
	}
	w.reread()
}
