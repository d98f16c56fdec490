package offline

import (
	"os"

	"github.com/countersign/countersign/internal/assess/report"
	"github.com/countersign/countersign/internal/text/textfile"
)

// publishSheet writes the list of actions a row at a time, if a file was named
// for it. A file is for a spreadsheet, which needs a byte-order mark, and
// standard output is for a script, which would take that for part of a name.
func (p Program) publishSheet(path string, page *report.Audit) error {
	switch path {
	case "":
		return nil
	case "-":
		p.Answered = true
		return page.CSV(p.Stdout)
	}
	err := textfile.ReplaceWith(path, 0o644, func(w *os.File) error {
		if _, err := w.WriteString(report.ByteOrderMark); err != nil {
			return err
		}
		return page.CSV(w)
	})
	if err == nil {
		p.Say("Wrote %s.", path)
	}
	return err
}
