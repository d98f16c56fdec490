package verify

import (
	"maps"
	"slices"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/export"
	"github.com/countersign/countersign/internal/core/journal"
	"github.com/countersign/countersign/internal/core/replay"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/revocation"
)

// newExport is the advice that an assessor can follow.
const newExport = "ask for a new export"

func (a *auditor) openJournal() (err error) {
	if a.lines, err = a.folder.Journal(); err != nil {
		return err
	}
	if a.journal, err = revocation.Open(a.Root, a.lines.Set); err != nil {
		return err
	}
	a.head = format.PredicateOf(a.lines.Find(a.journal.Head().ID())).(*format.Head)
	if a.entries, err = export.Entries(a.lines, a.head.Journal); err != nil {
		return err
	}
	for _, index := range slices.Sorted(maps.Keys(a.entries)) {
		e := a.entries[index]
		if e.Op != format.OpRevoke {
			continue
		}
		a.revoked[e.Target] = ""
		if e.Cutoff < e.Index {
			a.retroactive = append(a.retroactive, e)
		}
	}
	state := replay.NewState()
	for key, value := range a.folder.Opening {
		state.Set(key, value)
	}
	a.replay, a.dates = replay.New(state, a.entries), export.DatesOf(a.entries)
	a.date()
	return a.recall()
}

// date notes what time the export speaks of, and checks that its head is fresh.
func (a *auditor) date() {
	r, period, head := a.report, a.folder.Period, a.head
	if a.Witnesses != nil {
		var err error
		r.Witnessed, err = a.journal.Witnessed(a.lines.Set, a.Witnesses, a.Now, a.AllowStale)
		a.compared[checkWitnesses] = true
		a.except(checkWitnesses, nil, journal.Advise(err, newExport))
	}
	r.Log, r.To = head.Checkpoint.Origin, head.Time.Std()
	r.AsOf, r.Stale = date(a.journal, r.Witnessed, a.Now)
	if period.From != 0 {
		r.From = period.From.Std()
	}
	if period.Over(head.Time) {
		r.To = period.To.Std()
	}
	switch stale := a.journal.Fresh(a.Now); {
	case stale != nil && a.Now.Before(head.Time.Std()):
		a.except(checkJournal, nil, stale)
	case stale != nil && !a.AllowStale:
		a.except(checkJournal, nil, attest.HeadStale.Errorf("the export's head expired on %s, so later revocations are unknown: ask for a new export, or accept the old date with --allow-stale", head.NotAfter))
	}
}
