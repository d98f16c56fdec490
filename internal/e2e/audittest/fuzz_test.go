package audittest_test

import (
	"io/fs"
	"maps"
	"os"
	"testing"
	"testing/fstest"

	"github.com/countersign/countersign/internal/core/export"
	"github.com/countersign/countersign/internal/e2e/audittest"
	"github.com/countersign/countersign/verify"
)

// Whatever one file of an export is changed to, an audit that passes has seen every action.
func FuzzExport(f *testing.F) {
	forge := audittest.New(f)
	forge.Merge(1)
	folder, genuine := os.DirFS(forge.Export(export.Period{})), fstest.MapFS{}
	names := []string{export.CoverFile, export.JournalFile, export.LogFile, export.PartFile(0)}
	for i, name := range names {
		data, err := fs.ReadFile(folder, name)
		if err != nil {
			f.Fatal(err)
		}
		genuine[name] = &fstest.MapFile{Data: data}
		f.Add(uint8(i), data)
	}
	f.Fuzz(func(t *testing.T, which uint8, data []byte) {
		files, name := maps.Clone(genuine), names[int(which)%len(names)]
		files[name] = &fstest.MapFile{Data: data}
		seen := 0
		report, err := verify.Audit(t.Context(), files, verify.AuditOptions{Root: forge.Root, Now: forge.Now.Std(), Each: func(*verify.AuditedAction) { seen++ }})
		valid := err == nil && report.Verdict == verify.Valid
		switch {
		case !valid && string(data) == string(genuine[name].Data):
			t.Errorf("the export as it was made: %+v, %v", report, err)
		case valid && seen != 1 && name != export.CoverFile: // which may name another period
			t.Errorf("valid, with %d actions", seen)
		}
	})
}
