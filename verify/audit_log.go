package verify

import (
	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/replay"
	"github.com/countersign/countersign/internal/core/rules"
	"github.com/countersign/countersign/internal/format"
)

func (a *auditor) append(leaf format.Leaf) {
	at := &replay.Step{Entry: &rules.Entry{Leaf: leaf}}
	at.Index, at.Time = a.tree.size(), leaf.Time
	a.except(checkLog, at, a.replay.Append(leaf))
	date := a.dates.Of(at.Index, leaf.Time)
	if date > a.head.Time {
		a.except(checkLog, at, attest.LogMismatch.Errorf("the entry is dated after the head that vouches for it"))
	}
	a.nameLeaf(at.Index, leaf)
	a.tree.add(leaf.Hash())
	for _, seen := range a.earlier[a.tree.size()] {
		if seen != a.tree.hash() {
			a.diverged = a.tree.size()
		}
	}
	if a.report.From.IsZero() {
		a.report.From = leaf.Time.Std()
	}
	if date < a.folder.From {
		a.before++
	} else if a.folder.Holds(date) {
		a.report.Entries++
	}
}

// checkLog reports whether the leaves are the ones that the head vouches for.
func (a *auditor) checkLog() bool {
	switch log := a.head.Checkpoint; {
	case a.tree.size() < log.Size:
		a.except(checkLog, nil, attest.ExportIncomplete.Errorf("the log is cut short: it has %d of the %d entries that its head vouches for", a.tree.size(), log.Size))
	case a.tree.size() > log.Size:
		a.except(checkLog, nil, attest.ExportPadded.Errorf("the log has more than the %d entries that its head vouches for", log.Size))
	case a.tree.hash() != log.Hash:
		a.except(checkLog, nil, attest.LogMismatch.Errorf("the log is not the one that its head vouches for: an entry was changed, moved or replaced"))
	default:
		return true
	}
	return false
}
