package authority

import (
	"cmp"
	"slices"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/chain"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/gate"
	"github.com/countersign/countersign/internal/journal"
	"github.com/countersign/countersign/internal/rules"
	"github.com/countersign/countersign/internal/signed"
)

// decide takes in a decision, if it could count.
func (t *tx) decide(e *attest.Envelope) error {
	d, err := open[format.Decision](t, e.ID(), e)
	if err != nil {
		return err
	}
	b, err := open[format.Binding](t, d.Body.Binding)
	if err != nil {
		return err
	}
	if t.index.Stands(b.Envelope, journal.Now) != nil {
		return attest.DecisionOldBinding.Errorf("binding %s version %s is no longer in force: decide again", b.Body.Name, b.Body.Version)
	}
	if err := cmp.Or(t.thawed(), t.stands(e, d.By), gate.Lasts(d, max(t.Now(), d.Body.NotBefore))); err != nil {
		return err
	}
	if d.Body.IsStanding() {
		return t.decideStanding(b, d)
	}
	return t.decideExact(b, d)
}

func (t *tx) decideExact(b *signed.Binding, d *signed.Decision) error {
	_, a, err := t.action(d.Body.Action)
	if err != nil {
		return err
	}
	if err := cmp.Or(gate.About(d, a), gate.Covers(b.Body, a.By.Certificate, a.Body), rules.Reachable(t, b.Body, a)); err != nil {
		return err
	}
	if d.Body.Verdict != format.Refuse && len(t.Decisions(a.ID(), format.MaxStatements)) == format.MaxStatements {
		return format.OverLimit("the decisions on one action", format.MaxStatements, "statements")
	}
	if owner := advises(b.Body, d.By.Certificate); owner != "" {
		t.advise(d, owner)
		return nil
	}
	if d.Body.Verdict == format.Escalate && b.Body.Gate.Escalation == "" {
		return attest.Forbidden.Errorf("binding %s names no escalation role: hold or refuse instead", b.Body.Name)
	}
	return t.enter(b, d, a.By.Certificate, a.ID())
}

// advise records an advisor's decision. It gets no leaf of its own, since the
// rules would take that for a decision of the owner.
func (t *tx) advise(d *signed.Decision, owner string) {
	action := d.Body.Action
	if slices.Contains(t.Decisions(action, format.MaxStatements), d.ID()) {
		return
	}
	t.store(d.Envelope)
	t.FileDecision(action, t.Size(), d.ID())
	t.record(format.Record{Event: format.EventAdvice, Action: action, Binding: d.Body.Binding, Decisions: []attest.ID{d.ID()}, Owner: owner, Reason: d.Body.Verdict})
}

func (t *tx) decideStanding(b *signed.Binding, d *signed.Decision) error {
	s := d.Body.Standing
	if !rules.WorkOf(t, d.Body.Work).Under(b.Body) {
		return attest.StageMismatch.Errorf("binding %s does not apply to the work %q in its present stage", b.Body.Name, d.Body.Work)
	}
	actors := t.holders(format.RoleActor)
	i := slices.IndexFunc(actors, func(c *signed.Certificate) bool {
		return c.Principal == s.Actor && c.Profile == s.Profile && rules.SameProfile(t, c.Certificate) == nil
	})
	if i < 0 {
		return attest.NotFound.Errorf("there is no current actor %q with the profile %q", s.Actor, s.Profile)
	}
	return t.enter(b, d, actors[i].Certificate, standingTopic(d.Body.Work, b.Body.Name))
}

// enter logs a decision, and files it under an action or a work item.
func (t *tx) enter(b *signed.Binding, d *signed.Decision, actor *format.Certificate, topic attest.ID) error {
	if err := gate.Proper(b, d, actor); err != nil {
		return err
	}
	if err := rules.Step(t, rules.Decided{Decision: d}); err != nil {
		return err
	}
	if d.Body.Verdict == format.Refuse {
		t.close(d.Body.Action)
	}
	t.FileDecision(topic, t.log(d.Envelope), d.ID())
	return nil
}

// standingTopic is where standing decisions are filed. It takes a binding's name
// and not its id, so that a call can be told which one a new version has ended.
func standingTopic(work, binding string) attest.ID {
	return format.Sum([]byte("work\n" + work + "\n" + binding))
}

// advises returns the advisory scope for which an approver speaks, if they do
// not decide for the binding's owner.
func advises(b *format.Binding, approver *format.Certificate) string {
	i := slices.IndexFunc(b.Gate.Advisory, func(a format.Advisor) bool { return slices.Contains(approver.Owners, a.Owner) })
	if i < 0 || gate.DecidesFor(b, approver) == nil {
		return ""
	}
	return b.Gate.Advisory[i].Owner
}

// decisions returns the latest decisions on a topic, newest first.
func (t *tx) decisions(topic attest.ID) []*signed.Decision {
	var all []*signed.Decision
	for _, id := range t.Decisions(topic, format.MaxStatements) {
		d, err := open[format.Decision](t, id)
		if err != nil {
			t.Corrupt(err)
		}
		all = append(all, d)
	}
	return all
}

// describe says what a decision is, and what has ended it, whatever the action.
func (t *tx) describe(d *signed.Decision) (api.Decision, error) {
	heard := api.Decision{
		ID: d.ID(), Binding: d.Body.Binding, Approver: d.By.Principal, Verdict: d.Body.Verdict,
		Reason: cmp.Or(d.Body.Reason, d.Body.Doctrine), NotAfter: min(d.Body.NotAfter, d.By.NotAfter), Standing: d.Body.Standing,
	}
	err := cmp.Or(t.stands(d.Envelope, d.By), gate.Lasts(d, t.Now()), rules.Unbroken(t, d))
	if d.Body.IsStanding() {
		heard.Effects = rules.Effects(t, d.ID())
		err = cmp.Or(err, chain.Limit{ID: d.ID(), Max: d.Body.Standing.MaxEffects}.Allows(heard.Effects+1))
	}
	heard.Lapsed = api.AsError(err)
	return heard, err
}
