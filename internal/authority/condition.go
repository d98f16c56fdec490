package authority

import (
	"context"
	"errors"
	"slices"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/authority/ledger"
	"github.com/countersign/countersign/internal/core/gate"
	"github.com/countersign/countersign/internal/core/rules"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
)

// This file tells apart, for people, the ways in which an action can fail to
// run. No rule reads what it says.

// setbackMemos is the folder that holds each action's latest setback.
const setbackMemos = "setback"

// maxSetback is how many characters of a gateway's message are kept.
const maxSetback = 1000

// Setback implements [gateway.Setbacks].
func (s Session) Setback(ctx context.Context, id attest.ID, cause *attest.Error) error {
	if cause == nil || !format.IsName(string(cause.Reason)) {
		return attest.BadInput.Errorf("a setback takes a reason code")
	}
	kept := *cause
	if text := []rune(kept.Message); len(text) > maxSetback {
		kept.Message = string(text[:maxSetback]) + "…"
	}
	return s.lightly().do(ctx, func(t *tx) error {
		row, a, err := t.action(id)
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(t.concerned(a), func(b *format.Binding) bool { return b.Tools[a.Body.Tool].Gateway == t.caller.Principal }) {
			return attest.GrantAudience.Errorf("action %s is not for the gateway %s to run", id.Short(), t.caller.Principal)
		}
		// A run that waits tries again every few seconds, and mostly has nothing new to say.
		name, last := setbackMemos+"/"+id.Hex(), new(api.Setback)
		if row.Progress == ledger.Pending && (!t.Memo(name, last) || last.Cause.Message != kept.Message) {
			t.PutMemo(name, api.Setback{Gateway: t.caller.Principal, Time: t.Now(), Cause: &kept}, row.Expires)
		}
		return nil
	}, format.RoleGateway)
}

// stall marks an action that is ready if its gateway has turned it back. The
// gateway's message may quote the arguments.
func (t *tx) stall(s *api.Status, readable bool) {
	setback := new(api.Setback)
	if !t.Memo(setbackMemos+"/"+s.Action.Hex(), setback) {
		return
	}
	if !readable {
		setback.Cause.Message = string(setback.Cause.Reason)
	}
	s.Condition, s.Setback = api.Stalled, setback
}

// conditionOf names what an obstacle makes of an action that is not spent.
func (t *tx) conditionOf(a *signed.Action, obstacle error) string {
	_, stranded := errors.AsType[strandedError](obstacle)
	switch reason := attest.ReasonOf(obstacle); {
	case obstacle == nil:
		return api.Ready
	case stranded:
		return api.Stranded
	case attest.KindOf(obstacle) == attest.Waiting:
		return api.Waiting
	case reason == attest.ActionRefused || rules.ActionOf(t, a.ID()).RefusedBy != "":
		return api.Refused
	case reason == attest.EffectKeyTaken:
		return api.Overtaken
	case attest.ReasonOf(t.stands(a.Envelope, a.By)) == attest.Revoked:
		return api.Revoked
	case a.By.NotAfter <= t.Now():
		return api.Expired
	case reason == attest.WorkNotOpen && rules.WorkOf(t, a.Body.Work).Stopped != "":
		return api.Stopped
	}
	return api.Blocked
}

// describeEnded tells what was decided on an action that no binding reaches any
// more, and returns the bindings that did, or would but for what ended it.
func (t *tx) describeEnded(s *api.Status, a *signed.Action) (bindings []*signed.Binding, _ error) {
	s.Decisions = t.decidedOn(a.ID(), nil)
	for _, d := range s.Decisions {
		if slices.ContainsFunc(bindings, func(b *signed.Binding) bool { return b.ID() == d.Binding }) {
			continue
		}
		b, err := open[format.Binding](t, d.Binding)
		if err != nil {
			return nil, err
		}
		bindings = append(bindings, b)
	}
	if s.Condition == api.Blocked {
		return nil, nil // the policy has moved on, and no longer says who has a part in it
	}
	if len(bindings) > 0 {
		return bindings, nil
	}
	return filter(rules.WorkOf(t, a.Body.Work).InForce(t.InForce(), a.Body.Tool), func(b *signed.Binding) bool {
		return gate.Covers(b.Body, a.By.Certificate, a.Body) == nil
	}), nil
}

// decidedOn describes the owner's exact decisions on an action, other than those that are known.
func (t *tx) decidedOn(action attest.ID, known []api.Decision) (all []api.Decision) {
	ids := filter(t.Decisions(action), func(id attest.ID) bool {
		return !slices.ContainsFunc(known, func(d api.Decision) bool { return d.ID == id }) && t.Logged(id) // advice has no leaf
	})
	for _, d := range t.openDecisions(ids) {
		heard, _ := t.describe(d)
		if replaced := rules.ActionOf(t, action).LastWord(t, d); replaced != nil && d.Body.Verdict != format.Escalate {
			heard.Lapsed = api.AsError(replaced)
		}
		all = append(all, heard)
	}
	return all
}

// date says when decisions were logged, and which have been replaced. Nothing replaces a refusal.
func (t *tx) date(decisions []api.Decision) {
	for i := range decisions {
		d := &decisions[i]
		_, d.Time, _ = t.Locate(d.ID)
		if d.Verdict == format.Refuse {
			d.Lapsed = nil
		}
		d.Replaced = d.Lapsed != nil && d.Lapsed.Reason == attest.DecisionReplaced
	}
}
