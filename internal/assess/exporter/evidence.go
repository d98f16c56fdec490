package exporter

import (
	"os"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/cited"
	"github.com/countersign/countersign/internal/core/export"
	"github.com/countersign/countersign/internal/core/replay"
	"github.com/countersign/countersign/internal/format"
)

// copyEvidence saves the originals that an audit needs for a leaf. One that the
// authority lacks is for the audit to report.
func (w *writer) copyEvidence(index int64, leaf format.Leaf, set *attest.Set) error {
	c := replay.Open(w.roots, index, leaf, set).Spends()
	if c == nil {
		return nil
	}
	for _, digest := range cited.Files(c.Binding.Body, c.Evidence) {
		if err := w.copyOriginal(digest); err != nil && attest.ReasonOf(err) != attest.NotFound {
			return err
		}
	}
	return nil
}

func (w *writer) copyOriginal(digest attest.ID) error {
	if _, err := format.ParseID(string(digest)); err != nil {
		return attest.NotFound.Errorf("%.80q is no digest", digest)
	}
	name := export.EvidenceFile(digest)
	if _, err := os.Stat(w.path(name)); err == nil {
		return nil
	}
	data, err := w.source.Original(w.ctx, digest)
	if err != nil {
		return err
	}
	return w.save(name, data)
}
