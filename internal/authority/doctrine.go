package authority

import (
	"slices"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/doctrine"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/gate"
	"github.com/countersign/countersign/internal/journal"
	"github.com/countersign/countersign/internal/rules"
	"github.com/countersign/countersign/internal/signed"
)

// doctrineLife is how long a decision of doctrine lasts. It is made again after that.
const doctrineLife = time.Hour

// consult evaluates the binding's doctrine, and logs what its advisors' says.
func (h *hearing) consult() {
	a, b := h.action, h.binding.Body
	tool := b.Tools[a.Body.Tool]
	in := doctrine.Input{
		Tool: a.Body.Tool, Class: tool.Class, Effect: tool.Effect, Actor: a.By.Principal, Profile: a.By.Profile,
		Work: a.Body.Work, Stage: b.Attach.Stage, Fields: a.Body.Fields, Evidence: h.gatherEvidence(),
	}
	h.clause, h.unsure = doctrine.Decide(b.Gate.Doctrine, in)
	for _, advisor := range b.Gate.Advisory {
		if clause, _ := doctrine.Decide(advisor.Doctrine, in); clause != nil { // advice never blocks, not even by failing
			h.advice = append(h.advice, api.Advice{Owner: advisor.Owner, Verdict: clause.Verdict, Source: clause.Name})
			h.record(format.Record{Event: format.EventAdvice, Action: a.ID(), Binding: h.binding.ID(), Owner: advisor.Owner, Reason: clause.Verdict})
		}
	}
}

// constrained reports whether a hard constraint holds, or may.
func (h *hearing) constrained() bool {
	if h.unsure != nil {
		return slices.ContainsFunc(h.binding.Body.Gate.Doctrine, func(c format.Clause) bool { return c.Hard })
	}
	return h.clause != nil && h.clause.Hard && h.clause.Verdict != format.Admit
}

// deliberate gives effect to what doctrine says.
func (h *hearing) deliberate(state *rules.Action) error {
	b := h.binding.Body
	if h.unsure != nil {
		return waiting(attest.ActionHeld.Errorf("the doctrine of binding %s cannot be evaluated for this action: %v", b.Name, h.unsure))
	}
	switch {
	case h.clause == nil:
		return nil
	case h.clause.Verdict == format.Refuse:
		_ = h.pronounce() // it stands whether or not it can be signed
		return attest.DoctrineRefused.Errorf("doctrine refused the action: %s", h.clause.Name)
	case h.clause.Verdict == format.Escalate && b.Gate.Escalation != "":
		if state.EscalatedBy == "" {
			state.EscalatedBy = api.Doctrine
			_ = h.pronounce() // likewise
		}
		return nil
	case h.clause.Verdict != format.Admit:
		return waiting(attest.ActionHeld.Errorf("doctrine holds the action: %s", h.clause.Name))
	case gate.NeedsHuman(b, h.action.Body.Tool) || slices.ContainsFunc(h.admits, func(d *signed.Decision) bool { return !d.By.Human }):
		return nil
	}
	return h.pronounce()
}

// pronounce signs and logs the verdict of the clause that holds, so that
// verifiers need run no CEL.
func (h *hearing) pronounce() error {
	a, b := h.action, h.binding.Body
	if b.Enforcement == format.Shadow && h.clause.Verdict != format.Admit {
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
	e, err := signed.Sign(&format.Decision{
		Action: a.ID(), Binding: h.binding.ID(), Work: a.Body.Work, Visit: rules.WorkOf(h, a.Body.Work).Visit, Epoch: h.index.Epoch(journal.Now),
		Verdict: h.clause.Verdict, Doctrine: h.clause.Name, NotBefore: h.Now(), NotAfter: h.Now() + format.Time(life),
		Nonce: format.Nonce(), Signer: key.ID(),
	}, key)
	if err != nil {
		return err
	}
	d, err := open[format.Decision](h.tx, e.ID(), e)
	if err != nil {
		return err
	}
	if err := h.enter(h.binding, d, a.By.Certificate, a.ID()); err != nil {
		return err
	}
	h.weigh(d)
	return nil
}
