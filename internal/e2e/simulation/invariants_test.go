package simulation

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/gateway"
	"github.com/countersign/countersign/internal/assess/exporter"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/verify"
)

// invariants hold at the end of every history.
var invariants = []struct {
	name  string
	check func(*world) error
}{
	{"once", (*world).noEffectTwice},
	{"outcomes", (*world).noFalseOutcome},
	{"revocations", (*world).nothingRanRevoked},
	{"restraints", (*world).nothingRanUnrestrained},
	{"audit", (*world).auditAgrees},
}

// noEffectTwice counts a second write as a second effect, since the target might have acted on it.
func (w *world) noEffectTwice() error {
	for _, wr := range w.writes {
		for _, earlier := range wr.despite {
			if wr.sent && (earlier.landed && !earlier.misled || earlier.sent && earlier.action == wr.action) {
				return fmt.Errorf("%s was sent after %s, which nobody had released", wr, earlier)
			}
		}
	}
	return nil
}

func (w *world) noFalseOutcome() error {
	spare := map[string]int{} // effects that have confirmed no action, by order
	for _, wr := range w.writes {
		if wr.landed {
			spare[wr.order]++
		}
	}
	for _, wr := range w.writes {
		if wr.landed && wr.outcomes[format.Failed] && !wr.misled {
			return fmt.Errorf("%s landed, and was sealed as failed", wr)
		}
		if wr.unearned {
			return fmt.Errorf("%s was confirmed, and had not landed", wr)
		}
		if w.book.outcome(wr) != format.Confirmed {
			continue
		}
		if spare[wr.order]--; spare[wr.order] < 0 {
			return fmt.Errorf("%s was confirmed by an effect that confirms another action", wr)
		}
	}
	return nil
}

func (w *world) nothingRanRevoked() error {
	for _, wr := range w.writes {
		for _, r := range w.revocations {
			if wr.sent && wr.known[r] && (r.action == wr.action || slices.Contains(wr.approvers, r.approver)) {
				return fmt.Errorf("%s ran after the revocation of %s", wr, r)
			}
		}
	}
	return nil
}

// auditAgrees exports the log and audits it. The audit must list just the
// claims that the ledger gave, each with the target's answer and with the
// outcome that a probe can now see. It must object to the open ones, and to nothing else.
func (w *world) auditAgrees() error {
	dir := filepath.Join(w.dir, "export")
	if _, err := exporter.Write(w.ctx, w.authority.Local(), dir, exporter.Options{Root: w.root}); err != nil {
		return fmt.Errorf("the export: %w", err)
	}
	audited := map[attest.ID]*verify.AuditedAction{}
	report, err := verify.Audit(w.ctx, os.DirFS(dir), verify.AuditOptions{Root: w.root, Now: w.now, Each: func(a *verify.AuditedAction) { audited[a.ID] = a }})
	if err != nil {
		return err
	}
	for _, e := range report.Exceptions {
		if e.Check != "outcomes" {
			return fmt.Errorf("the audit objects to a log that kept to the rules: %s: %s", e.Reason, e.Message)
		}
	}
	var claims int64
	for _, wr := range w.writes {
		if !w.book.logged[wr] {
			w.tally[row{outcomeTable, fmt.Sprintf("lost with a ledger | %s", wr.fate())}]++
			continue
		}
		claims++
		a := audited[wr.id]
		if err := w.agrees(wr, a); err != nil {
			return fmt.Errorf("%s: %w", wr, err)
		}
		if a.Verdict != verify.Valid && report.Verdict == verify.Valid {
			return fmt.Errorf("the audit is valid, and %s is not", wr)
		}
		w.tally[row{outcomeTable, fmt.Sprintf("`%s` | %s", a.Outcome, wr.fate())}]++
	}
	if report.Actions != claims {
		return fmt.Errorf("the audit has %d actions, and the ledger gave %d claims", report.Actions, claims)
	}
	return nil
}

func (w *world) agrees(wr *write, a *verify.AuditedAction) error {
	if a == nil || a.Outcome == "" {
		return errors.New("the audit has no packet of it")
	}
	if sealed := w.book.outcome(wr); a.Outcome != sealed {
		return fmt.Errorf("the audit says %s, and %s was sealed", a.Outcome, sealed)
	}
	// An answer cannot join a decline that another gateway sealed, once a retry has replaced that at the shop.
	overtaken := a.Outcome == format.Failed && wr.declined && w.shop.status[wr.order] == succeeded
	lost := a.Dispatch == format.DispatchUnknown && (wr.rewound || overtaken)
	if wr.sent && a.Dispatch != string(cmp.Or(wr.answer, gateway.DispatchUnknown)) && !lost {
		return fmt.Errorf("the audit says %s, and the gateway heard %q", a.Dispatch, wr.answer)
	}
	if !wr.sent && a.Dispatch != format.NotSent && a.Dispatch != format.DispatchUnknown {
		return fmt.Errorf("the audit says %s, and it was never sent", a.Dispatch)
	}
	if wr.probed && wr.landed && a.Outcome != format.Confirmed && len(w.writesOf(wr.order)) == 1 {
		return fmt.Errorf("the audit says %s of the only write of its order, which landed", a.Outcome)
	}
	open := a.Outcome == format.Unresolved || a.Outcome == format.Unobserved && a.Dispatch != format.Acknowledged
	if open && !wr.released && !wr.closed && a.Verdict == verify.Valid || !open && a.Verdict != verify.Valid {
		return fmt.Errorf("the audit calls it %s, with the outcome %s (%s)", a.Verdict, a.Outcome, a.Dispatch)
	}
	return nil
}

func (wr *write) fate() string {
	switch {
	case wr.landed:
		return "landed"
	case wr.sent:
		return "had no effect"
	}
	return "was never sent"
}
