package rules

import (
	"cmp"
	"slices"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/gate"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
)

func decide(l Log, e *Entry) error {
	d := e.Decision
	if err := checkDecision(l, e, e.Binding); err != nil {
		return err
	}
	actor, err := actorOf(l, e)
	if err != nil {
		return err
	}
	if d.Body.Verdict == format.Escalate && e.Binding.Body.Gate.Escalation == "" {
		return attest.Forbidden.Errorf("binding %s names no escalation role: hold or refuse instead", e.Binding.Body.Name)
	}
	if err := gate.CheckDecision(e.Binding, d, actor); err != nil {
		return err
	}
	if err := noteDecision(l, d); err != nil || e.Action == nil {
		return err
	}
	noteObjection(l, e.Binding.Body.Tools[e.Action.Body.Tool], e.Action, d, e.Time)
	if d.Body.Verdict == format.Refuse && d.By.Human {
		stopWork(l, e.Binding.Body, d.Body.Work, StopRefused)
	}
	return nil
}

// checkDecision checks what an owner's decision and an advisor's have in common.
func checkDecision(l Log, e *Entry, b *signed.Binding) error {
	d := e.Decision
	if l.Index.Stands(b.Envelope, e.Index) != nil {
		return attest.DecisionOldBinding.Errorf("binding %s version %s is no longer in force: decide again", b.Body.Name, b.Body.Version)
	}
	if err := l.Stands(d.Envelope, d.By, e.Point); err != nil {
		return err
	}
	if err := gate.ValidAt(d, max(e.Time, d.Body.NotBefore)); err != nil {
		return err
	}
	a := e.Action
	if a == nil {
		return nil
	}
	if err := proposed(l, a); err != nil {
		return err
	}
	if err := gate.MatchesAction(d, a); err != nil {
		return err
	}
	if err := gate.Covers(b.Body, a.By.Certificate, a.Body); err != nil {
		return err
	}
	return Reachable(l, b.Body, a)
}

func proposed(s Store, a *signed.Action) error {
	if !s.Proposed(a.ID()) {
		return attest.NotFound.Errorf("action %s was never proposed to this ledger", a.ID().Short())
	}
	return nil
}

// actorOf returns whose calls a decision is about.
func actorOf(l Log, e *Entry) (*format.Certificate, error) {
	if e.Action != nil {
		return e.Action.By.Certificate, nil
	}
	d, b := e.Decision.Body, e.Binding.Body
	if !WorkOf(l, d.Work).Under(b) {
		return nil, attest.StageMismatch.Errorf("binding %s does not apply to the work %q in its present stage", b.Name, d.Work)
	}
	for _, c := range l.HoldersAt(format.RoleActor, e.Time) {
		if c.Principal == d.Standing.Actor && c.Profile == d.Standing.Profile && SameProfile(l, c.Certificate) == nil {
			return c.Certificate, nil
		}
	}
	return nil, attest.NotFound.Errorf("there is no current actor %q with the profile %q", d.Standing.Actor, d.Standing.Profile)
}

// noteDecision takes in the decision of an approver who may make it.
func noteDecision(s State, decision *signed.Decision) error {
	d, who := decision.Body, decision.By.Principal
	if err := inVisit(s, decision); err != nil {
		return err
	}
	if d.IsStanding() {
		noteTenure(s, decision)
		return nil
	}
	a := ActionOf(s, d.Action)
	if err := a.Unspent(); err != nil {
		return err
	}
	if a.RefusedBy != "" {
		return attest.ActionRefused.Errorf("%s refused the action, which ends it", a.RefusedBy)
	}
	if a.Words == nil {
		a.Words = map[string]attest.ID{}
	}
	a.Words[who] = decision.ID()
	delete(a.Holds, who)
	switch d.Verdict {
	case format.Refuse:
		a.RefusedBy = who
	case format.Escalate:
		a.EscalatedBy = cmp.Or(a.EscalatedBy, who)
	case format.Hold:
		if a.Holds == nil {
			a.Holds = map[string]format.Time{}
		}
		a.Holds[who] = d.NotAfter
	}
	a.save(s)
	return nil
}

// Advises returns the advisory scope for which an approver speaks, if they do
// not decide for the binding's owner.
func Advises(b *format.Binding, approver *format.Certificate) string {
	i := slices.IndexFunc(b.Gate.Advisory, func(a format.Advisor) bool { return slices.Contains(approver.Owners, a.Owner) })
	if i < 0 || gate.DecidesFor(b, approver) == nil {
		return ""
	}
	return b.Gate.Advisory[i].Owner
}
