package gate

import (
	"slices"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/format/match"
)

// EveryOwner, among a certificate's owners, lets it decide for all of them.
const EveryOwner = "*"

// DecidesFor checks that an approver's certificate names a binding's owner.
func DecidesFor(b *format.Binding, approver *format.Certificate) error {
	if approver.Role != format.RoleApprover || !slices.Contains(approver.Owners, b.Owner) && !slices.Contains(approver.Owners, EveryOwner) {
		return attest.ApproverNotEligible.Errorf("%s does not decide for %s, which owns binding %s", approver.Principal, b.Owner, b.Name)
	}
	return nil
}

// InEscalationRole reports whether an approver is a person of the escalation role.
func InEscalationRole(b *format.Binding, approver *format.Certificate) bool {
	return approver.Human && b.Gate.Escalation != "" && slices.Contains(approver.Groups, b.Gate.Escalation)
}

// Eligible checks that an approver may decide on what an actor does under b.
func Eligible(b *format.Binding, approver, actor *format.Certificate) error {
	if err := DecidesFor(b, approver); err != nil {
		return err
	}
	inGroup := len(b.Gate.Groups) == 0 || slices.ContainsFunc(b.Gate.Groups, func(g string) bool { return slices.Contains(approver.Groups, g) })
	switch who := approver.Principal; {
	case who == actor.Principal || slices.Contains(actor.ActsFor, who):
		return attest.SelfApproval.Errorf("%s cannot decide on this: the actor %s is or acts for them", who, actor.Principal)
	case !approver.Human && b.Gate.Mode == format.ModeHuman:
		return attest.HumanRequired.Errorf("binding %s takes only people's decisions, and %s is automated", b.Name, who)
	case !approver.Human || InEscalationRole(b, approver):
		return nil
	case b.Gate.Mode == format.ModeDoctrine:
		return attest.ApproverNotEligible.Errorf("doctrine decides under binding %s, and %s is not of its escalation role", b.Name, who)
	case !inGroup:
		return attest.ApproverNotEligible.Errorf("%s is in none of the groups %q", who, b.Gate.Groups)
	}
	return nil
}

// CheckDecision checks a decision against its binding and an actor, whatever the
// action and the time.
func CheckDecision(b *signed.Binding, d *signed.Decision, actor *format.Certificate) error {
	who, gate := d.By.Principal, b.Body.Gate
	if d.Body.Binding != b.ID() {
		return attest.DecisionOldBinding.Errorf("%s decided under another binding than %s version %s, and must decide again", who, b.Body.Name, b.Body.Version)
	}
	if err := Eligible(b.Body, d.By.Certificate, actor); err != nil || d.Body.Verdict != format.Admit {
		return err
	}
	switch limit := b.Body.MaxDuration; {
	case d.Body.IsStanding() && !gate.Standing:
		return attest.DecisionMismatch.Errorf("binding %s takes only exact decisions, and that of %s is standing", b.Body.Name, who)
	case limit > 0 && int64(d.Body.NotAfter-d.Body.NotBefore) > limit:
		return attest.DecisionTooLong.Errorf("the decision of %s lasts longer than the %d seconds that binding %s allows", who, limit, b.Body.Name)
	case d.By.Human && !slices.Equal(d.Body.Combination, b.Body.Combination):
		return attest.CombinationUnnamed.Errorf("the decision of %s does not name the bindings %q, which with this one break the Rule of Two", who, b.Body.Combination)
	case d.By.Human:
		return ShowsPresence(b.Body, d.Envelope, d.By)
	}
	return nil
}

// ShowsPresence checks that a signature shows its holder's presence, if b asks for that.
func ShowsPresence(b *format.Binding, e *attest.Envelope, by *signed.Certificate) error {
	if b.Gate.Presence == "" {
		return nil
	}
	if _, err := e.Open(by.Verifier(b.Gate.Presence)); err != nil {
		return attest.PresenceRequired.Errorf("binding %s needs a hardware key or passkey that attests %q, and the signature of %s does not", b.Name, b.Gate.Presence, by.Principal)
	}
	return nil
}

// MatchesAction checks that a decision speaks of this action.
func MatchesAction(d *signed.Decision, a *signed.Action) error {
	who, s := d.By.Principal, d.Body.Standing
	switch {
	case d.Body.Work != a.Body.Work:
		return attest.DecisionMismatch.Errorf("the decision of %s is for other work", who)
	case !d.Body.IsStanding() && d.Body.Action != a.ID():
		return attest.DecisionMismatch.Errorf("the decision of %s is for another action", who)
	case !d.Body.IsStanding():
		return nil
	case s.Actor != a.By.Principal || s.Profile != a.By.Profile || s.Tool != "" && s.Tool != a.Body.Tool:
		return attest.DecisionMismatch.Errorf("the standing decision of %s is for another actor, profile or tool", who)
	}
	if err := match.Check(s.Match, a.Body.Fields); err != nil {
		return attest.DecisionMismatch.Errorf("outside the standing decision of %s: %v", who, err)
	}
	return nil
}

// Admits checks that a decision counts towards admitting an action at a time.
func Admits(b *signed.Binding, d *signed.Decision, a *signed.Action, at format.Time) error {
	if err := CheckDecision(b, d, a.By.Certificate); err != nil {
		return err
	}
	if err := MatchesAction(d, a); err != nil {
		return err
	}
	if d.Body.Verdict != format.Admit {
		return attest.ActionRefused.Errorf("the decision of %s is %s, not admit", d.By.Principal, d.Body.Verdict)
	}
	return ValidAt(d, at)
}

// ValidAt checks that a time is within a decision's validity.
func ValidAt(d *signed.Decision, at format.Time) error {
	if !at.Within(d.Body.NotBefore, d.Body.NotAfter) {
		return attest.DecisionExpired.Errorf("the decision of %s runs from %s to %s, which does not cover %s", d.By.Principal, d.Body.NotBefore, d.Body.NotAfter, at)
	}
	return nil
}
