package verify

import (
	"maps"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/replay"
	"github.com/countersign/countersign/internal/format"
)

// An Objection is an approver's refusal, hold or escalation, or the
// authority's record that an attempt was turned away.
type Objection struct {
	Entry   int64     `json:"entry"`
	Time    time.Time `json:"time"`    // by the log
	Verdict string    `json:"verdict"` // refuse, hold or escalate
	// By is the approver who signed it. It is empty for a record, which nobody signs.
	By    string `json:"by,omitempty"`
	Human bool   `json:"human"`
	// Reason is in the signer's words, or is a record's reason code.
	Reason   string    `json:"reason,omitempty"`
	Doctrine string    `json:"doctrine,omitempty"` // the clause that decided
	Until    time.Time `json:"until,omitzero"`     // the end that a hold states

	Action attest.ID         `json:"action,omitempty"`
	Tool   string            `json:"tool,omitempty"`
	Actor  string            `json:"actor,omitempty"`
	Fields map[string]string `json:"fields,omitempty"` // a record holds none
	// Fault is the rule that it broke, if it broke one.
	Fault attest.Reason `json:"fault,omitempty"`
}

// objected lists a decision that does not admit, or the record of a refusal.
// Each source has its own room, so that no flood of attempts hides a person's word.
func (a *auditor) objected(s *replay.Step, err error) {
	o := Objection{Entry: s.Index, Time: s.Time.Std(), Verdict: format.Refuse, Fault: attest.ReasonOf(err)}
	list := "attempts that were turned away"
	if r := s.Record; r != nil {
		o.Reason, o.Action, o.Tool, o.Actor = r.Reason, r.Action, r.Tool, r.Actor
	} else {
		d, by := s.Decision.Body, s.Decision.By
		o.Verdict, o.By, o.Human, o.Reason, o.Doctrine, o.Action = d.Verdict, by.Principal, by.Human, d.Reason, d.Doctrine, d.Action
		if d.Verdict == format.Hold {
			o.Until = d.NotAfter.Std()
		}
		if list = "automated refusals and holds"; by.Human {
			list = "refusals and holds by people"
		}
	}
	if action := s.Action; action != nil {
		o.Tool, o.Actor, o.Fields = action.Body.Tool, action.By.Principal, maps.Clone(action.Body.Fields)
	}
	if a.room(list, s) {
		a.report.Objections = append(a.report.Objections, o)
	}
}

// recorded takes in a record of the period that spends no action.
func (a *auditor) recorded(s *replay.Step, err error) {
	a.tally.recorded(s.Record)
	if s.Record.Event == format.EventRefusal {
		a.objected(s, err)
	}
}
