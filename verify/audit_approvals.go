package verify

import (
	"cmp"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/journal"
	"github.com/countersign/countersign/internal/core/replay"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
)

// An Approval is a decision to admit, with its place in the log.
type Approval struct {
	Decision
	// Entry and LoggedAt are zero if it is not in the log, which is an exception.
	Entry    int64     `json:"entry,omitzero"`
	LoggedAt time.Time `json:"loggedAt,omitzero"`
	// Action is the one that cites it. A [StandingApproval] lists its own.
	Action attest.ID `json:"action,omitempty"`
	// Revoked is set if a revocation of it, or of its signer, reaches that action.
	Revoked bool `json:"revoked,omitzero"`
}

// A StandingApproval is one decision for a class of actions, and what it admitted in the period.
type StandingApproval struct {
	Approval
	Binding string `json:"binding"` // its name and version
	Work    string `json:"work"`
	// Withdrawn says how the journal ends it, if it does.
	Withdrawn string `json:"withdrawn,omitempty"`
	// Admitted counts the actions that cite it, and Actions holds the first 100.
	Admitted int64       `json:"admitted"`
	Actions  []attest.ID `json:"actions"`
	First    time.Time   `json:"first,omitzero"`
	Last     time.Time   `json:"last,omitzero"`
}

const maxAdmitted = 100

func (a *auditor) approvalOf(d *signed.Decision) Approval {
	approval := Approval{Decision: decisionOf(d.ID(), d.Body, d.By.Certificate)}
	if at, logged := a.replay.Place(d.ID()); logged {
		approval.Entry, approval.LoggedAt = at.Index, at.Time.Std()
	}
	return approval
}

// approvals lists the decisions on which a step spends an action.
func (a *auditor) approvals(s *replay.Step) (all []Approval) {
	for _, d := range s.Chain.Decisions {
		approval := a.approvalOf(d)
		approval.Action = s.Chain.Action.ID()
		approval.Revoked = len(a.revoked) > 0 && attest.ReasonOf(a.withdrawn(d, s.Index)) == attest.Revoked
		all = append(all, approval)
		if !approval.Standing {
			if a.room(approval.Kind+" approvals", s) {
				a.report.Approvals = append(a.report.Approvals, approval)
			}
		} else if standing := a.standingOf(d, s.Chain.Binding, s); standing != nil {
			standing.admit(approval.Action, s.Time.Std())
		}
	}
	return all
}

// withdrawn returns why, by the whole journal, a decision does not stand at an index.
func (a *auditor) withdrawn(d *signed.Decision, index int64) error {
	return cmp.Or(a.journal.Stands(d.Envelope, index), a.journal.Stands(d.By.Envelope(), index))
}

// standingOf returns the report's entry for a standing decision, or nil if there is no room for one.
func (a *auditor) standingOf(d *signed.Decision, b *signed.Binding, s *replay.Step) *StandingApproval {
	standing := a.standing[d.ID()]
	if standing != nil || !a.room("standing decisions", s) {
		return standing
	}
	standing = &StandingApproval{Approval: a.approvalOf(d), Binding: versioned(b.Body), Work: d.Body.Work}
	if err := a.withdrawn(d, journal.Now); err != nil {
		standing.Withdrawn = err.Error()
	}
	a.standing[d.ID()], a.report.Standing = standing, append(a.report.Standing, standing)
	return standing
}

func (s *StandingApproval) admit(action attest.ID, at time.Time) {
	if s.Admitted == 0 {
		s.First = at
	}
	if s.Admitted < maxAdmitted {
		s.Actions = append(s.Actions, action)
	}
	s.Admitted, s.Last = s.Admitted+1, at
}

// decided takes in a decision of the period, which broke a rule if err is set.
func (a *auditor) decided(s *replay.Step, err error) {
	a.tally.decided(s.Decision)
	switch d := s.Decision; {
	case d.Body.Verdict != format.Admit:
		a.objected(s, err)
	case d.Body.IsStanding() && err == nil:
		a.standingOf(d, s.Binding, s)
	}
}
