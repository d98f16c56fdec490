package service

import (
	"context"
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
	open := g.metrics.NewGauge(prometheus.GaugeOpts{Name: "countersign_unsettled_claims", Help: "Claims of this gateway with no final outcome."})
	var due map[attest.ID]time.Time
	round := func(ctx context.Context) {
		h, err := g.held()
		if err != nil {
			return
		}
		unsettled, err := h.Authority.Unsettled(ctx)
		if err != nil {
			return // the upkeep logs why
		}
		open.Set(float64(len(unsettled)))
		next := map[attest.ID]time.Time{}
		for _, u := range unsettled {
			now := g.Home.Now()
			_, running := g.running.Load(u.Action)
			age := now.Sub(u.ClaimedAt)
			if next[u.Action] = due[u.Action]; running || ctx.Err() != nil || now.Before(due[u.Action]) || !u.Sealed && age < patience {
				continue
			}
			next[u.Action] = now.Add(backOff(age))
			report, err := h.worker.Seal(ctx, u.Action, gateway.Result{Dispatch: gateway.DispatchUnknown})
			switch {
			case err != nil:
				g.Log.Warn("not recovered", "action", u.Action, "reason", attest.ReasonOf(err))
			case report.Outcome == format.Unresolved:
				g.Log.Warn("still unresolved", "action", u.Action, "next", next[u.Action])
			default:
				g.Log.Info("recovered", "action", u.Action, "outcome", report.Outcome)
			}
		}
		due = next
	}
	return func(ctx context.Context) { every(ctx, tick, round) }
}
