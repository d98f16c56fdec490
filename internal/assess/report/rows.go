package report

import (
	"cmp"
	"slices"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/verify"
)

// A finding is the verdict on one action, and why.
type finding struct {
	Verdict verify.Verdict
	Reason  attest.Reason
	Message string
}

var gravity = []verify.Verdict{verify.Valid, verify.Unconfirmed, verify.Incomplete, verify.Invalid}

// or returns the graver of two findings, and f if they are as grave.
func (f finding) or(other finding) finding {
	if slices.Index(gravity, other.Verdict) > slices.Index(gravity, f.Verdict) {
		return other
	}
	return f
}

// common returns what no action can be better than: the gravest fault of the
// head or the log that all of them rest on, such as that the export is stale.
func (a *Audit) common() finding {
	for _, e := range a.Exceptions {
		ofOtherPeriods := e.Reason == attest.AuditGap || e.Reason == attest.AuditOutdated
		if slices.Contains([]string{"journal", "log", "state", "witnesses"}, e.Check) && !ofOtherPeriods {
			return finding{e.Verdict, e.Reason, e.Message}
		}
	}
	return finding{Verdict: verify.Valid}
}

// A Row is an action as the page lists it.
type Row struct {
	*verify.AuditedAction
	Number int    // among all the period's actions, as in the CSV
	Word   string // for its verdict
	Tone   string
}

// Listed returns the actions that the page lists, in the order of the log.
func (a *Audit) Listed() (rows []Row) {
	slices.SortFunc(a.marks, func(x, y mark) int { return cmp.Compare(x.entry, y.entry) })
	slices.SortFunc(a.listed, func(x, y *verify.AuditedAction) int { return cmp.Compare(x.Entry, y.Entry) })
	common := a.common()
	for _, action := range a.listed {
		before, _ := slices.BinarySearchFunc(a.marks, action.Entry, func(m mark, entry int64) int { return cmp.Compare(m.entry, entry) })
		verdict := finding{Verdict: action.Verdict}.or(common).Verdict
		row := Row{action, before + 1, string(verdict), string(verdict)}
		switch {
		case action.Voided:
			row.Word = "voided"
		case verdict != verify.Valid:
		case action.Outcome != format.Confirmed: // its record is sound, and shows no observed effect
			row.Word, row.Tone = kinds[kindOf(action)], neutral
		case !reliable(a.Verdict):
			row.Tone = neutral
		}
		rows = append(rows, row)
	}
	return rows
}
