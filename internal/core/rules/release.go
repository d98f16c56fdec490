package rules

import (
	"slices"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/chain"
	"github.com/countersign/countersign/internal/core/gate"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
)

// A release is people's word that a write will never land. It takes the
// approvals that the action's gate takes, each as a change of its own. If the
// tool has a probe, the key is freed only by a look after the last of them.

// A Releaser is one signature on a release.
type Releaser struct {
	Change      attest.ID   `json:"change"`
	Certificate attest.ID   `json:"certificate,omitempty"` // none for the root
	Epoch       attest.ID   `json:"epoch,omitempty"`
	Principal   string      `json:"principal"`
	Reason      string      `json:"reason,omitempty"`
	Time        format.Time `json:"time"`
}

// releaseLife is how long a signature on a release waits for the others, and for the probe.
const releaseLife = 24 * time.Hour

// RootName stands for the root where a principal's name would.
const RootName = "the root"

// signerOf returns the signature on an entry's change.
func signerOf(e *Entry) Releaser {
	r := Releaser{Change: e.Leaf.ID, Epoch: e.Change.Body.Epoch, Principal: RootName, Reason: e.Change.Body.Reason, Time: e.Time}
	if by := e.Change.By; by != nil {
		r.Certificate, r.Principal = by.ID(), by.Principal
	}
	return r
}

func release(l Log, e *Entry) error {
	c, by := e.Change.Body, e.Change.By
	if err := checkVersion(l, e); err != nil {
		return err
	}
	a := ActionOf(l, c.Target)
	r := signerOf(e)
	if e.version() == 1 {
		return a.releaseAsOfVersion1(l, e.Change, r)
	}
	if err := a.Releasable(); err != nil && (by != nil || attest.ReasonOf(err) != attest.OutcomeUnresolved) {
		return err
	}
	if by == nil {
		// The root could rewrite the gate, and is the way out when the probe is gone for good.
		a.Releasers = []Releaser{r}
		a.free(l)
		a.save(l)
		return nil
	}
	b, err := a.releaseGate(l)
	if err != nil {
		return err
	}
	if err := a.mayRelease(l, b, e.Change); err != nil {
		return err
	}
	a.Releasers = append(slices.DeleteFunc(a.Releasers, func(other Releaser) bool { return other.Principal == r.Principal }), r)
	a.Agreed = 0
	if a.ReleaseLacks(l, e.Point) == nil {
		a.Agreed = e.Time
	}
	if a.Counted || b.Tools[a.Tool].Probe == "" {
		a.finishRelease(l, e.Point)
	}
	a.save(l)
	return nil
}

// releaseAsOfVersion1 frees a key on the word of any one person who decides for the owner.
func (a Action) releaseAsOfVersion1(s State, change *signed.Change, r Releaser) error {
	if a.EffectKey == "" {
		return attest.Conflict.Errorf("action %s holds no effect key", a.ID.Short())
	}
	if err := mayChangeWork(change, &format.Binding{Name: "of action " + a.ID.Short(), Owner: a.Owner}); err != nil {
		return err
	}
	a.Releasers, a.Released, a.EffectKey = []Releaser{r}, true, ""
	a.save(s)
	return nil
}

// Releasable checks that a is a write whose outcome is still open.
func (a Action) Releasable() error {
	switch id := a.ID.Short(); {
	case !a.Spent:
		return attest.Conflict.Errorf("action %s has not run, so there is nothing to release: refuse it instead", id)
	case a.Outcome == format.Confirmed:
		return attest.EffectConfirmed.Errorf("the probe has seen the effect of action %s, and what has happened cannot be released", id)
	case a.Outcome == format.Failed:
		return attest.Conflict.Errorf("action %s failed, and holds no effect key", id)
	case a.Settled && a.Outcome == format.Unresolved && a.Dispatch != format.DispatchUnknown:
		return attest.Conflict.Errorf("no file of action %s is in doubt: publish those that did not land with `countersign propose --rest-of %[1]s`", id)
	case a.Released && a.EffectKey == "":
		return attest.Conflict.Errorf("action %s has been released already", id)
	case !a.Counted && a.Manifest == "":
		return attest.OutcomeUnresolved.Errorf("the gateway may still be making the write of action %s: if it has stopped, run `countersign recover` first", id)
	}
	return nil
}

// releaseGate returns the binding that admitted a, as one that only people pass.
func (a Action) releaseGate(l Log) (*format.Binding, error) {
	admitted, err := l.binding(a.Binding)
	if err != nil {
		return nil, err
	}
	return forPeople(admitted.Body), nil
}

// forPeople returns a binding as one that only people pass.
func forPeople(b *format.Binding) *format.Binding {
	human := *b
	human.Gate.Mode = format.ModeHuman
	return &human
}

func (a Action) mayRelease(l Log, b *format.Binding, change *signed.Change) error {
	actor, err := l.certificate(a.Actor)
	if err != nil {
		return err
	}
	if err := gate.Eligible(b, change.By.Certificate, actor.Certificate); err != nil {
		return err
	}
	return gate.ShowsPresence(b, change.Envelope, change.By)
}

// ReleaseLacks says what the signatures on a's release lack, of those that
// still hold at a point, or returns nil if they are enough.
func (a Action) ReleaseLacks(l Log, at chain.Point) error {
	b, err := a.releaseGate(l)
	if err != nil {
		return err
	}
	var people []*format.Certificate
	for _, r := range a.holdingReleasers(l, at) {
		c, _ := l.certificate(r.Certificate) // it holds, so it is there
		people = append(people, c.Certificate)
	}
	if err := gate.Quorum(b, a.Tool, people); err != nil {
		return err
	}
	if a.EscalatedBy != "" && b.Gate.Escalation != "" && !slices.ContainsFunc(people, func(c *format.Certificate) bool { return a.ResolvedBy(b, c) }) {
		return attest.ApprovalMissing.Errorf("it needs an approval from the role %s, to which the action was escalated", b.Gate.Escalation)
	}
	return nil
}

func (a Action) holdingReleasers(l Log, at chain.Point) []Releaser {
	return slices.DeleteFunc(slices.Clone(a.Releasers), func(r Releaser) bool { return !r.holds(l, at) })
}

// holds reports whether a person's signature still counts at a point.
func (r Releaser) holds(l Log, at chain.Point) bool {
	c, err := l.certificate(r.Certificate)
	if err != nil || l.Stands(c.Envelope(), c, at) != nil || l.Index.Revocation(r.Change) != nil {
		return false
	}
	return r.Epoch == l.Index.Epoch(at.Index) && at.Time < r.Time.Add(releaseLife)
}

// looked reports whether c's manifest is the look that a's release waits for.
// Where an observation could only be another attempt's, the gateway says so instead.
func (a Action) looked(s State, c *chain.Chain) bool {
	m := c.Manifest.Body
	if a.Agreed == 0 || m.Outcome != format.Unresolved {
		return false
	}
	if c.Observation != nil {
		return c.Request.Body.NotBefore >= a.Agreed
	}
	return m.Reason == string(attest.EffectCredited) && (a.Rival(s, m.Dispatch, format.Confirmed) != "" || a.Rival(s, m.Dispatch, format.Failed) != "")
}

// finishRelease frees a's keys if those who agreed to that still do.
func (a *Action) finishRelease(l Log, at chain.Point) {
	if a.Agreed != 0 && a.ReleaseLacks(l, at) == nil {
		a.Releasers = a.holdingReleasers(l, at)
		a.free(l)
	}
	a.Agreed = 0
}
