package rules

import (
	"cmp"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
)

// This file judges how a ledger that has gone back in time goes on.

// restore starts a new epoch, in which no earlier action or decision counts:
// the ledger cannot know which of them it has forgotten spending.
func restore(l Log, e *Entry) error {
	c := e.Change.Body
	// Whoever carries the root's signatures cannot leave out what it took back.
	first := e.Index - int64(len(c.After))
	for _, id := range c.After {
		if at, logged := l.Place(id); !logged || at.Index < first {
			return attest.Conflict.Errorf("the restore must come straight after change %s: submit the whole file of drafts, or draft it again", id.Short())
		}
	}
	// The nonce keeps a restore from being used again on a second copy of the backup.
	if frozen := l.Get(FrozenKey); frozen != "" && frozen != c.Nonce || c.Target != l.Index.TipAt(first).Hash {
		return attest.Conflict.Errorf("the restore was drafted for another copy or state of the ledger: draft it again")
	}
	if e.Time.Add(format.Skew) < c.Clock {
		return attest.Conflict.Errorf("the root says that the time is at least %s, and the authority's clock says %s: set it right", c.Clock, e.Time)
	}
	if err := journalize(l, e, format.Entry{Op: c.Op}); err != nil {
		return err
	}
	l.Set(FrozenKey, "")
	return nil
}

// SetsClock reports whether an entry may be dated before the one that it follows.
func (e *Entry) SetsClock() bool { return e.Change != nil && e.Change.Body.Clock != 0 }

// retake puts each lost claim at the end of the lines of its effect keys. It
// stands there under its own id, since the log may or may not know its action.
func retake(l Log, lost []format.LostClaim) {
	for _, claim := range lost {
		a := ActionOf(l, claim.Claim)
		if _, logged := l.Place(claim.Claim); logged || a.Spent {
			continue
		}
		a.Spent, a.Lost, a.EffectKey, a.Before = true, claim.Action, claim.Keys[0], map[attest.ID]attest.ID{}
		for _, k := range claim.Keys {
			if a.Before[k] == "" {
				a.Before[k] = cmp.Or(latestAttempt(l, k), a.ID)
				l.Set(key("effect", k), string(a.ID))
			}
		}
		a.save(l)
	}
}

// releaseLost frees the keys of a lost claim. The log has neither its gate nor
// anything for a probe to look at, so that takes the root.
func releaseLost(l Log, e *Entry) error {
	a := ActionOf(l, e.Change.Body.Target)
	if e.Change.By != nil {
		return attest.Forbidden.Errorf("only the root can release a claim that the ledger lost")
	}
	a.EffectKey, a.Released = "", true
	a.save(l)
	return nil
}
