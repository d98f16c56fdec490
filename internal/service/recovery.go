package service

import (
	"context"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/gateway"
	"github.com/countersign/countersign/internal/format"
)

// patience is how long a claim is left to its claimant, which may be another
// replica. Coming too early does no harm: the claimant can still have its say.
const patience = 10 * time.Second

// backOff returns how long to leave a claim of some age before looking again.
func backOff(age time.Duration) time.Duration { return min(max(age/2, tick), time.Hour) }

// recovery returns the task that settles open claims. It only ever reads a target.
func (g *gatewayService) recovery() func(context.Context) {
	open := g.metrics.NewGauge(prometheus.GaugeOpts{Name: "countersign_unsettled_claims", Help: "Claims of this gateway with no final outcome that nobody has released."})
	watched := g.metrics.NewGauge(prometheus.GaugeOpts{Name: "countersign_released_claims", Help: "Released claims that this gateway still watches, in case they land."})
	var due map[attest.ID]time.Time
	round := func(ctx context.Context) {
		h, err := g.held()
		if err != nil {
			return
		}
		claims, err := h.Authority.Unsettled(ctx)
		if err != nil {
			return // the upkeep logs why
		}
		all := len(claims)
		released := len(slices.DeleteFunc(claims, func(u gateway.Unsettled) bool { return !u.Released }))
		open.Set(float64(all - released))
		watched.Set(float64(released))

		next := map[attest.ID]time.Time{}
		reports, err := h.worker.RecoverFunc(ctx, patience, func(u gateway.Unsettled) bool {
			now := g.Home.Now()
			if now.Before(due[u.Action]) {
				next[u.Action] = due[u.Action]
				return false
			}
			next[u.Action] = now.Add(backOff(now.Sub(u.ClaimedAt)))
			return true
		})
		due = next
		g.recovered(reports)
		if err != nil && ctx.Err() == nil {
			g.Log.Warn("not recovered", "reason", attest.ReasonOf(err))
		}
	}
	return func(ctx context.Context) { every(ctx, tick, round) }
}

// recovered logs what recovery found. A released claim is news only if it has landed.
func (g *gatewayService) recovered(reports []*gateway.Report) {
	for _, r := range reports {
		switch {
		case r.Released && r.Outcome == format.Confirmed:
			g.landed.Inc()
			g.Log.Warn("landed after its release", "action", r.Action)
		case r.Outcome != format.Unresolved:
			g.Log.Info("recovered", "action", r.Action, "outcome", r.Outcome)
		case !r.Released:
			g.Log.Warn("still unresolved", "action", r.Action)
		}
	}
}
