package verify

import (
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/replay"
	"github.com/countersign/countersign/internal/core/rules"
	"github.com/countersign/countersign/internal/format"
)

// A Release is people's word that a write would never land, and what came of it.
type Release struct {
	Attempt
	By []Releaser `json:"by"`
	// Late is set if the record that the write landed came after its release.
	Late bool `json:"late"`
	// Retries are the actions of the period that took its effect key afterwards.
	Retries []*Attempt `json:"retries"`
}

// A Releaser is one signature on a release.
type Releaser struct {
	Name   string    `json:"name"`
	Reason string    `json:"reason,omitempty"`
	Time   time.Time `json:"time"`
}

// An Attempt is one try at an effect, as the log leaves it. Its outcome is
// empty if it has no packet.
type Attempt struct {
	Action   attest.ID `json:"action"`
	Dispatch string    `json:"dispatch,omitempty"`
	Outcome  string    `json:"outcome,omitempty"`
}

// Landed reports whether the probe saw the effect or, for a tool with no probe,
// the target acknowledged it.
func (a Attempt) Landed() bool {
	return a.Outcome == format.Confirmed || a.Outcome == format.Unobserved && a.Dispatch == format.Acknowledged
}

// Effects returns how many of the attempts, the released one included, landed.
func (r *Release) Effects() (n int) {
	for _, a := range append([]*Attempt{&r.Attempt}, r.Retries...) {
		if a.Landed() {
			n++
		}
	}
	return n
}

func attemptOf(a *rules.Action) Attempt { return Attempt{a.ID, a.Dispatch, a.Outcome} }

// follow takes in what a step has made of its action, if that bears on a release.
func (a *auditor) follow(s *replay.Step) {
	state := s.After
	if state == nil {
		return
	}
	if s.Repeats != nil {
		r := a.releaseOf(s.Repeats)
		a.retries[state.ID] = new(Attempt)
		r.Retries = append(r.Retries, a.retries[state.ID])
	}
	if retry := a.retries[state.ID]; retry != nil {
		*retry = attemptOf(state)
	}
	if state.Released {
		r := a.releaseOf(state)
		r.Late = r.Late || s.Leaf.Kind == format.KindManifest && r.Landed()
	}
}

// releaseOf returns the report's entry for a released action, brought up to date.
func (a *auditor) releaseOf(state *rules.Action) *Release {
	r := a.releases[state.ID]
	if r == nil {
		r = new(Release)
		a.releases[state.ID], a.report.Releases = r, append(a.report.Releases, r)
	}
	r.Attempt, r.By = attemptOf(state), nil
	for _, by := range state.Releasers {
		r.By = append(r.By, Releaser{by.Principal, by.Reason, by.Time.Std()})
	}
	return r
}

// checkReleaser reports a signature on a release that a later revocation voids.
func (a *auditor) checkReleaser(s *replay.Step) {
	err := a.journal.Stands(s.Statement, s.Index)
	if by := s.Change.By; err == nil && by != nil {
		err = a.journal.Stands(by.Envelope(), s.Index)
	}
	if err != nil {
		a.except(checkRetroactive, s, attest.Revoked.Errorf("the release of action %s was signed by the rules, but %v", s.Change.Body.Target.Short(), err))
	}
}
