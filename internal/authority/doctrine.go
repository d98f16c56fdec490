package authority

import (
	"slices"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/core/gate"
	"github.com/countersign/countersign/internal/core/journal"
	"github.com/countersign/countersign/internal/core/rules"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/policy/doctrine"
)

// doctrineLife is how long a decision of doctrine lasts. It is made again after that.
const doctrineLife = time.Hour

// A ruling is what a binding's doctrine says of an action.
type ruling struct {
	clause *format.Clause // that holds, if one does
	err    error          // a clause could not be evaluated, and so might hold
	hard   bool           // that clause is a constraint
}

// verdict returns the ruling's verdict, or "" if doctrine is silent.
func (r ruling) verdict() string {
	switch {
	case r.err != nil:
		return format.Hold
	case r.clause != nil:
		return r.clause.Verdict
	}
	return ""
}

func (r ruling) holds() bool { return r.verdict() == format.Hold }

// consult evaluates the binding's doctrine, and logs what its advisors' says.
func (h *hearing) consult() error {
	a, b := h.action, h.binding.Body
	tool := b.Tools[a.Body.Tool]
	in := doctrine.Input{
		Tool: a.Body.Tool, Class: tool.Class, Effect: tool.Effect, Actor: a.By.Principal, Profile: a.By.Profile,
		Work: a.Body.Work, Stage: b.Attach.Stage, Fields: a.Body.Fields, Evidence: h.met,
	}
	rule := func(hard bool) ruling {
		clause, err := doctrine.Decide(filter(b.Gate.Doctrine, func(c format.Clause) bool { return c.Hard == hard }), in)
		return ruling{clause, err, hard}
	}
	// Missing evidence is a hold, which only a constraint outranks.
	h.ruling = rule(true)
	if h.ruling.verdict() == "" && len(h.met) == len(b.Evidence) {
		h.ruling = rule(false)
	}
	for _, advisor := range b.Gate.Advisory {
		clause, _ := doctrine.Decide(advisor.Doctrine, in) // advice never blocks, not even by failing
		if clause == nil {
			continue
		}
		h.advice = append(h.advice, api.Advice{Owner: advisor.Owner, Verdict: clause.Verdict, Source: clause.Name})
		if h.reading {
			continue
		}
		if err := h.record(format.Record{Event: format.EventAdvice, Action: a.ID(), Binding: h.binding.ID(), Owner: advisor.Owner, Reason: clause.Verdict}); err != nil {
			return err
		}
	}
	return nil
}

// An objection is a ruling that no other binding gets around, not even
// break-glass. A graver one is greater.
type objection int

const (
	noObjection objection = iota
	escalation
	hardHold
	refusal
)

func (h *hearing) objection() objection {
	switch verdict := h.ruling.verdict(); {
	case verdict == format.Refuse:
		return refusal
	case verdict == format.Hold && h.ruling.hard:
		return hardHold
	case verdict == format.Escalate:
		return escalation
	}
	return noObjection
}

// obey gives effect to the ruling. A refusal or an escalation stands whether or
// not it can be signed.
func (h *hearing) obey(state *rules.Action) error {
	b, r := h.binding.Body, h.ruling
	switch verdict := r.verdict(); {
	case verdict == "":
		return nil
	case r.err != nil:
		return waiting(attest.ActionHeld.Errorf("binding %s holds the action: %v", b.Name, r.err))
	case verdict == format.Refuse:
		_ = h.pronounce()
		return doctrineRefused(r.clause.Name)
	case verdict == format.Escalate && b.Gate.Escalation != "":
		if state.EscalatedBy == "" {
			state.EscalatedBy = api.Doctrine
			_ = h.pronounce()
		}
		return nil
	case verdict != format.Admit:
		return waiting(attest.ActionHeld.Errorf("doctrine holds the action: %s", r.clause.Name))
	case len(h.objections)+len(h.over) > 0 || gate.NeedsHuman(b, h.action.Body.Tool) || slices.ContainsFunc(h.admits, func(d *signed.Decision) bool { return !d.By.Human }):
		return nil
	}
	return h.pronounce()
}

func doctrineRefused(clause string) error {
	return attest.DoctrineRefused.Errorf("doctrine refused the action: %s", clause)
}

// pronounce signs and logs the verdict of the clause that holds, so that
// verifiers need run no CEL. A call that only reads counts the decision that
// the next write would sign.
func (h *hearing) pronounce() error {
	a, b, clause := h.action, h.binding.Body, h.ruling.clause
	if b.Enforcement == format.Shadow && clause.Verdict != format.Admit {
		return nil // or it would end the action, which shadow must not
	}
	key, err := h.key(format.RoleApprover, func(c *signed.Certificate) bool {
		return c.Principal == api.Doctrine && !c.Human && gate.Eligible(b, c.Certificate, a.By.Certificate) == nil
	})
	if err != nil {
		return err
	}
	life := format.Seconds(doctrineLife)
	if b.MaxDuration > 0 {
		life = min(life, b.MaxDuration)
	}
	decision := &format.Decision{
		Action: a.ID(), Binding: h.binding.ID(), Work: a.Body.Work, Visit: rules.WorkOf(h, a.Body.Work).Visit, Epoch: h.Index.Epoch(journal.Now),
		Verdict: clause.Verdict, Doctrine: clause.Name, NotBefore: h.dated(), NotAfter: h.dated() + format.Time(life),
		Nonce: h.nonce(), Signer: key.ID(),
	}
	if h.reading {
		if clause.Verdict == format.Admit {
			h.admits = append(h.admits, &signed.Decision{Body: decision, By: key.Certificate})
		}
		return nil
	}
	statement, err := signed.Sign(decision, key)
	if err != nil {
		return err
	}
	e, err := h.entry(statement)
	if err != nil {
		return err
	}
	if err := h.decide(e); err != nil {
		return err
	}
	h.heard = append(h.heard, h.weigh(e.Decision))
	return nil
}
