package verify

import (
	"context"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/export"
)

func (a *auditor) padded(file string, lines int) {
	if lines > 0 {
		a.except(checkContents, nil, attest.ExportPadded.Errorf("%s has lines that no entry of the log accounts for: %d", file, lines))
	}
}

// checkFiles looks for what the log does not account for. A stray file, such as
// a report or a packet saved in the folder, is only noted unless it could bear on the verdict.
func (a *auditor) checkFiles(ctx context.Context) error {
	a.padded(export.JournalFile, a.lines.Padding())
	strays, err := a.folder.Strays(ctx, a.lines, a.tree.size(), func(digest attest.ID) bool {
		_, wanted := a.originals.Load(digest)
		return wanted
	})
	for _, stray := range strays {
		if stray.Err != nil {
			a.except(checkContents, nil, stray.Err)
		} else {
			a.note("%s is no part of the export, and was not used as evidence.", stray.Name)
		}
	}
	return err
}
