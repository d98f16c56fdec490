package export

import "github.com/countersign/countersign/internal/format"

// Dates says in which [Period] each leaf falls. It holds the journal's restores.
type Dates []*format.Entry

// DatesOf takes what [Entries] returns.
func DatesOf(entries map[int64]*format.Entry) (d Dates) {
	for _, e := range entries {
		if e.Op == format.OpRestore {
			d = append(d, e)
		}
	}
	return d
}

// Of returns a leaf's time, or that of a later restore which set the clock back
// before it. These dates never run backwards, so a period is one run of leaves.
func (d Dates) Of(index int64, t format.Time) format.Time {
	for _, restore := range d {
		if restore.Index > index {
			t = min(t, restore.Time)
		}
	}
	return t
}
