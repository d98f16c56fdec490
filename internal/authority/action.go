package authority

import (
	"context"
	"slices"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/authority/ledger"
	"github.com/countersign/countersign/internal/core/gate"
	"github.com/countersign/countersign/internal/core/rules"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/evidence"
	"github.com/countersign/countersign/internal/format"
)

// Propose implements [api.Authority]. An action that no binding reaches is
// refused here, and never prompts anyone.
func (s Session) Propose(ctx context.Context, p *api.Proposal) (*api.Status, error) {
	id, err := signed.Only(p.Action, format.KindAction)
	if err != nil {
		return nil, err
	}
	if err := s.config.Ledger.CheckRoom(len(p.Arguments.Data)); err != nil {
		return nil, err
	}
	brought, check := s.checked(p.Action.Find(id)), &argumentCheck{arguments: p.Arguments}
	s.checkEarly(ctx, brought[0], check)
	return answer(ctx, s, func(t *tx) (*api.Status, error) {
		if p.Assumes != nil && !t.still(p.Assumes, brought[0]) {
			return nil, attest.Conflict.Errorf("the journal or the work has changed since the action was drafted: draft it again")
		}
		a, err := open[format.Action](t, id, brought...)
		if err != nil {
			return nil, err
		}
		if a.By.Principal != t.caller.Principal {
			return nil, attest.Forbidden.Errorf("an actor proposes only its own actions")
		}
		row := t.Action(id)
		isNew := row == nil
		if isNew {
			if err := t.admissible(a, check); err != nil {
				return nil, t.refuse(a, err)
			}
			row = &ledger.Action{ID: id, Actor: a.By.Principal, Progress: ledger.Pending, Since: t.Now(), Expires: a.By.NotAfter}
			row.ArgumentBytes, row.FieldBytes = int64(len(p.Arguments.Data)), fieldBytes(a.Body)
			t.store(a.Envelope)
			t.PutAction(row)
			t.PutArguments(id, p.Arguments)
		}
		status, _, err := t.status(row, a)
		if err == nil && status.State == api.Refused {
			t.close(id)
			if isNew && row.ArgumentBytes > largeArguments {
				t.DropArguments(id) // or refusals would be a way round the quota
			}
			return nil, t.refuse(a, status.Obstacle)
		}
		return t.linked(status), err
	}, format.RoleActor)
}

// still reports whether what an action was drafted from holds.
func (t *tx) still(assumed *api.Assumption, action *attest.Envelope) bool {
	a, ok := format.PredicateOf(action).(*format.Action)
	return ok && *assumed == api.Assumption{Journal: t.Trust.Tip(), Visit: rules.WorkOf(t, a.Work).Visit}
}

func (t *tx) admissible(a *signed.Action, check *argumentCheck) error {
	bindings, err := t.covering(a)
	if err != nil {
		return err
	}
	if err := t.withinLimits(a, check.arguments); err != nil {
		return err
	}
	return check.under(bindings[0], a)
}

func (t *tx) action(id attest.ID) (*ledger.Action, *signed.Action, error) {
	row := t.Action(id)
	if row == nil {
		return nil, nil, notProposed(id)
	}
	a, err := open[format.Action](t, id)
	return row, a, err
}

// visible is [tx.action] for one that the caller may see.
func (t *tx) visible(id attest.ID) (*ledger.Action, *signed.Action, error) {
	row, a, err := t.action(id)
	if err == nil && !t.readsAction(a) {
		return nil, nil, attest.Forbidden.Errorf("action %s is not for %s to read", id.Short(), t.caller.Principal)
	}
	return row, a, err
}

func notProposed(id attest.ID) error {
	return attest.NotFound.Errorf("no action %s has been proposed: see `countersign pending`", id.Short())
}

// Status implements [api.Authority].
func (s Session) Status(ctx context.Context, id attest.ID) (*api.Status, error) {
	return read(ctx, s.forAssessors(), func(t *tx) (*api.Status, error) {
		row, a, err := t.visible(id)
		if err != nil {
			return nil, err
		}
		status, readable, err := t.status(row, a)
		if err != nil {
			return nil, err
		}
		status.Identities = evidence.Identities(status.Evidence, t.Object)
		if status = t.linked(status); !readable {
			return status, nil
		}
		if arguments := t.Arguments(id); arguments.Data != nil {
			status.Arguments = &arguments
		} else {
			status.Pruned = true
		}
		return status, nil
	})
}

// linked gives an action that waits its page, if an inbox has been served.
func (t *tx) linked(s *api.Status) *api.Status {
	if s != nil && s.State == api.Waiting && t.Memo(api.LinkMemo, &s.Link) {
		s.Link += s.Action.Hex()
	}
	return s
}

// status also reports whether the caller may read the action's arguments.
func (t *tx) status(row *ledger.Action, a *signed.Action) (_ *api.Status, readable bool, err error) {
	s := &api.Status{Action: row.ID, Time: row.Since, Visit: rules.WorkOf(t, a.Body.Work).Visit, Statements: attest.NewSet(a.Envelope, a.By.Envelope())}
	var bindings []*signed.Binding
	if state := rules.ActionOf(t, row.ID); state.Spent {
		bindings, err = t.describeSpent(s, row, state)
		s.Condition, s.Uncited = s.State, t.decidedOn(row.ID, s.Decisions)
	} else {
		bindings, err = t.describeUnspent(s, a)
	}
	if err != nil {
		return nil, false, err
	}
	// What refused an action may pass, but without its arguments it cannot run.
	if row.Progress == ledger.Closed && (s.State == api.Ready || s.State == api.Waiting) && !t.HasArguments(row.ID) {
		s.State, s.Condition, s.Approvers, s.Obstacle = api.Refused, api.Blocked, nil, api.AsError(api.ErrPruned(row.ID))
	}
	for _, b := range bindings {
		s.Bindings = append(s.Bindings, b.ID())
		s.Statements.Add(b.Envelope)
	}
	t.date(s.Decisions)
	t.date(s.Uncited)
	readable = t.mayRead(a, bindings)
	if s.State == api.Ready {
		t.stall(s, readable)
	}
	return s, readable, nil
}

func (t *tx) describeUnspent(s *api.Status, a *signed.Action) (bindings []*signed.Binding, _ error) {
	hearings, obstacle := t.judge(a)
	for _, h := range hearings {
		bindings = append(bindings, h.binding)
		s.Decisions, s.Advice = append(s.Decisions, h.heard...), append(s.Advice, h.advice...)
		s.Allowances = append(s.Allowances, h.allowancesWith()...)
	}
	if obstacle == nil {
		h := hearings[0]
		for _, failure := range h.failures {
			s.Failures = append(s.Failures, failure.Error())
		}
		obstacle, s.Evidence, s.Approvers, s.Objections = h.obstacle, h.evidence, h.approvers(), h.objections
	}
	s.Obstacle, s.Condition = api.AsError(obstacle), t.conditionOf(a, obstacle)
	switch attest.KindOf(obstacle) {
	case "":
		s.State = api.Ready
	case attest.Waiting:
		s.State = api.Waiting
	case attest.Unreachable:
		return nil, obstacle
	default:
		s.State = api.Refused
	}
	if len(hearings) == 0 {
		return t.describeEnded(s, a)
	}
	return bindings, nil
}

// mayRead reports whether the caller is the actor, an approver who has a say, or the gateway.
func (t *tx) mayRead(a *signed.Action, bindings []*signed.Binding) bool {
	c := t.caller
	return t.local || c.Role == format.RoleActor && c.Principal == a.By.Principal ||
		slices.ContainsFunc(bindings, func(b *signed.Binding) bool {
			return gate.Eligible(b.Body, c, a.By.Certificate) == nil || c.Role == format.RoleApprover && rules.Advises(b.Body, c) != "" ||
				c.Role == format.RoleGateway && c.Principal == b.Body.Tools[a.Body.Tool].Gateway ||
				// A probe needs the salt of the digests that it confirms.
				c.Role == format.RoleProbe && c.Principal == b.Body.Tools[a.Body.Tool].Probe && gate.DigestFields(b.Body.Tools[a.Body.Tool]) != nil
		})
}

// Note implements [api.Authority].
func (s Session) Note(ctx context.Context, n *api.Note) error {
	if n.Event != format.EventRefusal && n.Event != format.EventResult || !format.IsName(n.Tool) || n.Reason != "" && !format.IsName(string(n.Reason)) {
		return attest.BadInput.Errorf("a note is a refusal or a result, and holds only a tool's name and a reason code")
	}
	if n.Event == format.EventRefusal { // a result settles an action, and there is only one
		if err := s.config.Ledger.CheckRoom(0); err != nil {
			return err
		}
	}
	return s.do(ctx, func(t *tx) error {
		r := format.Record{Event: n.Event, Tool: n.Tool, Actor: t.caller.Principal, Action: n.Action, Reason: string(n.Reason)}
		if row := t.Action(n.Action); n.Action == "" && n.Event == format.EventRefusal {
			r.Action = format.Sum([]byte(format.Nonce())) // no action was signed, yet each reach counts
		} else if row == nil || row.Actor != r.Actor {
			return attest.Forbidden.Errorf("an actor notes only its own actions")
		}
		return t.record(r)
	}, format.RoleActor)
}

// Work implements [api.Authority].
func (s Session) Work(ctx context.Context, id string) (*api.Work, error) {
	return read(ctx, s, func(t *tx) (*api.Work, error) {
		w := &api.Work{ID: id, Work: rules.WorkOf(t, id)}
		for _, b := range t.InForce() {
			if !w.Under(b.Body) || !t.readsBinding(b.Body) {
				continue
			}
			entry := api.WorkBinding{ID: b.ID(), Name: b.Body.Name, Effects: rules.BindingEffects(t, b.Body.Name, id)}
			entry.Allowances = t.allowances(rules.LimitsOf(t, b))
			for _, d := range t.standing(id, b.Body.Name) {
				if d.Body.Binding == b.ID() && t.readsStanding(d.Body) {
					heard, _ := t.describe(d)
					entry.Decisions = append(entry.Decisions, heard)
				}
			}
			t.date(entry.Decisions)
			w.Bindings = append(w.Bindings, entry)
		}
		if !t.readsShape(w.Shape) {
			w.Narrowings = nil // they name subjects
		}
		return w, nil
	})
}
