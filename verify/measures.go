package verify

import (
	"cmp"
	"maps"
	"slices"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/chain"
	"github.com/countersign/countersign/internal/core/gate"
	"github.com/countersign/countersign/internal/core/replay"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
)

// A Measure is one of the seven that the Gated Permissions Process defines.
type Measure struct {
	Code string `json:"code"` // M-1 to M-7
	Ratio
	Parts []Ratio `json:"parts"`
	Omits string  `json:"omits"`
}

// A Ratio is one count over another. What is not known is nil, never zero.
type Ratio struct {
	Name        string   `json:"name"`
	Numerator   *int64   `json:"numerator"`
	Denominator int64    `json:"denominator"`
	Value       *float64 `json:"value"`
}

// A Profile is the conformance that the records support.
type Profile struct {
	GPP  string `json:"gpp"`  // the version of the draft
	Name string `json:"name"` // evidenced, enforced, modeled or none
	Why  string `json:"why"`
}

const gppVersion = "0.19"

// A tally counts the events of a period.
type tally struct {
	bindings   []*signed.Binding // in force at its end
	actors     []*signed.Certificate
	unenforced string // a binding that was in force in it, and not enforced

	admitted, claims, effects, humanDecisions int64
	shadowed, voided, bypasses                int64
	reconciled, ended                         bool

	resolutions, refusals, waived, outcomes counts
	bypassed                                map[string]bool // by tool
	seen                                    map[event]bool
}

// An event is something that counts once for an action, however often it is logged.
type event struct {
	name   string
	action attest.ID
}

type counts map[string]int64

func newTally() *tally {
	return &tally{
		resolutions: counts{"doctrine": 0, "human": 0, "held": 0, "escalated": 0}, refusals: counts{}, waived: counts{},
		outcomes: counts{format.Confirmed: 0, format.Failed: 0, format.Unresolved: 0, format.Unobserved: 0},
		bypassed: map[string]bool{}, seen: map[event]bool{},
	}
}

// inForce takes in a change to the journal, before the period or within it.
func (t *tally) inForce(bindings []*signed.Binding, within bool) {
	t.bindings = bindings
	if !within {
		t.unenforced = ""
	}
	for _, b := range t.bindings {
		if b.Body.Enforcement != format.Enforced {
			t.unenforced = b.Body.Name
		}
	}
}

// end notes who could act when the period ended.
func (t *tally) end(r *replay.Replay) {
	if !t.ended {
		t.actors, t.ended = r.Actors(), true
	}
}

func (t *tally) first(name string, action attest.ID) bool {
	e := event{name, action}
	again := t.seen[e]
	t.seen[e] = true
	return !again
}

func resolver(human bool) string {
	if human {
		return "human"
	}
	return "doctrine"
}

func (t *tally) decided(d *signed.Decision) {
	if d.By.Human {
		t.humanDecisions++
	}
	switch action := d.Body.Action; d.Body.Verdict {
	case format.Hold:
		t.deferred("held", action)
	case format.Escalate:
		t.deferred("escalated", action)
	case format.Refuse:
		t.resolutions[resolver(d.By.Human)]++
		if d.By.Human {
			t.refused(attest.ActionRefused, action)
		} else {
			t.refused(attest.DoctrineRefused, action)
		}
	}
}

func (t *tally) deferred(how string, action attest.ID) {
	if t.first(how, action) {
		t.resolutions[how]++
	}
}

func (t *tally) refused(reason attest.Reason, action attest.ID) {
	if t.first("refused", action) {
		t.refusals[string(reason)]++
	}
}

func (t *tally) recorded(r *format.Record) {
	if r.Event != format.EventRefusal {
		return
	}
	switch reason := attest.Reason(cmp.Or(r.Reason, "unstated")); reason {
	case attest.ActionHeld, attest.ObjectionStands, attest.EvidenceMissing:
		t.deferred("held", r.Action)
	case attest.ActionEscalated:
		t.deferred("escalated", r.Action)
	default:
		t.refused(reason, r.Action)
	}
}

func (t *tally) spent(c *chain.Chain) {
	t.admitted++
	if c.Claim != nil {
		t.claims++
	}
	if len(c.Decisions) > 0 {
		t.resolutions[resolver(len(gate.People(gate.Signers(c.Decisions))) > 0)]++
	}
	if c.Shadow() {
		t.shadowed++
		if c.Waived != "" {
			t.waived[c.Waived]++
		}
	}
}

func (t *tally) settled(a *AuditedAction) {
	if a.Voided && a.Outcome != format.Failed {
		t.voided++
	}
	if a.Counted {
		return
	}
	t.outcomes[cmp.Or(a.Outcome, "no packet")]++
	if a.consequential && a.Outcome != format.Failed {
		t.effects++
	}
}

func ratio(name string, n, of int64) Ratio {
	r := Ratio{Name: name, Numerator: &n, Denominator: of}
	if of > 0 {
		r.Value = new(float64(n) / float64(of))
	}
	return r
}

func (c counts) sum() (n int64) {
	for _, count := range c {
		n += count
	}
	return n
}

// parts returns each count as a share of them all, largest first.
func (c counts) parts() (parts []Ratio) {
	sum := c.sum()
	for _, name := range slices.Sorted(maps.Keys(c)) {
		parts = append(parts, ratio(name, c[name], sum))
	}
	slices.SortStableFunc(parts, func(a, b Ratio) int { return cmp.Compare(*b.Numerator, *a.Numerator) })
	return parts
}

func (t *tally) measures() []Measure {
	refused := t.refusals.sum()
	return []Measure{
		t.reach(),
		{"M-2", ratio("Human decisions per consequential effect", t.humanDecisions, t.effects), nil,
			"Decisions made before the period, and advice. A failed write is no effect; one whose outcome is unknown counts as one."},
		{"M-3", ratio("Resolutions made by doctrine, and not by people", t.resolutions["doctrine"], t.resolutions.sum()), t.resolutions.parts(),
			"Actions that still wait, or were approved and never run. An action that was held and then admitted counts under both."},
		{"M-4", ratio("Attempts refused before any effect", refused, refused+t.admitted), t.refusals.parts(),
			"Attempts that never came to the authority, and what a gateway or target turned away. An action counts once, by its first reason."},
		t.unauthorized(),
		{"M-6", ratio("Shadow calls that enforcement would have refused", t.waived.sum(), t.shadowed), t.waived.parts(),
			"Calls under a binding in shadow that the agent's host did not report."},
		{"M-7", ratio("Admitted actions with an observed outcome", t.outcomes[format.Confirmed], t.claims), t.outcomes.parts(),
			"Calls that take no grant, which no probe looks at. Only confirmed counts, even where a probe saw the failure."},
	}
}

// reach is M-1. A tool counts as held only if each binding that offers it is
// enforced by a gateway, and nothing was found to have gone around that.
func (t *tally) reach() Measure {
	m := Measure{Code: "M-1", Omits: "Tools that no binding names, and credentials held outside the gateway. It is as of the period's end, over every stage."}
	var held, reachable int64
	for _, actor := range t.actors {
		loose := map[string]bool{} // by tool
		for _, b := range t.bindings {
			for name, tool := range b.Body.Tools {
				if format.Consequential(tool.Class) && gate.Offers(b.Body, actor.Certificate, name) == nil {
					loose[name] = loose[name] || b.Body.Enforcement != format.Enforced || tool.Gateway == "" || t.bypassed[name]
				}
			}
		}
		all := int64(len(loose))
		maps.DeleteFunc(loose, func(_ string, is bool) bool { return is })
		m.Parts = append(m.Parts, ratio(actor.Principal, int64(len(loose)), all))
		held, reachable = held+int64(len(loose)), reachable+all
	}
	slices.SortFunc(m.Parts, func(a, b Ratio) int { return cmp.Compare(a.Name, b.Name) })
	m.Ratio = ratio("Consequential tools reachable only through a binding", held, reachable)
	return m
}

// unauthorized is M-5.
func (t *tally) unauthorized() Measure {
	effects := t.admitted - t.outcomes[format.Failed] + t.bypasses
	m := Measure{
		"M-5", ratio("Effects later found unauthorized", t.voided+t.bypasses, effects),
		[]Ratio{ratio("voided by a later revocation", t.voided, effects), ratio("changes with no packet", t.bypasses, effects)},
		"Changes to any target that was not reconciled in the period. Actions that broke a rule when they ran are exceptions, and are not counted here.",
	}
	if !t.reconciled {
		m.Parts[1].Numerator, m.Parts[1].Value = nil, nil
		m.Omits = "Changes with no packet: no target was reconciled in the period. Actions that broke a rule when they ran are exceptions, and are not counted here."
		if t.voided == 0 {
			m.Numerator, m.Value = nil, nil
		}
	}
	return m
}

func (t *tally) profile(r *AuditReport) Profile {
	const modeled = " That the policy covers every stage and passes its checks is the word of the root that published it."
	p := Profile{GPP: gppVersion, Name: "modeled"}
	switch {
	case len(r.Measures) == 0:
		p.Name, p.Why = "none", "The log could not be checked."
	case len(t.bindings) == 0:
		p.Name, p.Why = "none", "No binding was in force at the period's end."
	case t.unenforced != "":
		p.Why = "Binding " + t.unenforced + " was not enforced." + modeled
	case graver(r.Verdict, Unconfirmed):
		p.Why = "The exceptions keep the records from showing that every binding was enforced." + modeled
	case t.admitted == 0:
		p.Name, p.Why = "enforced", "Every binding was enforced, and there is no action to measure."+modeled
	default:
		p.Name, p.Why = "evidenced", "Every binding was enforced, and the measures come from the log. Whether this is a real deployment is not in it."+modeled
	}
	return p
}
