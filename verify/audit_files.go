package verify

import (
	"path"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/export"
)

func (a *auditor) padded(file string, lines int) {
	if lines > 0 {
		a.except(checkContents, nil, attest.ExportPadded.Errorf("%s has lines that no entry of the log accounts for: %d", file, lines))
	}
}

// checkFiles looks for what the log does not account for. A file that could
// not pass for evidence, such as a report saved in the folder, is only noted.
func (a *auditor) checkFiles() error {
	a.padded(export.JournalFile, a.lines.Padding())
	strays, err := a.folder.Strays(a.tree.size(), func(digest attest.ID) bool {
		_, wanted := a.originals.Load(digest)
		return wanted
	})
	for _, name := range strays {
		if hidden := path.Base(name)[0] == '.'; !hidden && (path.Ext(name) == ".jsonl" || path.Dir(name) != ".") {
			a.except(checkContents, nil, attest.ExportPadded.Errorf("%s is no part of the export, and no entry of the log accounts for it", name))
		} else {
			a.note("%s is no part of the export, and was not read.", name)
		}
	}
	return err
}
