package report

import (
	"encoding/csv"
	"os"
	"strconv"
	"strings"

	"github.com/countersign/countersign/internal/text/visible"
	"github.com/countersign/countersign/verify"
)

// A Sheet is a list of actions as CSV. It can be long, so it waits in a
// temporary file until the audit has shown that the log is whole.
type Sheet struct {
	spool *os.File
	w     *csv.Writer
}

const heading = "action,entry,time,tool,actor,work,binding,version,enforcement,break_glass," +
	"approvers,dispatch,outcome,independence,verdict,reason,voided,message,fields,source,seen,released_by,repeats,custody,provenance"

// NewSheet begins a list.
func NewSheet() (*Sheet, error) {
	spool, err := os.CreateTemp("", "countersign-*.csv")
	if err != nil {
		return nil, err
	}
	s := &Sheet{spool, csv.NewWriter(spool)}
	s.row(strings.Split(heading, ",")...)
	return s, nil
}

// Close discards the list.
func (s *Sheet) Close() { _, _ = s.spool.Close(), os.Remove(s.spool.Name()) }

// CSV returns the list in a's Sheet, which has no rows unless the log is whole.
func (a *Audit) CSV() ([]byte, error) {
	if !a.Whole() {
		return []byte(heading + "\n"), nil
	}
	a.Sheet.w.Flush()
	if a.Sheet.w.Error() != nil {
		return nil, a.Sheet.w.Error()
	}
	return os.ReadFile(a.Sheet.spool.Name())
}

func (s *Sheet) add(a *verify.AuditedAction) {
	var fields []string
	for _, pair := range visible.Pairs(a.Fields) {
		fields = append(fields, pair[0]+"="+pair[1])
	}
	var provenance []string
	for _, identity := range a.Identities {
		provenance = append(provenance, identity.String())
	}
	b := a.Binding
	s.row(string(a.ID), strconv.FormatInt(a.Entry, 10), stamp(a.ClaimedAt), a.Tool, a.Actor, a.Work, b.Name, b.Version, b.Enforcement,
		strconv.FormatBool(b.BreakGlass), approvers(&a.Action), a.Dispatch, outcomeOf(a), a.Independence,
		string(a.Verdict), string(a.Reason), strconv.FormatBool(a.Voided), a.Message, strings.Join(fields, " "),
		a.Source, a.Seen, releasers(a.ReleasedBy), string(a.Repeats), string(a.Custody), strings.Join(provenance, " | "))
}

func (s *Sheet) row(cells ...string) {
	for i, cell := range cells {
		cells[i] = inert(cell)
	}
	_ = s.w.Write(cells) // the writer keeps its error
}

// formulaMarks begin a formula in one spreadsheet or another.
const formulaMarks = "=+-@＝＋－＠"

// inert puts an apostrophe before whatever a spreadsheet could take for a
// formula. In many locales a semicolon begins a new cell, so it does so there too.
func inert(cell string) string {
	pieces := strings.Split(visible.Line(cell), ";")
	for i, piece := range pieces {
		if strings.IndexAny(strings.TrimLeft(piece, ` "`), formulaMarks) == 0 {
			pieces[i] = "'" + piece
		}
	}
	return strings.Join(pieces, ";")
}
