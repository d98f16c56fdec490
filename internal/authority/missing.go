package authority

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/core/gate"
	"github.com/countersign/countersign/internal/core/rules"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
)

// waiting marks an error as one that time may mend.
func waiting(err error) error {
	if err == nil {
		return nil
	}
	return &attest.Error{Reason: attest.ReasonOf(err), Message: err.Error(), Waiting: true}
}

// refused says who refused the action, and why.
func (h *hearing) refused(state rules.Action) error {
	err := state.Objection(h.binding.Body, nil, h.Now())
	i := slices.IndexFunc(h.heard, func(d api.Decision) bool { return d.Verdict == format.Refuse && d.Reason != "" })
	switch {
	case i < 0:
		return err
	case h.heard[i].Approver == api.Doctrine:
		return doctrineRefused(h.heard[i].Reason)
	}
	return fmt.Errorf("%w: %s", err, h.heard[i].Reason)
}

// missing turns an objection, or the lack of a quorum, into the smallest thing
// that would mend it.
func (h *hearing) missing(err error) error {
	b := h.binding.Body
	switch reason := attest.ReasonOf(err); {
	case reason == attest.ActionHeld:
		return waiting(err)
	case reason == attest.ActionEscalated:
		return h.awaiting(err, h.resolvers())
	case len(h.objections) > 0 && b.Gate.StandingOnly:
		return attest.ObjectionStands.Errorf("%s, and binding %s takes no exact approval: that decision must be revoked first", h.objections[0], b.Name)
	case len(h.objections) > 0:
		err = attest.ObjectionStands.Errorf("%s, so only exact approvals made with that in view count: %v", h.objections[0], err)
	case b.Gate.StandingOnly:
		none := attest.ApprovalMissing.Errorf("no standing decisions admit this (%v)", err)
		return fmt.Errorf("%w; binding %s takes no other kind: see `countersign approve --standing`", cmp.Or(h.lapsed, none), b.Name)
	case b.Gate.Mode == format.ModeDoctrine && h.ruling.clause == nil:
		err = attest.ActionHeld.Errorf("no clause of the doctrine of binding %s decides this", b.Name)
		if b.Gate.Escalation == "" {
			return waiting(err)
		}
	case h.lapsed != nil:
		err = fmt.Errorf("%w; %v", h.lapsed, err) // the lapse gives the reason code
	}
	if gate.Quorum(b, h.action.Body.Tool, h.panel()) == nil {
		return h.awaiting(err, h.undecided())
	}
	if attest.ReasonOf(err) == attest.ApprovalMissing {
		path := "the root"
		if b.Gate.Escalation != "" {
			path = "the role " + b.Gate.Escalation
		}
		err = attest.ActionEscalated.Errorf("%v, which is a matter for %s", err, path)
	}
	return h.awaiting(err, nil)
}

// awaiting names those who could mend err, or says that nobody can.
func (h *hearing) awaiting(err error, names []string) error {
	if len(names) > 0 {
		return waiting(fmt.Errorf("%w; waiting for %s", err, strings.Join(names, ", ")))
	}
	err = fmt.Errorf("%w; too few current approvers may decide for %s, so certify another with `countersign key certify`, or renew one who has expired", err, h.binding.Body.Owner)
	if attest.ReasonOf(err) == attest.Revoked {
		return strandedError{err}
	}
	return strandedError{waiting(err)}
}

// A strandedError is an obstacle that no current approver can lift, but a new one could.
type strandedError struct{ error }

func (e strandedError) Unwrap() error { return e.error }

// approvers returns the people whose decision could still help the action.
func (h *hearing) approvers() []string {
	switch {
	case attest.KindOf(h.obstacle) == attest.Refused || h.ruling.holds() || attest.ReasonOf(h.obstacle) == attest.Suspended:
		return nil
	case attest.ReasonOf(h.obstacle) == attest.ActionEscalated && h.binding.Body.Gate.Escalation != "":
		return h.resolvers()
	}
	return h.undecided()
}

// panel returns the people who may decide on the action.
func (h *hearing) panel() []*format.Certificate {
	return gate.People(eligible(h.binding.Body, h.holders(format.RoleApprover), h.action.By.Certificate))
}

// undecided returns those of the panel who have no approval that counts.
func (h *hearing) undecided() []string {
	return h.names(func(c *format.Certificate) bool {
		return !slices.ContainsFunc(h.admits, func(d *signed.Decision) bool { return d.By.Principal == c.Principal })
	})
}

// resolvers returns those of the panel to whom an escalation goes.
func (h *hearing) resolvers() []string {
	state := rules.ActionOf(h, h.action.ID())
	if i := slices.IndexFunc(h.objections, func(o rules.Objection) bool { return o.Verdict == format.Escalate }); i >= 0 {
		state.EscalatedBy = cmp.Or(state.EscalatedBy, h.objections[i].By)
	}
	return h.names(func(c *format.Certificate) bool { return state.ResolvedBy(h.binding.Body, c) })
}

func (h *hearing) names(keep func(*format.Certificate) bool) (names []string) {
	for _, c := range filter(h.panel(), keep) {
		names = append(names, c.Principal)
	}
	return names
}
