package authority

import (
	"cmp"
	"slices"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/authority/ledger"
	"github.com/countersign/countersign/internal/core/chain"
	"github.com/countersign/countersign/internal/core/gate"
	"github.com/countersign/countersign/internal/core/rules"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
)

// decide takes in a decision, if it could count.
func (t *tx) decide(e *rules.Entry) error {
	d, b := e.Decision, e.Binding.Body
	topic, until := d.Body.Action, format.Never // an action's history is told whole
	if d.Body.IsStanding() {
		topic, until = standingTopic(d.Body.Work, b.Name), min(d.Body.NotAfter, ledger.LastStanding)
	} else if d.Body.Verdict != format.Refuse && len(t.Decisions(topic)) >= format.MaxStatements {
		return format.OverLimit("the decisions on one action", format.MaxStatements, "statements")
	} else if owner := rules.Advises(b, d.By.Certificate); owner != "" {
		return t.advise(d, owner)
	}
	if err := t.enter(e); err != nil {
		return err
	}
	if d.Body.Verdict == format.Refuse {
		t.close(d.Body.Action)
	}
	t.FileDecision(topic, e.Index, d.ID(), until)
	return nil
}

// advise records an advisor's decision. It gets no leaf of its own, since the
// rules would take that for a decision of the owner.
func (t *tx) advise(d *signed.Decision, owner string) error {
	action := d.Body.Action
	if slices.Contains(t.Decisions(action), d.ID()) {
		return nil
	}
	t.store(d.Envelope)
	t.FileDecision(action, t.Size(), d.ID(), format.Never)
	return t.record(format.Record{Event: format.EventAdvice, Action: action, Binding: d.Body.Binding, Decisions: []attest.ID{d.ID()}, Owner: owner, Reason: d.Body.Verdict})
}

// standingTopic is where standing decisions are filed. It takes a binding's name
// and not its id, so that a call can be told which one a new version has ended.
func standingTopic(work, binding string) attest.ID {
	return format.Sum([]byte("work\n" + work + "\n" + binding))
}

// decisions returns those on an action, newest first.
func (t *tx) decisions(action attest.ID) []*signed.Decision {
	return t.openDecisions(t.Decisions(action))
}

// standing returns every standing decision under a binding that has not run
// out, and the last few that have, newest first.
func (t *tx) standing(work, binding string) []*signed.Decision {
	return t.openDecisions(t.Decisions(standingTopic(work, binding)))
}

func (t *tx) openDecisions(ids []attest.ID) []*signed.Decision {
	var all []*signed.Decision
	for _, id := range ids {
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
	if d.Body.Verdict != format.Admit {
		// An objection outlasts its signer's certificate, and only a hold runs out.
		if d.Body.Verdict == format.Hold {
			heard.NotAfter, heard.Lapsed = d.Body.NotAfter, api.AsError(gate.ValidAt(d, t.Now()))
		}
		return heard, nil
	}
	if d.Body.IsStanding() {
		heard.Effects, heard.Allowances = rules.Effects(t, d.ID()), t.allowances(rules.LimitsOfDecision(d, ""))
	}
	err := t.lasts(d, heard.Effects)
	heard.Lapsed = api.AsError(err)
	return heard, err
}

// lasts checks that an approval which has had so many effects can have another.
func (t *tx) lasts(d *signed.Decision, effects int64) error {
	if err := t.stands(d.Envelope, d.By); err != nil {
		return err
	}
	if err := gate.ValidAt(d, t.Now()); err != nil {
		return err
	}
	if err := rules.NotLapsed(t, d); err != nil {
		return err
	}
	if !d.Body.IsStanding() {
		return nil
	}
	return chain.Ceiling{ID: d.ID(), Max: d.Body.Standing.MaxEffects}.Allows(effects + 1)
}
