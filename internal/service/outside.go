package service

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/assess/feed"
)

// An outside keeps the witnesses and the feed up to date, beside the service and off every action's way.
type outside struct {
	*Server
	authority api.Authority
	said      string

	up, cosigned *prometheus.GaugeVec
	published    prometheus.Gauge
}

func (s *Server) serveOutsiders(a api.Authority) {
	o := &outside{Server: s, authority: a}
	if len(s.Home.Config.Witnesses) > 0 {
		// A label is a place in config.yaml, since anyone may read the metrics.
		o.up = s.metrics.NewGaugeVec(prometheus.GaugeOpts{Name: "countersign_witness_up", Help: "1 if a witness cosigned when it was last asked."}, []string{"witness"})
		o.cosigned = s.metrics.NewGaugeVec(prometheus.GaugeOpts{Name: "countersign_witness_cosigned_seconds", Help: "When a witness last cosigned, in Unix time."}, []string{"witness"})
	}
	if s.Home.Config.Feed != "" {
		o.published = s.metrics.NewGauge(prometheus.GaugeOpts{Name: "countersign_feed_expires_seconds", Help: "When the feed's head expires, in Unix time."})
	}
	if o.up != nil || o.published != nil {
		s.Go(func(ctx context.Context) {
			o.update(ctx)
			every(ctx, tick, o.update)
		})
	}
}

// update logs only what has changed.
func (o *outside) update(ctx context.Context) {
	answer, unwitnessed := o.askWitnesses(ctx)
	trouble := ""
	if err := errors.Join(unwitnessed, o.publish(ctx, answer)); err != nil {
		trouble = err.Error()
	}
	switch {
	case trouble == o.said || ctx.Err() != nil:
	case trouble == "":
		o.Log.Info("the witnesses and the feed are up to date")
	default:
		o.Log.Warn("the witnesses or the feed are behind", "error", trouble)
	}
	o.said = trouble
}

func (o *outside) askWitnesses(ctx context.Context) (*api.Witnessing, error) {
	answer, err := o.authority.Witnessing(ctx, &api.WitnessRequest{Now: true})
	faults := []error{err}
	for i := range o.Home.Config.Witnesses {
		label, up := strconv.Itoa(i+1), 0.0
		switch {
		case err != nil:
		case answer.Witnesses[i].Error != "":
			faults = append(faults, fmt.Errorf("%s: %s", answer.Witnesses[i].Name, answer.Witnesses[i].Error))
		default:
			up = 1
			o.cosigned.WithLabelValues(label).Set(float64(answer.At))
		}
		o.up.WithLabelValues(label).Set(up)
	}
	if err != nil {
		return nil, err
	}
	return answer, errors.Join(faults...)
}

func (o *outside) publish(ctx context.Context, witnessed *api.Witnessing) error {
	if o.published == nil {
		return nil
	}
	publisher := feed.Publisher{Source: o.authority, Root: o.Home.Config.Root, Dir: o.Home.Path(o.Home.Config.Feed), Lasting: time.Hour}
	summary, err := publisher.Publish(ctx, witnessed)
	if err == nil {
		o.published.Set(float64(summary.Expires))
	}
	return err
}
