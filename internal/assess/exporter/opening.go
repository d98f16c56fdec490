package exporter

import (
	"github.com/countersign/countersign/internal/core/export"
	"github.com/countersign/countersign/internal/core/replay"
	"github.com/countersign/countersign/internal/format"
)

// An opening finds what a period inherits. The ledger keeps only its present
// state, so it replays the log and notes what the period reads of the state
// that it found.
type opening struct {
	dates  export.Dates
	period export.Period
	replay *replay.Replay

	begun  bool
	before *replay.State
	since  map[string]string // "" for what was removed
	read   map[string]string
}

func newOpening(entries map[int64]*format.Entry, period export.Period) *opening {
	o := &opening{period: period, before: replay.NewState(), since: map[string]string{}, read: map[string]string{}}
	o.replay, o.dates = replay.New(o, entries), export.DatesOf(entries)
	return o
}

// Get implements rules.State.
func (o *opening) Get(key string) string {
	if value, written := o.since[key]; written {
		return value
	}
	value := o.before.Get(key)
	if o.begun && value != "" {
		o.read[key] = value
	}
	return value
}

// Set implements rules.State.
func (o *opening) Set(key, value string) {
	if o.begun {
		o.since[key] = value
	} else {
		o.before.Set(key, value)
	}
}

// openSteps opens the leaves that the opening state depends on. After the
// period these are the ones that an audit replays, and no others.
func (w *writer) openSteps(p *part) *part {
	if w.opening == nil {
		return p
	}
	p.steps = make([]*replay.Step, len(p.Leaves))
	for i, leaf := range p.Leaves {
		index := p.First + int64(i)
		if !w.Period.Over(w.dates.Of(index, leaf.Time)) || w.entries[index] != nil || w.covers(index, leaf, p.sets[i]) {
			p.steps[i] = replay.Open(w.roots, index, leaf, p.sets[i])
		}
	}
	return p
}

func (o *opening) apply(p *part) {
	for i, s := range p.steps {
		// A broken rule is for the audit to report, and must not stop an export.
		_ = o.replay.Append(p.Leaves[i])
		if s == nil {
			continue
		}
		// An audit replays the journal for itself, and so inherits nothing from it.
		o.begun = o.dates.Of(s.Index, s.Time) >= o.period.From || replay.Journaled(s.Leaf.Kind)
		_ = o.replay.Apply(s)
	}
}
