package rules

import (
	"slices"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/gate"
	"github.com/countersign/countersign/internal/core/journal"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
)

// An Objection is an approver's refusal, hold or escalation. It binds what the
// action asked for, so proposing the same thing again does not get around it.
// Doctrine's are not kept, since doctrine is asked about every action anew.
type Objection struct {
	Decision    attest.ID   `json:"decision"`
	Action      attest.ID   `json:"action"`
	Arguments   attest.ID   `json:"arguments"` // that action's commitment
	Certificate attest.ID   `json:"certificate"`
	By          string      `json:"by"`
	Verdict     string      `json:"verdict"`
	Reason      string      `json:"reason,omitempty"`
	Time        format.Time `json:"time"`
	Until       format.Time `json:"until,omitzero"` // of a hold
}

// ObjectionTable begins the key of every list of objections.
const ObjectionTable = "objections/"

// objectionKeys returns where objections to a call are kept: first the place
// for new ones, and then those under the names that its tool once had.
func objectionKeys(s State, t format.Tool, a *format.Action) []string {
	subject := gate.Subject(t, a).Hex()
	if t.Merges() {
		return []string{ObjectionTable + subject}
	}
	keys := []string{ObjectionTable + subject + "/" + a.Tool}
	for _, name := range namesOf(s, "tool", a.Tool) {
		if name != a.Tool {
			keys = append(keys, ObjectionTable+subject+"/"+name)
		}
	}
	return keys
}

func dropObjections(s State, keys []string, ended func(Objection) bool) {
	for _, k := range keys {
		all := load[[]Objection](s, k)
		switch left := slices.DeleteFunc(slices.Clone(all), ended); {
		case len(left) == len(all):
		case len(left) == 0:
			s.Set(k, "")
		default:
			store(s, k, left)
		}
	}
}

// noteObjection takes in an exact decision. Any decision ends its signer's
// hold, and an approval their refusal, if it was made with that in view.
func noteObjection(s State, t format.Tool, a *signed.Action, d *signed.Decision, now format.Time) {
	keys := objectionKeys(s, t, a.Body)
	dropObjections(s, keys, func(o Objection) bool {
		own := o.By == d.By.Principal && (o.Action == a.ID() || slices.Contains(d.Body.Despite, o.Decision))
		return o.Verdict == format.Hold && (own || now >= o.Until) || o.Verdict == format.Refuse && own && d.Body.Verdict == format.Admit
	})
	if d.Body.Verdict == format.Admit || d.Body.Doctrine != "" && !d.By.Human {
		return
	}
	o := Objection{
		Decision: d.ID(), Action: a.ID(), Arguments: a.Body.Arguments, Certificate: d.Body.Signer,
		By: d.By.Principal, Verdict: d.Body.Verdict, Reason: d.Body.Reason, Time: now,
	}
	if o.Verdict == format.Hold {
		o.Until = d.Body.NotAfter
	}
	store(s, keys[0], append(load[[]Objection](s, keys[0]), o))
}

// resolveEscalations drops those that the decisions on a spent action answered.
func resolveEscalations(s State, t format.Tool, a *signed.Action, decisions []*signed.Decision) {
	dropObjections(s, objectionKeys(s, t, a.Body), func(o Objection) bool {
		return o.Verdict == format.Escalate && (o.Action == a.ID() ||
			slices.ContainsFunc(decisions, func(d *signed.Decision) bool { return slices.Contains(d.Body.Despite, o.Decision) }))
	})
}

// Objections are those that still stand against other proposals of one thing.
type Objections []Objection

// ObjectionsTo returns what approvers have said against the thing that an action asks for.
func ObjectionsTo(l Log, t format.Tool, a *signed.Action, now format.Time) (standing Objections) {
	if !Upgraded(l) {
		return nil // in version 1, they bound one action
	}
	for _, k := range objectionKeys(l, t, a.Body) {
		for _, o := range ObjectionsAt(l, k, now) {
			if o.Action == a.ID() {
				continue
			}
			if !gate.HasPrivate(t) || o.Arguments == a.Body.Arguments || l.SamePrivate(t, o.Action, a.ID()) {
				standing = append(standing, o)
			}
		}
	}
	return standing
}

// ObjectionsAt returns those under a key of [ObjectionTable] that have neither run out nor been revoked.
func ObjectionsAt(l Log, key string, now format.Time) (live Objections) {
	for _, o := range load[[]Objection](l, key) {
		ranOut := o.Verdict == format.Hold && now >= o.Until
		if !ranOut && l.Index.Revocation(o.Decision) == nil {
			live = append(live, o)
		}
	}
	return live
}

var objected = map[string]string{format.Refuse: "refused", format.Hold: "held", format.Escalate: "escalated"}

func (o Objection) String() string {
	text := o.By + " " + objected[o.Verdict] + " the same thing as action " + o.Action.Short()
	if o.Reason != "" {
		text += " (" + o.Reason + ")"
	}
	return text
}

// Outweighed checks that an approval is a person's, is exact, and was made
// with every objection in view.
func (all Objections) Outweighed(d *signed.Decision) error {
	for _, o := range all {
		if !d.By.Human || d.Body.IsStanding() || !slices.Contains(d.Body.Despite, o.Decision) {
			return attest.ObjectionStands.Errorf("%s, so only exact approvals made with that in view count", o)
		}
	}
	return nil
}

// Answered returns the hold or escalation that these approvals do not overcome.
// A hold lasts only while its signer could still end it.
func (all Objections) Answered(l Log, b *format.Binding, approvals []*signed.Decision) error {
	for _, o := range all {
		switch o.Verdict {
		case format.Hold:
			if holder := l.Find(o.Certificate); holder == nil || l.Index.Unrevoked(holder, journal.Now) == nil {
				return attest.ActionHeld.Errorf("%s, %s", o, holdEnd(o.Until))
			}
		case format.Escalate:
			resolved := slices.ContainsFunc(approvals, func(d *signed.Decision) bool { return Action{EscalatedBy: o.By}.ResolvedBy(b, d.By.Certificate) })
			if !resolved && b.Gate.Escalation != "" {
				return attest.ActionEscalated.Errorf("%s, so it needs an approval from the role %s", o, b.Gate.Escalation)
			}
		}
	}
	return nil
}

func holdEnd(until format.Time) string {
	if until == format.Never {
		return "until they decide again"
	}
	return "until " + until.String() + ", or until they decide again"
}

// LastWord checks that an approver has said nothing later of an action than d.
func (a Action) LastWord(s Store, d *signed.Decision) error {
	last := a.Words[d.By.Principal]
	if last == "" || d.Body.Doctrine != "" && !d.By.Human || last == d.ID() || !Upgraded(s) {
		return nil
	}
	made, logged := s.Place(d.ID())
	if !logged {
		return notLogged(d)
	}
	if later, _ := s.Place(last); d.Body.IsStanding() && made.Index > later.Index {
		return nil
	}
	return attest.DecisionReplaced.Errorf("%s has decided again since", d.By.Principal)
}
