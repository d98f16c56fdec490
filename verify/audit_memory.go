package verify

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/journal"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/revocation"
)

// recall notes each state of this log that the memory holds. An audit's own is
// among them because a later head, which a packet may bring, proves nothing of it.
func (a *auditor) recall() error {
	if a.Memory == nil {
		return nil
	}
	a.audits = a.Memory.Audits(a.journal)
	texts := a.Memory.Checkpoints()
	for _, old := range a.audits {
		texts = append(texts, old.Checkpoint)
	}
	for _, text := range texts {
		var seen format.Checkpoint
		if err := seen.UnmarshalText([]byte(text)); err != nil {
			return err
		}
		if seen.Origin == a.head.Checkpoint.Origin {
			a.earlier[seen.Size] = append(a.earlier[seen.Size], seen.Hash)
		}
	}
	return nil
}

// checkMemory compares a whole log with earlier runs, and reports whether the
// memory may take this one in.
func (a *auditor) checkMemory() bool {
	if a.Memory == nil {
		return false
	}
	a.compared[checkState] = len(a.earlier) > 0
	if err := a.extendsEarlier(); err != nil {
		a.except(checkState, nil, err)
		return false
	}
	if len(a.audits) == 0 {
		if len(a.earlier) > 0 && a.before > 0 {
			a.note("The state records no earlier audit's period, so nothing shows that the entries before this one were audited.")
		}
		return true
	}
	a.report.Extends = a.predecessor()
	a.checkGaps()
	a.checkEarlierAudits()
	return true
}

func (a *auditor) extendsEarlier() error {
	var restored string
	if a.journal.Epoch() != "" {
		restored = "; a restore from a backup, which the journal shows, loses entries in this way"
	}
	if a.diverged > 0 {
		return attest.LogRewritten.Errorf("the first %d entries of the log are not the ones that an earlier run saw%s", a.diverged, restored)
	}
	for _, size := range slices.Sorted(maps.Keys(a.earlier)) {
		if size > a.tree.size() {
			return attest.LogRolledBack.Errorf("the log has %d entries, and an earlier run saw %d: this is an older export, or entries were removed%s: %s", a.tree.size(), size, restored, newExport)
		}
	}
	return journal.Advise(a.Memory.Check(a.journal), newExport)
}

// predecessor returns the audit that reaches furthest of those that begin no
// later than this one, or else the last that was made.
func (a *auditor) predecessor() *revocation.Audit {
	var best *revocation.Audit
	for _, old := range a.audits {
		if old.First <= a.before && (best == nil || old.Next >= best.Next) {
			best = &old
		}
	}
	return cmp.Or(best, new(a.audits[len(a.audits)-1]))
}

// A span is the entries of the log from first up to, and without, next.
type span struct{ first, next int64 }

func (s span) String() string {
	if s.next-s.first == 1 {
		return fmt.Sprintf("entry %d", s.first)
	}
	return fmt.Sprintf("entries %d to %d", s.first, s.next-1)
}

// without returns the parts of s that none of the others covers.
func (s span) without(others []span) (left []span) {
	slices.SortFunc(others, func(x, y span) int { return cmp.Compare(x.first, y.first) })
	for _, o := range append(others, span{s.next, s.next}) {
		if end := min(o.first, s.next); s.first < end {
			left = append(left, span{s.first, end})
		}
		s.first = max(s.first, o.next)
	}
	return left
}

// period returns the entries that this audit covers.
func (a *auditor) period() span { return span{a.before, a.before + a.report.Entries} }

// covered returns what has been audited, now or before, under a head that
// vouched for the entry at an index.
func (a *auditor) covered(index int64) []span {
	spans := []span{a.period()}
	for _, old := range a.audits {
		if old.Size() > index && old.First < old.Next {
			spans = append(spans, span{old.First, old.Next})
		}
	}
	return spans
}

// checkGaps reports the entries between audits. A gap is reported by every
// audit until one covers it, so that running again cannot make it go away.
func (a *auditor) checkGaps() {
	all := a.period()
	for _, old := range a.audits {
		all = span{min(all.first, old.First), max(all.next, old.Next)}
	}
	for _, gap := range all.without(a.covered(0)) {
		a.except(checkState, nil, attest.AuditGap.Errorf("no audit has checked %s of the log, from %s to %s: ask for an export that covers them, and audit it with this state",
			gap, a.replay.Time(gap.first), a.replay.Time(gap.next-1)))
	}
}

// checkEarlierAudits reports each revocation that reaches back into an audit
// which did not know of it. Only that period's statements can show what it voids.
func (a *auditor) checkEarlierAudits() {
	a.compared[checkRetroactive] = true
	for _, e := range a.retroactive {
		informed := a.covered(e.Index)
		for _, old := range a.audits {
			if len((span{max(e.Cutoff, old.First), min(e.Index, old.Next)}).without(informed)) > 0 {
				a.report.add(Exception{Check: checkRetroactive, Entry: new(e.Index), Time: e.Time.Std()}, attest.AuditOutdated.Errorf(
					"the revocation of %s reaches back into the audit of %s to %s, which did not know of it: ask for a new export of that period, and audit it with this state",
					a.nameOf(e.Target), format.At(old.From), format.At(old.To)))
			}
		}
	}
}

// remember gives the memory this audit and its head.
func (a *auditor) remember() {
	r, checked := a.report, a.period()
	if a.gaps || a.skipped {
		checked.next = checked.first // something was not checked, so the period is still to be audited
	}
	a.Memory.Remember(a.Root, a.lines.Set)
	a.Memory.RememberAudit(revocation.Audit{
		From: r.From, To: r.To, Verdict: string(r.Verdict), First: checked.first, Next: checked.next, Checkpoint: a.head.Checkpoint.String(),
	})
}
