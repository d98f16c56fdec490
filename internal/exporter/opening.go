package exporter

import (
	"github.com/countersign/countersign/internal/export"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/replay"
	"github.com/countersign/countersign/keys"
)

// An opening finds what a period inherits. The ledger keeps only its present
// state, so it replays the log and notes what the period reads of the state
// that it found. The methods of a nil opening do nothing.
type opening struct {
	roots  *keys.Roots
	period export.Period
	replay *replay.Replay

	begun  bool
	before replay.State
	since  map[string]string // "" for what was removed
	read   map[string]string
}

func newOpening(roots *keys.Roots, entries map[int64]*format.Entry, period export.Period) *opening {
	o := &opening{roots: roots, period: period, before: replay.State{}, since: map[string]string{}, read: map[string]string{}}
	o.replay = replay.New(o, entries)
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

func (o *opening) open(p *part) *part {
	for i, leaf := range p.Leaves {
		if o != nil && !o.period.Over(leaf.Time) {
			p.steps = append(p.steps, replay.Open(o.roots, p.First+int64(i), leaf, p.sets[i]))
		}
	}
	return p
}

func (o *opening) apply(steps []*replay.Step) {
	for _, s := range steps {
		// An audit replays the journal for itself, and so inherits nothing from it.
		o.begun = s.Time >= o.period.From || replay.Journaled(s.Leaf.Kind)
		// A broken rule is for the audit to report, and must not stop an export.
		_, _ = o.replay.Append(s.Leaf), o.replay.Apply(s)
	}
}
