package verify

import (
	"context"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/export"
	"github.com/countersign/countersign/internal/core/replay"
	"github.com/countersign/countersign/internal/format"
)

// A part is a stretch of the log on its way through the audit.
type part struct {
	*export.Part
	journaled map[int64]*attest.Set
	steps     []*replay.Step // nil for a leaf that the export need not open
	evidence  []rechecked    // of each step
	padding   int
	fault     error // of the file of statements
}

func (a *auditor) parts(yield func(*part) bool) {
	for leaves := range a.folder.Parts() {
		p := &part{Part: leaves, journaled: map[int64]*attest.Set{}}
		for i, leaf := range p.Leaves {
			if index := p.First + int64(i); a.entries[index] != nil {
				p.journaled[index] = export.Gather(a.lines, leaf)
			}
		}
		// One part past the head is enough to show that the log goes on.
		if !yield(p) || p.First >= a.head.Checkpoint.Size {
			return
		}
	}
}

func (a *auditor) openPart(p *part) *part {
	var own *export.Bundle
	own, p.fault = a.folder.Statements(p.Part, a.lines)
	p.steps, p.evidence = make([]*replay.Step, len(p.Leaves)), make([]rechecked, len(p.Leaves))
	for i, leaf := range p.Leaves {
		index, period := p.First+int64(i), a.folder.Period
		set, date := p.journaled[index], a.dates.Of(index, leaf.Time)
		if set == nil && (period.Holds(date) || replay.Journaled(leaf.Kind) || leaf.Kind == format.KindState ||
			period.Over(date) && leaf.Kind == format.KindManifest && own.Find(leaf.ID) != nil) {
			set = export.Gather(own, leaf)
		}
		if set == nil {
			continue
		}
		p.steps[i] = replay.Open(a.journal.Roots(), index, leaf, set)
		if c := p.steps[i].Spends(); c != nil {
			p.evidence[i] = a.recheck(c)
		}
	}
	p.padding = own.Padding()
	return p
}

func (a *auditor) replayPart(ctx context.Context, p *part) error {
	for _, err := range []error{ctx.Err(), p.Err, p.fault} {
		if unreadable(err) {
			return err
		}
	}
	for i, leaf := range p.Leaves {
		a.append(leaf)
		if s := p.steps[i]; s != nil {
			a.apply(s, p.evidence[i])
		}
	}
	a.except(checkLog, nil, p.Err)
	a.except(checkContents, nil, p.fault)
	a.padded(export.PartFile(p.First), p.padding)
	if a.Progress != nil {
		a.Progress(a.tree.size(), a.head.Checkpoint.Size)
	}
	return nil
}
