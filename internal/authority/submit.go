package authority

import (
	"context"
	"slices"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/rules"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
)

// submittable lists what anyone may bring, in the order in which it is taken in.
var submittable = []format.Kind{format.KindRoot, format.KindCertificate, format.KindBinding, format.KindChange, format.KindDecision}

// Submit implements [api.Authority]. What the log already holds is passed over,
// so it is safe to submit again after a lost reply.
func (s Session) Submit(ctx context.Context, set *attest.Set) error {
	// A journal or a claim comes with the roots and certificates that it rests on, and publishes none.
	if len(vouchers(set)) > 0 {
		if err := s.show(ctx, set); err != nil {
			return err
		}
		if len(signed.OfKind(set, format.KindChange))+len(signed.OfKind(set, format.KindDecision))+len(signed.OfKind(set, format.KindBinding)) > 0 {
			return attest.BadInput.Errorf("nothing was taken in: submit bindings, changes and decisions without a head or a claim")
		}
		return nil
	}
	var all []*attest.Envelope
	for _, kind := range submittable {
		all = append(all, signed.OfKind(set, kind)...)
	}
	if len(all) == 0 {
		return attest.BadInput.Errorf("there is no root, certificate, binding, change or decision to submit")
	}
	if slices.ContainsFunc(all, isJob) {
		return attest.Forbidden.Errorf("nothing was taken in: only the authority certifies a job, in exchange for its token")
	}
	all = s.checked(all...)
	takeIn := func() error {
		return s.evenIfFrozen().do(ctx, func(t *tx) error {
			for _, e := range all {
				if err := t.submit(e); err != nil {
					return err
				}
			}
			return nil
		})
	}
	if s.urgent = slices.ContainsFunc(all, stopsSomething); s.urgent {
		return s.config.Ledger.WithReserve(takeIn)
	}
	return takeIn()
}

func isJob(e *attest.Envelope) bool {
	c, ok := format.PredicateOf(e).(*format.Certificate)
	return ok && c.IsJob()
}

func stopsSomething(e *attest.Envelope) bool {
	c, ok := format.PredicateOf(e).(*format.Change)
	return ok && (c.Op == format.OpRevoke || c.Op == format.OpSuspend)
}

func (t *tx) submit(e *attest.Envelope) error {
	if t.Logged(e.ID()) {
		return nil
	}
	if t.Roots == nil && e.ID() != t.authority.config.Root {
		return attest.RootMismatch.Errorf("the ledger is empty, and must begin with the pinned root")
	}
	if d, ok := format.PredicateOf(e).(*format.Decision); ok && !d.IsStanding() && !t.Proposed(d.Action) {
		return notProposed(d.Action)
	}
	entry, err := t.entry(e)
	switch {
	case err != nil:
		return err
	case entry.Decision != nil:
		return t.decide(entry)
	case entry.Change != nil:
		return t.change(entry)
	}
	return t.enter(entry)
}

// change logs a change, and keeps the index of actions in step with it.
func (t *tx) change(e *rules.Entry) error {
	c := e.Change.Body
	// A restore may name the root's revocation, so that is logged even if it adds nothing.
	if c.Op == format.OpRevoke && e.Change.By != nil && t.revoked(c) {
		return rules.MayChange(t.book(), e)
	}
	if e.SetsClock() {
		t.SetClock(format.At(t.authority.config.Now()))
		e.Time, e.Leaf.Time = t.Now(), t.Now()
	}
	if err := t.enter(e); err != nil {
		return err
	}
	switch c.Op {
	case format.OpRevoke:
		t.close(c.Target)
	case format.OpRestore:
		t.ClosePending()
	case format.OpRelease:
		if row := t.Action(c.Target); row != nil { // a lost claim has none
			t.track(row)
		}
	}
	return nil
}
