package exporter

import (
	"bufio"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/export"
	"github.com/countersign/countersign/internal/core/replay"
	"github.com/countersign/countersign/internal/format"
)

// A part is leaves, with all that the authority holds for each.
type part struct {
	export.Part
	sets  []*attest.Set
	steps []*replay.Step // nil where the opening state does not depend on the leaf
}

// parts fetches the log up to the head.
func (w *writer) parts(yield func(*part) bool) {
	size := w.head.Checkpoint.Size
	for first := int64(0); first < size; first += export.PartSize {
		p := &part{Part: export.Part{First: first}}
		p.Err = w.fetch(p, int(min(export.PartSize, size-first)))
		if !yield(p) || p.Err != nil {
			return
		}
	}
}

func (w *writer) fetch(p *part, n int) error {
	for len(p.Leaves) < n {
		from := p.First + int64(len(p.Leaves))
		page, err := w.source.Log(w.ctx, from)
		if err != nil {
			return err
		}
		if err := w.ctx.Err(); err != nil {
			return err
		}
		if len(page.Leaves) == 0 || page.Statements == nil {
			return attest.LedgerRolledBack.Errorf("the log ends at entry %d, before the head that was signed for it", from)
		}
		held := export.NewBundle(page.Statements)
		for _, leaf := range page.Leaves[:min(len(page.Leaves), n-len(p.Leaves))] {
			p.Leaves, p.sets = append(p.Leaves, leaf), append(p.sets, export.Gather(held, leaf))
		}
	}
	return nil
}

func (w *writer) copyLog(out *bufio.Writer) error {
	for p := range export.Ahead(w.parts, w.openSteps) {
		if p.Err != nil {
			return p.Err
		}
		if w.opening != nil {
			w.opening.apply(p)
		}
		for _, leaf := range p.Leaves {
			line, err := format.Marshal(leaf)
			if err == nil {
				_, err = out.Write(append(line, '\n'))
			}
			if err != nil {
				return err
			}
		}
		if err := w.file(p); err != nil {
			return err
		}
		if w.Progress != nil {
			w.Progress(p.First+int64(len(p.Leaves)), w.head.Checkpoint.Size)
		}
	}
	return nil
}

// file puts what goes with each leaf in the journal's file or in the part's own.
func (w *writer) file(p *part) error {
	own := new(attest.Set)
	for i, leaf := range p.Leaves {
		index := p.First + int64(i)
		set, journaled := p.sets[i], w.entries[index] != nil
		for e := range set.All() {
			if journaled {
				w.journal.Add(e)
			} else if !w.published[e.ID()] && w.covers(index, leaf, set) {
				own.Add(e)
			}
		}
		if w.Period.Holds(w.dates.Of(index, leaf.Time)) {
			format.LinesOf(own).Merge(format.LinesOf(set))
			if w.count(leaf, set) {
				if err := w.copyEvidence(index, leaf, set); err != nil {
					return err
				}
			}
		}
	}
	if data := own.Bytes(); len(data) > 0 {
		return w.save(export.PartFile(p.First), data)
	}
	return nil
}

// covers reports whether a leaf is in the period, or settles a claim that is.
func (w *writer) covers(index int64, leaf format.Leaf, set *attest.Set) bool {
	if date := w.dates.Of(index, leaf.Time); leaf.Kind != format.KindManifest || !w.Period.Over(date) {
		return w.Period.Holds(date)
	}
	for e := range set.All() {
		if claim, ok := format.PredicateOf(e).(*format.Claim); ok {
			return w.Period.Holds(w.dates.Of(claim.Index, claim.Time))
		}
	}
	return false
}

// count adds a leaf to the summary, and reports whether it spends an action on evidence.
func (w *writer) count(leaf format.Leaf, set *attest.Set) bool {
	var r format.Record
	if line := format.LinesOf(set).Get(leaf.ID); line != nil {
		_ = format.Unmarshal(line, &r) // it is for the audit to say what is wrong with it
	}
	w.summary.Entries++
	if leaf.Kind != format.KindClaim && r.Event != format.EventCall {
		return false
	}
	w.summary.Actions++
	for e := range set.All() {
		if grant, ok := format.PredicateOf(e).(*format.Grant); ok {
			return len(grant.Evidence) > 0
		}
	}
	return len(r.Evidence) > 0
}
