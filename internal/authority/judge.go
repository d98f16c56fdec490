package authority

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/chain"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/gate"
	"github.com/countersign/countersign/internal/journal"
	"github.com/countersign/countersign/internal/match"
	"github.com/countersign/countersign/internal/rules"
	"github.com/countersign/countersign/internal/signed"
)

// A hearing is one binding's gate, resolved for one action.
type hearing struct {
	*tx
	action  *signed.Action
	binding *signed.Binding
	clause  *format.Clause // of doctrine, that holds
	unsure  error          // doctrine could not be evaluated

	evidence []format.Evidence
	heard    []api.Decision
	advice   []api.Advice
	admits   []*signed.Decision // that count
	lapsed   error              // why the latest that does not count does not

	admitted *chain.Chain // or else
	obstacle error
}

// covering returns the bindings in force that reach an action.
func (t *tx) covering(a *signed.Action) ([]*signed.Binding, error) {
	work := rules.WorkOf(t, a.Body.Work)
	if err := cmp.Or(t.stands(a.Envelope, a.By), work.Open(a.Body.Work)); err != nil {
		return nil, err
	}
	return work.Admitting(t.inForce(), a.Body.Tool, func(b *format.Binding) error {
		return cmp.Or(gate.Covers(b, a.By.Certificate, a.Body), rules.Reachable(t, b, a))
	})
}

// judge resolves the gate of each binding that reaches an action, and puts
// first the one that decides: that admits it, or else the first by name.
func (t *tx) judge(a *signed.Action) ([]*hearing, error) {
	if err := rules.ActionOf(t, a.ID()).Unspent(); err != nil {
		return nil, err
	}
	bindings, err := t.covering(a)
	if err != nil {
		return nil, err
	}
	hearings := make([]*hearing, len(bindings))
	for i, b := range bindings {
		hearings[i] = &hearing{tx: t, action: a, binding: b}
		hearings[i].consult()
	}
	// No other binding gets around a hard constraint, not even break-glass.
	if i := slices.IndexFunc(hearings, (*hearing).constrained); i >= 0 {
		hearings = hearings[i : i+1]
	}
	for i, h := range hearings {
		if h.resolve(); h.admitted != nil {
			hearings[0], hearings[i] = h, hearings[0]
			break
		}
	}
	return hearings, nil
}

func (h *hearing) resolve() {
	c := &chain.Chain{Action: h.action, Binding: h.binding, Tool: h.binding.Body.Tools[h.action.Body.Tool]}
	err := h.gate(c)
	if err != nil && c.Shadow() && attest.ReasonOf(err) != attest.Unavailable {
		c.Decisions, c.Waived, err = nil, string(attest.ReasonOf(err)), nil
	}
	if err == nil {
		err = (&rules.Spent{Chain: c, Time: h.Now()}).Check(h)
	}
	if h.obstacle = err; err == nil {
		h.admitted = c
	}
}

// gate fills in the evidence and the decisions that admit c, or says what is missing.
func (h *hearing) gate(c *chain.Chain) (err error) {
	b, a := h.binding.Body, h.action
	c.Evidence, err = gate.Evidence(b, a.By.Certificate, a.Body, h.evidence)
	decisions := slices.Concat(h.decisions(a.ID()), h.decisions(standingTopic(a.Body.Work)))
	for _, d := range decisions {
		h.weigh(d)
	}
	state := rules.ActionOf(h, a.ID())
	switch {
	case state.RefusedBy != "":
		return h.refused(state)
	case err != nil && !h.constrained():
		return waiting(err)
	}
	if err := cmp.Or(h.deliberate(&state), waiting(err)); err != nil {
		return err
	}
	enough := func(ds []*signed.Decision) error {
		approvers := gate.Signers(ds)
		return cmp.Or(state.Objection(b, approvers, h.Now()), gate.Quorum(b, a.Body.Tool, approvers))
	}
	slices.SortStableFunc(h.admits, func(x, y *signed.Decision) int { return cmp.Compare(h.cost(x), h.cost(y)) })
	if err := enough(h.admits); err != nil {
		return h.missing(err)
	}
	// Cite no more than is needed: each is charged, and each could void the packet.
	c.Decisions = slices.Clone(h.admits)
	for i := len(c.Decisions) - 1; i >= 0; i-- {
		if fewer := slices.Delete(slices.Clone(c.Decisions), i, i+1); enough(fewer) == nil {
			c.Decisions = fewer
		}
	}
	return nil
}

// cost ranks decisions by how reluctant we are to cite them.
func (h *hearing) cost(d *signed.Decision) int {
	switch {
	case !d.By.Human:
		return 0
	case d.Body.IsStanding():
		return 3
	case gate.Resolves(h.binding.Body, d.By.Certificate):
		return 1
	}
	return 2
}

// weigh notes a decision, if it bears on this action and binding.
func (h *hearing) weigh(d *signed.Decision) {
	b, a, s := h.binding, h.action, d.Body.Standing
	under, ok := format.PredicateOf(h.Find(d.Body.Binding)).(*format.Binding)
	if !ok || under.Name != b.Body.Name || d.Body.IsStanding() && (s.Actor != a.By.Principal || s.Tool != "" && s.Tool != a.Body.Tool || match.Check(s.Match, a.Body.Fields) != nil) {
		return
	}
	if owner := advises(under, d.By.Certificate); owner != "" {
		h.advice = append(h.advice, api.Advice{Owner: owner, Verdict: d.Body.Verdict, Source: d.By.Principal})
		return
	}
	heard, err := h.describe(d)
	if d.Body.Verdict == format.Admit {
		if err = cmp.Or(err, gate.Admits(b, d, a, h.Now())); err == nil {
			h.admits = append(h.admits, d)
		} else if d.By.Human {
			h.lapsed = cmp.Or(h.lapsed, err)
		}
	}
	heard.Lapsed = api.AsError(err)
	h.heard = append(h.heard, heard)
}

// describe says what a decision is, and what has ended it, whatever the action.
func (t *tx) describe(d *signed.Decision) (api.Decision, error) {
	heard := api.Decision{
		ID: d.ID(), Binding: d.Body.Binding, Approver: d.By.Principal, Verdict: d.Body.Verdict,
		Reason: cmp.Or(d.Body.Reason, d.Body.Doctrine), NotAfter: d.Body.NotAfter, Standing: d.Body.Standing,
	}
	err := cmp.Or(t.stands(d.Envelope, d.By), gate.Lasts(d, t.Now()), rules.InVisit(t, d))
	if d.Body.IsStanding() {
		heard.Effects = rules.Effects(t, d.ID())
		err = cmp.Or(err, chain.Limit{ID: d.ID(), Max: d.Body.Standing.MaxEffects}.Allows(heard.Effects+1))
	}
	heard.Lapsed = api.AsError(err)
	return heard, err
}

func (h *hearing) refused(state rules.Action) error {
	err := state.Objection(h.binding.Body, nil, h.Now())
	for _, d := range h.heard {
		if d.Verdict == format.Refuse && d.Approver == api.Doctrine {
			return attest.DoctrineRefused.Errorf("doctrine refused the action: %s", d.Reason)
		} else if d.Verdict == format.Refuse && d.Reason != "" {
			return fmt.Errorf("%w: %s", err, d.Reason)
		}
	}
	return err
}

// approvers returns the people who may decide and have no approval that counts.
func (h *hearing) approvers() []string {
	var names []string
	for _, c := range gate.People(eligible(h.binding.Body, h.holders(format.RoleApprover), h.action.By.Certificate)) {
		if !slices.ContainsFunc(h.admits, func(d *signed.Decision) bool { return d.By.Principal == c.Principal }) {
			names = append(names, c.Principal)
		}
	}
	return names
}

// missing turns the lack of a quorum into the smallest thing that would mend it.
func (h *hearing) missing(err error) error {
	b, reason := h.binding.Body, attest.ReasonOf(err)
	if reason == attest.ActionHeld {
		return waiting(err)
	}
	if reason != attest.ActionEscalated && h.clause == nil && b.Gate.Mode == format.ModeDoctrine {
		err = attest.ActionHeld.Errorf("no clause of the doctrine of binding %s decides this", b.Name)
	} else if reason != attest.ActionEscalated && h.lapsed != nil {
		err = fmt.Errorf("%w; %v", h.lapsed, err) //nolint:errorlint // the lapse gives the reason code
	}
	able := eligible(b, h.holders(format.RoleApprover), h.action.By.Certificate)
	if gate.Quorum(b, h.action.Body.Tool, gate.People(able)) == nil {
		return waiting(fmt.Errorf("%w; waiting for %s", err, strings.Join(h.approvers(), ", ")))
	}
	if b.Gate.Mode == format.ModeDoctrine && b.Gate.Escalation == "" {
		return waiting(err)
	}
	err = fmt.Errorf("%w; too few current approvers may decide for %s, so certify another with `countersign key certify`", err, b.Owner)
	if attest.ReasonOf(err) == attest.Revoked {
		return err
	}
	return waiting(err)
}

// waiting marks an error as one that time may mend.
func waiting(err error) error {
	if err == nil {
		return nil
	}
	return &attest.Error{Reason: attest.ReasonOf(err), Message: err.Error(), Waiting: true}
}

// gatherEvidence finds the attestations about the fields that the binding names.
func (h *hearing) gatherEvidence() (met []string) {
	a := h.action
	for _, r := range h.binding.Body.Evidence {
		for _, e := range h.Evidence(r, a.Body.Fields[r.Field]) {
			if witness := h.Find(e.Certificate); e.Certificate == "" || witness != nil && h.index.Stands(witness, journal.Now) == nil {
				h.evidence = append(h.evidence, e)
			}
		}
		if _, err := gate.Evidence(&format.Binding{Evidence: []format.Requirement{r}}, a.By.Certificate, a.Body, h.evidence); err == nil {
			met = append(met, r.Name)
		}
	}
	return met
}
