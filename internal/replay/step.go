package replay

import (
	"io/fs"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/rules"
	"github.com/countersign/countersign/internal/signed"
	"github.com/countersign/countersign/keys"
)

// A Step is an entry of the log, as far as it could be opened.
type Step struct {
	*rules.Entry
	// Err is why it could not be. Only its place is then to be relied on.
	Err error
}

// Cited is the evidence that admitted an action, and the way to its originals.
type Cited struct {
	Binding   *format.Binding
	Evidence  []format.Evidence
	Witnesses []*signed.Certificate
	File      func(digest attest.ID) []byte // returns nil for one that is missing
}

// A Rechecker is an export's file system that can also check cited evidence
// against its originals, on any goroutine.
type Rechecker interface {
	fs.FS
	Recheck(*Cited) error
}

// Cited returns the evidence on which the step spent an action, or nil.
func (s *Step) Cited(file func(attest.ID) []byte) *Cited {
	if s.Err != nil || s.Chain == nil || s.Chain.Manifest != nil || len(s.Chain.Evidence) == 0 {
		return nil
	}
	return &Cited{s.Chain.Binding.Body, s.Chain.Evidence, s.Chain.Witnesses, file}
}

// Open is [rules.Open].
func Open(roots *keys.Roots, index int64, leaf format.Leaf, set *attest.Set) *Step {
	e, err := rules.Open(roots, index, leaf, set)
	return &Step{e, err}
}
