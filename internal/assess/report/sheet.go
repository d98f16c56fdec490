package report

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/text/visible"
	"github.com/countersign/countersign/verify"
)

// A Sheet is a list of actions on its way to CSV. Its columns and the audit's
// verdict are known only at the end, so the rows wait in a temporary file.
type Sheet struct {
	spool *os.File
	size  int64
	err   error
	rows  []spooled

	approvals int             // the most that one action cites
	fields    map[string]bool // that have a column
}

// spooled says where in the file an action's draft lies.
type spooled struct{ entry, offset, size int64 }

// A draft is what is known of a row before the audit ends.
type draft struct {
	Cells     map[string]string // by column
	Approvals [][]string
	Fields    map[string]string
}

// Scripts find columns by their place, so a new one goes at the end.
var (
	columns = strings.Fields(`action entry time tool actor work binding version enforcement break_glass
		approvers dispatch outcome independence verdict reason voided message fields source seen released_by repeats custody provenance
		row audit_verdict audit_reason as_of stale`)
	approvalColumns = []string{"by", "kind", "time", "reason", "doctrine", "id", "revoked"}
)

// mostFields keeps the sheet within the width of a spreadsheet. The column "fields" holds any others.
const mostFields = 500

// ByteOrderMark tells a spreadsheet that a file is UTF-8.
const ByteOrderMark = "\uFEFF"

// NewSheet begins a list.
func NewSheet() (*Sheet, error) {
	spool, err := os.CreateTemp("", "countersign-*.rows")
	if err != nil {
		return nil, err
	}
	return &Sheet{spool: spool, approvals: 1, fields: map[string]bool{}}, nil
}

// Close discards the list.
func (s *Sheet) Close() { _, _ = s.spool.Close(), os.Remove(s.spool.Name()) }

func (s *Sheet) add(a *verify.AuditedAction) {
	s.approvals = max(s.approvals, len(a.Approvals))
	for _, name := range slices.Sorted(maps.Keys(a.Fields)) {
		if len(s.fields) < mostFields {
			s.fields[name] = true
		}
	}
	data, err := json.Marshal(draftOf(a))
	if err == nil {
		_, err = s.spool.Write(data)
	}
	s.rows = append(s.rows, spooled{a.Entry, s.size, int64(len(data))})
	s.size, s.err = s.size+int64(len(data)), cmp.Or(s.err, err)
}

func draftOf(a *verify.AuditedAction) draft {
	var provenance []string
	for _, identity := range a.Identities {
		provenance = append(provenance, identity.String())
	}
	b := a.Binding
	d := draft{Fields: a.Fields, Cells: map[string]string{
		"action": string(a.ID), "entry": strconv.FormatInt(a.Entry, 10), "time": stamp(a.ClaimedAt), "tool": a.Tool, "actor": a.Actor, "work": a.Work,
		"binding": b.Name, "version": b.Version, "enforcement": b.Enforcement, "break_glass": strconv.FormatBool(b.BreakGlass),
		"approvers": approvers(&a.Action), "dispatch": a.Dispatch, "outcome": outcomeOf(a), "independence": a.Independence,
		"verdict": string(a.Verdict), "reason": string(a.Reason), "voided": strconv.FormatBool(a.Voided), "message": a.Message,
		"source": a.Source, "seen": a.Seen, "released_by": releasers(a.ReleasedBy), "repeats": string(a.Repeats),
		"custody": string(a.Custody), "provenance": strings.Join(provenance, " | "),
	}}
	for column, cell := range d.Cells {
		d.Cells[column] = visible.Line(cell) // a message may quote half a character, which JSON cannot hold
	}
	for _, p := range a.Approvals {
		d.Approvals = append(d.Approvals, []string{p.Approver, p.Kind, stamp(p.LoggedAt), p.Reason, p.Doctrine, string(p.ID), strconv.FormatBool(p.Revoked)})
	}
	return d
}

// CSV writes the list in a's Sheet in the order of the log. It has no rows unless the log is whole.
func (a *Audit) CSV(out io.Writer) error {
	s := a.Sheet
	if !a.Whole() {
		s = &Sheet{approvals: 1}
	}
	if s.err != nil {
		return s.err
	}
	w, fields, common := csv.NewWriter(out), slices.Sorted(maps.Keys(s.fields)), a.common()
	if err := w.Write(s.heading(fields)); err != nil {
		return err
	}
	slices.SortFunc(s.rows, func(x, y spooled) int { return cmp.Compare(x.entry, y.entry) })
	for i, at := range s.rows {
		var d draft
		if err := json.UnmarshalRead(io.NewSectionReader(s.spool, at.offset, at.size), &d); err != nil {
			return err
		}
		f := finding{verify.Verdict(d.Cells["verdict"]), attest.Reason(d.Cells["reason"]), d.Cells["message"]}.or(common)
		maps.Copy(d.Cells, map[string]string{
			"verdict": string(f.Verdict), "reason": string(f.Reason), "message": f.Message, "fields": oneCell(d.Fields), "row": strconv.Itoa(i + 1),
			"audit_verdict": string(a.Verdict), "audit_reason": string(a.Reason), "as_of": stamp(a.AsOf), "stale": strconv.FormatBool(a.Stale),
		})
		if err := w.Write(s.cells(d, fields)); err != nil {
			return err
		}
	}
	w.Flush()
	return w.Error()
}

func (s *Sheet) heading(fields []string) []string {
	heading := slices.Clone(columns)
	for i := range s.approvals {
		for _, column := range approvalColumns {
			heading = append(heading, fmt.Sprintf("approval_%d_%s", i+1, column))
		}
	}
	for _, name := range fields {
		heading = append(heading, inert("field."+name))
	}
	return heading
}

func (s *Sheet) cells(d draft, fields []string) (cells []string) {
	for _, column := range columns {
		cells = append(cells, inert(d.Cells[column]))
	}
	for _, cell := range slices.Concat(d.Approvals...) {
		cells = append(cells, inert(cell))
	}
	cells = append(cells, make([]string, (s.approvals-len(d.Approvals))*len(approvalColumns))...)
	for _, name := range fields {
		cells = append(cells, fieldCell(d.Fields[name]))
	}
	return cells
}
