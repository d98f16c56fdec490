package rules

import (
	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/chain"
	"github.com/countersign/countersign/internal/core/gate"
	"github.com/countersign/countersign/internal/format"
)

func seal(l Log, e *Entry) error {
	c := e.Chain
	if err := checkVersion(l, e); err != nil {
		return err
	}
	if at, logged := l.Place(c.Claim.ID()); !logged || at != c.ClaimedAt() {
		return attest.ProofInvalid.Errorf("the manifest rests on claim %s, which is not in the log as entry %d", c.Claim.ID().Short(), c.Claim.Body.Index)
	}
	if c.SealedAt() != e.Point {
		return attest.ProofInvalid.Errorf("the receipt does not say where the log has its manifest")
	}
	if err := c.Seal(l.Index, e.Point); err != nil {
		return err
	}
	a, m := ActionOf(l, c.Action.ID()), c.Manifest.Body
	if err := a.mayTake(m); err != nil {
		return err
	}
	if e.version() > 1 {
		if err := a.checkNoRival(l, c); err != nil {
			return err
		}
	}
	if a.looked(l, c) {
		a.finishRelease(l, e.Point)
	}
	if m.Outcome == format.Failed && a.Outcome != format.Failed {
		stopWork(l, c.Binding.Body, c.Action.Body.Work, StopFailed)
		spendLimits(l, c, c.ClaimedAt().Time, -1)
	}
	a.noteOutcome(l, c)
	a.save(l)
	return nil
}

// mayTake checks that a manifest follows a's last, and takes back nothing that was known.
func (a Action) mayTake(m *format.Manifest) error {
	differs := m.Dispatch != a.Dispatch || m.StoppedAt != a.StoppedAt
	switch answered := differs && a.Dispatch == format.DispatchUnknown && a.StoppedAt == 0; {
	case !a.Spent:
		return attest.LinkMismatch.Errorf("action %s was never claimed", m.Action.Short())
	case m.Supersedes != a.Manifest:
		return attest.Conflict.Errorf("another manifest of action %s was sealed first", m.Action.Short())
	case a.Manifest == "":
		return nil
	case differs && !answered:
		return attest.Conflict.Errorf("the dispatch record %s is final", a.Dispatch)
	case a.Outcome == format.Unresolved:
		return nil
	// The gateway that made the write may bring the target's answer after another has sealed.
	case answered && (a.Outcome == format.Unobserved || a.Outcome == m.Outcome):
		return nil
	}
	return attest.Conflict.Errorf("the outcome %s is final", a.Outcome)
}

// checkNoRival checks that an observation which settles a can be of no other attempt.
func (a Action) checkNoRival(s State, c *chain.Chain) error {
	m := c.Manifest.Body
	if c.Observation == nil {
		return nil
	}
	if c.Tool.Files {
		return a.checkNoRivalFile(s, c)
	}
	return a.unrivalled(s, m.Dispatch, m.Outcome, c.FailsOnWord(m.Dispatch))
}

func (a Action) unrivalled(s State, dispatch, outcome string, onWord bool) error {
	if outcome == format.Unresolved || outcome == a.Outcome || onWord {
		return nil
	}
	if rival := a.Rival(s, dispatch, outcome); rival != "" {
		return attest.EffectCredited.Errorf("what the probe saw may be the work of action %s, and one effect speaks for one action", rival.Short())
	}
	return nil
}

// noteOutcome takes in a manifest.
func (a *Action) noteOutcome(s State, c *chain.Chain) {
	m := c.Manifest.Body
	if m.Outcome == format.Confirmed && a.Outcome != format.Confirmed && c.Tool.Merges() {
		noteLanded(s, c)
	}
	a.noteFiles(s, c)
	a.conclude(s, c, c.Manifest.ID(), m.Dispatch, m.Outcome)
}

// conclude frees the keys of a write that failed. One that was released, and
// turns out to have landed, takes them again.
func (a *Action) conclude(s State, c *chain.Chain, manifest attest.ID, dispatch, outcome string) {
	landed := outcome == format.Confirmed || outcome == format.Unobserved && dispatch == format.Acknowledged
	if landed && a.Released && a.Retry(s) == "" {
		a.EffectKey, _ = gate.EffectKey(c.Tool, c.Action.Body) // a forced claim that lacks a field took none
	}
	if landed && !a.Released || outcome == format.Failed || a.Settled {
		a.Agreed = 0
	}
	if outcome == format.Failed {
		a.EffectKey = ""
	}
	a.Manifest, a.Dispatch, a.Outcome = manifest, dispatch, outcome
}
