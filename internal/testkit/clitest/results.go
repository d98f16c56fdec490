package clitest

import (
	"bytes"
	"path/filepath"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/internal/core/export"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

// Results returns the log's records of the calls that a host says it made.
func (h *Home) Results() (results []format.Record) {
	h.t.Helper()
	dir := filepath.Join(h.t.TempDir(), "export")
	h.Must("export", "--dir", dir)
	for _, part := range testenv.Must(filepath.Glob(filepath.Join(dir, export.StatementsDir, "*"))) {
		for line := range bytes.Lines(testenv.ReadFile(h.t, part)) {
			var r format.Record
			if json.Unmarshal(line, &r) == nil && r.Event == format.EventResult {
				results = append(results, r)
			}
		}
	}
	return results
}
