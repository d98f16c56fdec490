package authority

import (
	"fmt"
	"maps"
	"slices"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/authority/ledger"
	"github.com/countersign/countersign/internal/core/export"
	"github.com/countersign/countersign/internal/core/journal"
	"github.com/countersign/countersign/internal/core/replay"
	"github.com/countersign/countersign/internal/core/rules"
	"github.com/countersign/countersign/internal/evidence"
	"github.com/countersign/countersign/internal/format"
)

// migrate brings the state of a ledger that format version 1 wrote up to this
// release. The rules now remember more of the same entries, such as every name
// of an effect, so the log is put through them once again. The journal gets its tree.
func (t *tx) migrate() {
	if rules.Upgraded(t) {
		return
	}
	all := t.entriesAfter(0)
	t.tree().Add(0, all...)
	state := t.replayed(all)
	for _, key := range slices.Sorted(maps.Keys(state)) {
		t.Set(key, state[key])
	}
	for _, row := range t.ActionsThatAre(ledger.Unsettled) {
		t.track(&row)
	}
	rules.Upgrade(t)
}

func (t *tx) replayed(all []journal.Traced) rules.Map {
	entries := map[int64]*format.Entry{}
	for _, e := range all {
		entries[e.Index] = e.Entry
	}
	state := rules.Map{}
	r := replay.New(state, entries)
	for index, leaf := range t.leavesFrom(0) {
		step := replay.Open(t.Roots, index, leaf, export.Gather(archive{t}, leaf))
		if step.Err != nil {
			t.Corrupt(fmt.Errorf("entry %d: %w", index, step.Err))
		}
		if leaf.Kind == format.KindDecision && step.Decision.Body.IsStanding() {
			t.DateDecision(index, min(step.Decision.Body.NotAfter, ledger.LastStanding))
		}
		// A broken rule is for an audit to report. The action is spent all the same.
		_, _ = r.Append(leaf), r.Apply(step)
		if step.Record != nil && t.failed(step.Record) {
			step.Record.Reason = string(attest.StepFailed)
			rules.NoteResult(state, step.Record)
		}
	}
	return state
}

// failed reports whether a record is of a failed step, which version 1 did not note.
func (t *tx) failed(r *format.Record) bool {
	if r.Event != format.EventEvidence || len(r.Evidence) == 0 {
		return false
	}
	o, err := evidence.Read(t.Object(r.Evidence[0].Digest))
	return err != nil || o.Succeeded() != nil
}
