package verify

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/chain"
	"github.com/countersign/countersign/internal/core/replay"
	"github.com/countersign/countersign/internal/core/rules"
	"github.com/countersign/countersign/internal/format"
)

// apply replays one leaf, and files what came of it.
func (a *auditor) apply(s *replay.Step, unproved error) {
	if a.folder.Over(a.dates.Of(s.Index, s.Time)) {
		a.tally.end(a.replay)
	}
	err := a.replay.Apply(s)
	if err != nil && s.Spends() != nil {
		err = admittedDespite(err)
	}
	err = gravest(err, unproved)
	a.except(checkOf(s, err), s, err)
	a.follow(s)
	if a.entries[s.Index] == nil {
		a.compared[checkPackets] = true
	}
	if !a.folder.Over(a.dates.Of(s.Index, s.Time)) && a.entries[s.Index] != nil {
		a.tally.inForce(a.replay.InForce(), a.folder.Holds(a.dates.Of(s.Index, s.Time)))
	}
	switch {
	case s.Err != nil:
		a.gaps = true
	case s.Leaf.Kind == format.KindManifest:
		a.sealed(s, err)
	case !a.folder.Holds(a.dates.Of(s.Index, s.Time)):
	case s.Chain != nil:
		a.spent(s, err)
	case s.Record != nil:
		a.tally.recorded(s.Record)
	case s.Decision != nil:
		a.tally.decided(s.Decision)
	case s.History != nil:
		a.reconciled(s, err)
	default:
		a.changed(s, err)
	}
}

// admittedDespite words a refusal that was never made. Its advice was for an actor,
// and is of no use to an assessor.
func admittedDespite(err error) error {
	switch reason := attest.ReasonOf(err); reason {
	case attest.ActionSpent:
		return reason.Errorf("the action was spent a second time")
	case attest.EffectKeyTaken:
		holder, _, _ := strings.Cut(err.Error(), " already")
		return reason.Errorf("it was admitted although %s had already claimed the same effect", holder)
	default:
		return reason.Errorf("it was admitted although %v", err)
	}
}

// checkOf returns the check that a step's fault counts against.
func checkOf(s *replay.Step, err error) string {
	switch {
	case replay.Journaled(s.Leaf.Kind) || s.Leaf.Kind == format.KindChange:
		return checkChanges
	case s.Leaf.Kind == format.KindHistory:
		return checkReconciliation
	case s.Err != nil || s.Leaf.Kind == format.KindManifest:
		return checkPackets
	case s.Chain == nil:
		return checkAuthorization
	}
	switch attest.ReasonOf(err) {
	case attest.ActionSpent:
		return checkOnce
	case attest.BudgetExceeded, attest.BudgetMiscounted, attest.EffectKeyTaken, attest.EffectKeyMismatch:
		return checkLimits
	case attest.ActionRefused, attest.ActionHeld, attest.ActionEscalated, attest.ObjectionStands, attest.DecisionReplaced, attest.WorkNotOpen, attest.Revoked, attest.BindingRetired, attest.VoidedByRestore:
		return checkObjections
	}
	return checkAuthorization
}

// spent takes in a claim or a counted call, which broke a rule if err is set.
func (a *auditor) spent(s *replay.Step, err error) {
	c := s.Chain
	action := &AuditedAction{Action: *summarize(c), Entry: s.Index, Verdict: Valid, Counted: c.Claim == nil}
	action.Custody = custodyOf(a.journal.Roots(), c)
	a.report.Custody = a.report.Custody.and(action.Custody)
	action.ClaimedAt, action.consequential = s.Time.Std(), format.Consequential(c.Tool.Class)
	if action.fail(err); action.Verdict != Invalid {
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
	if action.keyed || slices.ContainsFunc(c.Limits(), func(l chain.Limit) bool { return l.Max > 0 }) {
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
		if action.unsound = a.fallen(c.Account, s); action.final() {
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
	if a.tally.settled(action); a.Each != nil {
		a.Each(action)
	}
}

// reconciled takes in a probe's history of a branch, which broke a rule if err is set.
func (a *auditor) reconciled(s *replay.Step, err error) {
	if err != nil {
		return
	}
	h := s.History.Body
	if err := a.journal.Stands(s.History.By.Envelope(), s.Index); err != nil {
		a.except(checkReconciliation, s, attest.Revoked.Errorf("the history of %s was listed by the rules, but %v", h.Base, err))
	}
	for _, b := range s.Bypasses {
		a.except(checkReconciliation, s, b.Err(h.Repo, h.Base))
		a.tally.bypassed[h.Tool] = true
	}
	a.tally.bypasses += int64(len(s.Bypasses))
	// A first history only marks where the next begins.
	if h.Since != "" {
		a.tally.reconciled, a.compared[checkReconciliation] = true, true
	}
}

// changed lists a change of authority. Certificates are too routine for that.
func (a *auditor) changed(s *replay.Step, err error) {
	change := Change{Entry: s.Index, Time: s.Time.Std(), Op: string(s.Leaf.Kind), By: rules.RootName, Fault: attest.ReasonOf(err)}
	if s.Releases() && err == nil {
		a.checkReleaser(s)
	}
	switch {
	case s.Leaf.Kind == format.KindCertificate:
		return
	case s.Binding != nil:
		change.Subject = fmt.Sprintf("%s version %s", s.Binding.Body.Name, s.Binding.Body.Version)
	case s.Change != nil:
		c := s.Change.Body
		change.Op, change.Subject, change.Reason = c.Op, cmp.Or(c.Work, a.nameOf(c.Target)), c.Reason
		if s.Change.By != nil {
			change.By = s.Change.By.Principal
		}
		if s.SetsClock() {
			a.note("The root set the log's time back to %s. The entries just before entry %d are dated by a clock that ran ahead.", s.Time, s.Index)
		} else if c.Op == format.OpRestore {
			a.note("The ledger was restored from a backup on %s. Whatever it held after that backup is lost, and no audit can show it.", s.Time)
		}
	default:
		change.Subject = s.Leaf.ID.Short()
	}
	if len(a.report.Changes) == format.MaxListed {
		return
	}
	if a.report.Changes = append(a.report.Changes, change); len(a.report.Changes) == format.MaxListed {
		a.note("Changes of authority are listed only up to entry %d.", s.Index)
	}
}

func (a *auditor) nameOf(target attest.ID) string {
	return cmp.Or(a.replay.Name(target), target.Short())
}

// trusted says what the audit could not check.
func (a *auditor) trusted() []string {
	trusted := slices.Clone(rules.NotReplayed)
	if a.folder.From == 0 {
		return trusted
	}
	trusted = append(trusted,
		fmt.Sprintf("The %d entries before %s are proved to be in the log. Of these, only the journal's were read.", a.before, a.folder.From),
		"That no action of the period had been spent, refused or held before it, and that no earlier action still held one of its effect keys.",
	)
	tables := map[string]int{}
	for key := range a.folder.Opening {
		table, _, _ := strings.Cut(key, "/")
		tables[table]++
	}
	var given []string
	for _, table := range slices.Sorted(maps.Keys(tables)) {
		given = append(given, fmt.Sprintf("%s: %d", table, tables[table]))
	}
	return append(trusted, fmt.Sprintf("The state of budgets, effect keys, releases, branches and work at the start, which is the exporter's word (values given: %s).", cmp.Or(strings.Join(given, ", "), "none")))
}
