package verify

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/replay"
	"github.com/countersign/countersign/internal/core/rules"
	"github.com/countersign/countersign/internal/format"
)

// changed lists a change of authority. Certificates are too routine for that.
func (a *auditor) changed(s *replay.Step, err error) {
	change := Change{Entry: s.Index, Time: s.Time.Std(), Op: string(s.Leaf.Kind), By: rules.RootName, Fault: attest.ReasonOf(err)}
	if s.Releases() && err == nil {
		a.checkReleaser(s)
	}
	switch {
	case s.Leaf.Kind == format.KindCertificate:
		return
	case s.Binding != nil:
		change.Subject = fmt.Sprintf("%s version %s", s.Binding.Body.Name, s.Binding.Body.Version)
	case s.Change != nil:
		c := s.Change.Body
		change.Op, change.Subject, change.Reason = c.Op, cmp.Or(c.Work, a.nameOf(c.Target)), c.Reason
		if c.Suspended != (format.Suspended{}) {
			change.Subject = c.Suspended.String()
		}
		if c.Op == format.OpResume && slices.ContainsFunc(s.Suspended, func(left rules.Suspension) bool { return left.ID == c.Target }) {
			change.Subject += ", which took more signatures"
		}
		if s.Change.By != nil {
			change.By = s.Change.By.Principal
		}
		if s.SetsClock() {
			a.note("The root set the log's time back to %s. The entries just before entry %d are dated by a clock that ran ahead.", s.Time, s.Index)
		} else if c.Op == format.OpRestore {
			a.note("The ledger was restored from a backup on %s. Whatever it held after that backup is lost, and no audit can show it.", s.Time)
		}
	default:
		change.Subject = s.Leaf.ID.Short()
	}
	if len(a.report.Changes) == format.MaxListed {
		return
	}
	a.report.Changes = append(a.report.Changes, change)
	if len(a.report.Changes) == format.MaxListed {
		a.note("Changes of authority are listed only up to entry %d.", s.Index)
	}
}

func (a *auditor) nameOf(target attest.ID) string {
	return cmp.Or(a.replay.Name(target), target.Short())
}
