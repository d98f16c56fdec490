package report

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/text/english"
	"github.com/countersign/countersign/verify"
)

// An event is an objection or a change, in words: who did what, when and why.
type event struct {
	Entry             int64
	Time              time.Time
	Who, Did, To, Why string
	Detail            string
	Fields            map[string]string
	Fault             attest.Reason
}

// A list is events under a heading.
type list struct {
	Title  string
	Events []event
}

var pastTense = map[string]string{
	format.Refuse: "refused", format.Hold: "held", format.Escalate: "escalated",
	format.OpRoot: "published", format.OpBinding: "published binding", format.OpCertificate: "certified",
	format.OpRevoke: "revoked", format.OpRetire: "retired", format.OpRestore: "restored", format.OpRetake: "returned lost claims to",
	format.OpOpen: "opened the work", format.OpStop: "stopped the work", format.OpNarrow: "narrowed the work",
	format.OpRelease: "signed the release of", format.OpSuspend: "suspended", format.OpResume: "signed to resume",
}

// Events returns the lists that have something in them.
func (a *Audit) Events() []list {
	var objections, attempts, restraints, changes []event
	for _, o := range a.Objections {
		if o.By == "" {
			attempts = append(attempts, objection(o))
		} else {
			objections = append(objections, objection(o))
		}
	}
	for _, c := range a.Changes {
		e := event{Entry: c.Entry, Time: c.Time, Who: c.By, Did: cmp.Or(pastTense[c.Op], c.Op), To: c.Subject, Detail: c.Detail, Fault: c.Fault}
		if c.Op == format.OpSuspend || c.Op == format.OpResume || c.Op == format.OpRelease {
			e.Why = why(c.Reason, "")
			restraints = append(restraints, e)
			continue
		}
		if c.Reason != "" {
			e.Why = quoted(c.Reason)
		}
		changes = append(changes, e)
	}
	return slices.DeleteFunc([]list{
		{"Refusals and holds", objections}, {"Attempts turned away", attempts},
		{"Suspensions and signatures on releases", restraints}, {"Changes of authority", changes},
	}, func(l list) bool { return len(l.Events) == 0 })
}

func objection(o verify.Objection) event {
	e := event{
		Entry: o.Entry, Time: o.Time, Who: o.By, Did: cmp.Or(pastTense[o.Verdict], o.Verdict), To: cmp.Or(o.Tool, "a call"),
		Why: why(o.Reason, o.Doctrine), Fields: o.Fields, Fault: o.Fault,
	}
	if o.Actor != "" {
		e.To += " by " + o.Actor
	}
	if o.Action != "" {
		e.To += " (" + o.Action.Short() + ")"
	}
	if !o.Until.IsZero() {
		e.Detail = "dated to last until " + stamp(o.Until)
	}
	if o.By == "" {
		e.Who, e.Did, e.Why = "the authority", "recorded the refusal of", cmp.Or(o.Reason, e.Why)
	} else if !o.Human {
		e.Who += " (automated)"
	}
	return e
}

// text returns the latest events for a terminal, since the first are often a deployment's set-up.
func (l list) text() string {
	if n := len(l.Events); n > shown {
		l.Title, l.Events = fmt.Sprintf("%s (the last %d of the %s that --html lists)", l.Title, shown, english.Number(int64(n))), l.Events[n-shown:]
	}
	var rows [][]string
	for _, e := range l.Events {
		rows = append(rows, e.row())
	}
	return block(l.Title, rows)
}

func (e event) row() []string {
	text := e.Did + " " + e.To
	if e.Detail != "" {
		text += ", " + e.Detail
	}
	if e.Fault != "" {
		text += ", against the rules [" + string(e.Fault) + "]"
	}
	if e.Why != "" {
		text += ": " + e.Why
	}
	return []string{stamp(e.Time), e.Who, text}
}
