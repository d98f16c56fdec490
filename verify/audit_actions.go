package verify

import (
	"cmp"
	"maps"
	"slices"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/chain"
	"github.com/countersign/countersign/internal/core/replay"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
)

// spent takes in a claim or a counted call, which broke a rule if err is set.
func (a *auditor) spent(s *replay.Step, identities []Identity, err error) {
	c := s.Chain
	action := &AuditedAction{Action: *summarize(c), Entry: s.Index, Verdict: Valid, Counted: c.Claim == nil, Identities: identities}
	a.noteProvenance(action)
	action.Approvals = a.approvals(s)
	action.Custody = custodyOf(a.journal.Roots(), c)
	a.report.Custody = a.report.Custody.and(action.Custody)
	action.ClaimedAt, action.consequential = s.Time.Std(), format.Consequential(c.Tool.Class)
	action.fail(err)
	if action.Verdict != Invalid {
		a.void(action, "its authority stood when it was admitted", a.fallen(c.Authorization, s))
	}
	action.keyed = s.After != nil && s.After.EffectKey != ""
	if s.Repeats != nil {
		action.Repeats = s.Repeats.ID
	}
	a.noteCompared(c, action)
	a.blame(action, checkEnforcement, c.Enforced())
	a.report.Actions++
	a.tally.spent(c)
	if action.final() {
		a.settle(action)
	} else {
		a.open[s.Leaf.ID] = action
	}
}

// noteCompared marks the checks to which an action gives something to compare.
func (a *auditor) noteCompared(c *chain.Chain, action *AuditedAction) {
	for _, check := range []string{checkOnce, checkRetroactive, checkEnforcement} {
		a.compared[check] = true
	}
	windowed := len(c.Binding.Body.Limits) > 0 || slices.ContainsFunc(c.Decisions, func(d *signed.Decision) bool { return len(d.Body.Standing.Limits) > 0 })
	if action.keyed || windowed || slices.ContainsFunc(c.Ceilings(), func(l chain.Ceiling) bool { return l.Max > 0 }) {
		a.compared[checkLimits] = true
	}
	if !c.Shadow() {
		a.compared[checkObjections], a.compared[checkAuthorization] = true, true
	}
	if !action.Counted {
		a.compared[checkOutcomes] = true
	}
}

// final reports whether no later entry can add to what is known of an action.
func (a *AuditedAction) final() bool {
	switch {
	case a.Dispatch == format.DispatchUnknown: // the gateway may yet bring the target's answer
		return false
	case a.Counted || a.Outcome == format.Unobserved: // people may yet release its key
		return !a.keyed
	}
	return a.Outcome == format.Confirmed || a.Outcome == format.Failed
}

// fallen returns why what stood at a step does not by the whole journal.
func (a *auditor) fallen(support func() *chain.Support, s *replay.Step) error {
	if len(a.retroactive) == 0 {
		return nil
	}
	return support().Stand(a.journal, s.Index)
}

// void takes in a later revocation, if there is one, whose cutoff reaches an action.
func (a *auditor) void(action *AuditedAction, then string, revoked error) {
	if revoked != nil && !action.Voided {
		action.Voided = true
		a.blame(action, checkRetroactive, attest.Revoked.Errorf("%s, but %v", then, revoked))
	}
}

func (a *auditor) sealed(s *replay.Step, err error) {
	c := s.Chain
	action := a.open[c.Claim.ID()]
	switch {
	case action == nil && a.folder.Over(a.dates.Of(s.Index, s.Time)) && !a.folder.Holds(a.dates.Of(c.ClaimedAt().Index, c.ClaimedAt().Time)):
		a.except(checkContents, s, attest.ExportPadded.Errorf("the export holds a manifest that is not of its period"))
	case action == nil: // it settles a claim from before the period
	case err != nil:
		action.fail(err)
	default:
		action.Action = *summarize(c)
		action.unsound = a.fallen(c.Account, s)
		if action.final() {
			delete(a.open, c.Claim.ID())
			a.settle(action)
		}
	}
}

// closeActions settles the claims that the log leaves open.
func (a *auditor) closeActions() {
	a.tally.end(a.replay)
	for _, action := range slices.SortedFunc(maps.Values(a.open), func(x, y *AuditedAction) int { return cmp.Compare(x.Entry, y.Entry) }) {
		a.settle(action)
	}
	if i := slices.IndexFunc(a.retroactive, func(e *format.Entry) bool { return e.Cutoff < a.before }); i >= 0 {
		e := a.retroactive[i]
		a.note("The revocation of %s, in entry %d, reaches back before the period. This export cannot show what it voids there.", a.nameOf(e.Target), e.Index)
	}
	if a.report.Actions == 0 {
		a.except(checkOutcomes, nil, attest.NothingAudited.Errorf("the export shows no action from %s to %s", format.At(a.report.From), format.At(a.report.To)))
	}
}

// settle gives an action its last word. A claim is closed if its write was
// confirmed, failed, was acknowledged by a tool with no probe, or was released.
func (a *auditor) settle(action *AuditedAction) {
	a.void(action, "its outcome was recorded by the rules", action.unsound)
	if r := a.releases[action.ID]; r != nil {
		action.ReleasedBy = r.By
	}
	switch {
	case action.Counted:
	case action.Outcome == "":
		a.blame(action, checkPackets, attest.PacketMissing.Errorf("the action was claimed and has no sound packet: one was withheld or broke a rule, or its gateway is still at work or needs `countersign recover`"))
	case action.ReleasedBy != nil:
	case action.Outcome == format.Unresolved, action.Outcome == format.Unobserved && action.Dispatch != format.Acknowledged:
		a.blame(action, checkOutcomes, chain.Finding{Outcome: action.Outcome, Dispatch: action.Dispatch, Seen: action.Seen}.Err())
	}
	a.tally.settled(action)
	if a.Each != nil {
		a.Each(action)
	}
}
