package gateway

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/countersign/countersign/attest"
)

// Recover settles this gateway's claims that have no final outcome, with the
// targets' answers that it has kept. It only ever reads from a target.
//
// A write that a process with the same [Config.Memory] is still making is left
// to it. So is any other claim with no manifest, until it is as old as patience.
func (g *Gateway) Recover(ctx context.Context, patience time.Duration) ([]*Report, error) {
	return g.RecoverFunc(ctx, patience, func(Unsettled) bool { return true })
}

// RecoverFunc is [Gateway.Recover] for only some claims. It asks pick about
// each just before it would settle it.
func (g *Gateway) RecoverFunc(ctx context.Context, patience time.Duration, pick func(Unsettled) bool) ([]*Report, error) {
	unsettled, err := g.config.Authority.Unsettled(ctx)
	if err != nil {
		return nil, err
	}
	// This comes second, because a write is marked as in flight before it is claimed.
	traces, err := g.answers.traces()
	if err != nil {
		return nil, attest.Unavailable.Errorf("the gateway cannot read the answers that it kept: %v", err)
	}
	// Another gateway of this name may have closed a claim without its answer.
	for _, action := range slices.Sorted(maps.Keys(traces)) {
		if len(traces[action].files) > 0 && !slices.ContainsFunc(unsettled, func(u Unsettled) bool { return u.Action == action }) {
			unsettled = append(unsettled, Unsettled{Action: action, ClaimedAt: g.config.Now(), Sealed: true})
		}
	}
	var reports []*Report
	var faults []error
	for _, u := range unsettled {
		if err := ctx.Err(); err != nil {
			return reports, err
		}
		t := traces[u.Action]
		young := !u.Sealed && patience > 0 && g.config.Now().Sub(u.ClaimedAt) < patience
		if t.inFlight || young && len(t.files) == 0 || !pick(u) {
			continue
		}
		result := Result{Dispatch: t.answer.Dispatch, Reason: t.answer.Reason, StoppedAt: t.answer.StoppedAt}
		report, err := g.seal(ctx, u.Action, result, nil)
		if !owed(result, report, err) {
			t.forget()
		}
		if err != nil {
			faults = append(faults, fmt.Errorf("action %s (%s): %w", u.Action.Short(), result.dispatch(), err))
			continue
		}
		report.Released = u.Released
		reports = append(reports, report)
	}
	return reports, errors.Join(faults...)
}
