package simulation

import (
	"fmt"
	"slices"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
)

// limit is what the binding has from a move on.
var limit = format.Limit{Count: 3, Per: 120, Hard: true}

func (w *world) setLimit() {
	b := *w.published.binding.Body
	if w.skew["authority"] != 0 || len(b.Limits) > 0 {
		return
	}
	b.Limits = []format.Limit{limit}
	c := w.ceremony()
	check(c.Publish([]*format.Binding{&b}, nil, "root"))
	w.fault("the binding gets a limit")
	w.logf("limit: %v", w.authority.Local().Submit(w.ctx, w.signedByRoot(c)))
	w.reread()
}

// A suspension is the change that made it, and those who have signed its end.
type suspension struct {
	id       attest.ID
	resumers []string
}

var suspended = format.Suspended{Kind: format.SuspendActor, Name: "agent"}

// pause suspends the agent, or has people, sometimes too few, resume it.
func (w *world) pause() {
	change := func(op string, target attest.ID, name string, accepted func(attest.ID)) {
		e := w.sign(&format.Change{Op: op, Suspended: suspended, Target: target, Epoch: w.published.epoch, Nonce: format.Nonce(), Signer: w.cert[name]}, name)
		w.submit(name+" signs "+op, attest.NewSet(e), func() {
			if !w.book.logged[e.ID()] { // a copy that arrives again changes nothing
				w.book.logged[e.ID()] = true
				accepted(e.ID())
			}
		})
	}
	if w.book.suspension.id == "" {
		w.fault("the actor is suspended")
		change(format.OpSuspend, suspended.ID(), w.people(1)[0], func(id attest.ID) { w.book.suspension = suspension{id: id} })
		w.attempt()
	}
	for _, name := range w.people(pick(w, []int{1, threshold, threshold})) {
		if id := w.book.suspension.id; id != "" {
			change(format.OpResume, id, name, func(attest.ID) {
				if s := &w.book.suspension; !slices.Contains(s.resumers, name) {
					s.resumers = append(slices.Clip(s.resumers), name)
				}
			})
		}
	}
	// The ledger may rightly want more, since a signature lapses. It must not end it on fewer.
	if r, err := w.authority.Local().Restraints(w.ctx); err == nil && len(r.Suspensions) == 0 && len(w.book.suspension.resumers) >= threshold {
		w.book.suspension = suspension{}
	}
}

// noteRestraints records what a claim was made in spite of.
func (w *world) noteRestraints(wr *write, at format.Time) {
	if s := w.book.suspension; s.id != "" && len(s.resumers) < threshold {
		wr.unrestrained = "its actor was suspended"
	}
	if len(w.published.binding.Body.Limits) == 0 {
		return
	}
	wr.metered = at
	var counted int64
	for _, other := range w.writes {
		if w.book.logged[other] && other.metered > at-format.Time(limit.Per) && w.book.outcome(other) != format.Failed {
			counted++
		}
	}
	if counted > limit.Count {
		wr.unrestrained = fmt.Sprint("it was number ", counted, " in its window")
	}
}

func (w *world) nothingRanUnrestrained() error {
	for _, wr := range w.writes {
		if wr.unrestrained != "" {
			return fmt.Errorf("%s was claimed although %s", wr, wr.unrestrained)
		}
	}
	return nil
}
