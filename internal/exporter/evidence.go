package exporter

import (
	"cmp"
	"io/fs"
	"os"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/evidence"
	"github.com/countersign/countersign/internal/export"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/replay"
)

// Files is an export, as a [replay.Rechecker].
type Files struct{ fs.FS }

// Recheck checks cited evidence against its originals. An export holds exactly
// the files that this asks for.
func (Files) Recheck(c *replay.Cited) error {
	return evidence.Recheck(c.Binding, c.Evidence, c.Witnesses, c.File)
}

func (w *writer) copyEvidence(index int64, leaf format.Leaf, set *attest.Set) (fault error) {
	cited := replay.Open(w.roots, index, leaf, set).Cited(func(digest attest.ID) []byte {
		data, err := w.original(digest)
		if attest.ReasonOf(err) != attest.NotFound {
			fault = cmp.Or(fault, err)
		}
		return data
	})
	if cited != nil {
		_ = Files{}.Recheck(cited) // what is wrong with it is for the audit to report
	}
	return fault
}

func (w *writer) original(digest attest.ID) ([]byte, error) {
	name := export.EvidenceFile(digest)
	if data, err := os.ReadFile(w.path(name)); err == nil {
		return data, nil
	}
	data, err := w.source.Original(w.ctx, digest)
	if err != nil {
		return nil, err
	}
	return data, w.save(name, data)
}
