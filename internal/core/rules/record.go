package rules

import (
	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/gate"
	"github.com/countersign/countersign/internal/format"
)

func record(l Log, e *Entry) error {
	r := e.Record
	switch {
	case r.Event == format.EventCall:
		return count(l, e)
	case r.Event == format.EventAdvice && e.Decision != nil:
		return checkAdvice(l, e)
	case r.Event == format.EventEvidence:
		return attested(l, e)
	case r.Event == format.EventResult:
		if a := ActionOf(l, r.Action); a.Spent {
			a.Reported, a.Failure = true, r.Reason
			a.save(l)
		}
	}
	return nil
}

func attested(l Log, e *Entry) error {
	if r := e.Record; r.Statement != "" && len(r.Evidence) > 0 {
		witness, err := l.certificate(r.Evidence[0].Certificate)
		if err != nil {
			return err
		}
		if err := l.Stands(witness.Envelope(), witness, e.Point); err != nil {
			return err
		}
	}
	NoteResult(l, e.Record)
	return nil
}

func count(l Log, e *Entry) error {
	r, c := e.Record, e.Chain
	tool := c.Action.Body.Tool
	if gate.TakesGrant(c.Binding.Body, tool) {
		return attest.StatementMissing.Errorf("%s must leave a packet, and the call was only counted", tool)
	}
	if r.Tool != tool || r.Actor != c.Action.By.Principal {
		return attest.LinkMismatch.Errorf("the record names another tool or actor than its action")
	}
	return spend(l, e)
}

func checkAdvice(l Log, e *Entry) error {
	b, err := l.binding(e.Decision.Body.Binding)
	if err != nil {
		return err
	}
	if owner := Advises(b.Body, e.Decision.By.Certificate); owner == "" || owner != e.Record.Owner {
		return attest.ApproverNotEligible.Errorf("%s does not advise on binding %s for %s", e.Decision.By.Principal, b.Body.Name, e.Record.Owner)
	}
	return checkDecision(l, e, b)
}
