package simulation

import (
	"cmp"
	"context"
	"maps"

	"github.com/countersign/countersign/gateway"
	"github.com/countersign/countersign/probe"
)

// What the shop can show of an order.
const (
	succeeded = "succeeded"
	declined  = "declined"
)

// A shop is the target. It honours no idempotency key, so every write that it
// acts on is one more effect.
type shop struct {
	status   map[string]string // by order
	late     []*write          // that it has yet to act on
	scripted *conduct          // if set, what it does with every write
}

// A conduct is what the shop does with a write, and what a driver makes of its answer.
type conduct struct {
	fault  string
	act    func(*world, *write)
	answer gateway.Dispatch
	// needsProbe is set if only a read could show the truth.
	needsProbe bool
}

var conducts = []conduct{
	{"", (*world).land, gateway.Acknowledged, false},
	{"the target acts, then answers 4xx", (*world).land, gateway.Rejected, true},
	{"the target acts, then answers 5xx", (*world).land, gateway.DispatchUnknown, false},
	{"the target times out, and acts late", (*world).postpone, gateway.DispatchUnknown, false},
	{"the target says yes, and acts late", (*world).postpone, gateway.Acknowledged, false},
	{"the target says yes, and does nothing", nil, gateway.Acknowledged, true},
	{"the target answers 4xx or 5xx, and does nothing", nil, gateway.Rejected, false},
	{"the target answers 4xx or 5xx, and does nothing", nil, gateway.DispatchUnknown, false},
	{"the target cannot be reached", nil, gateway.NotSent, false},
	{"the target declines for good", (*world).decline, gateway.Acknowledged, true},
	{"the target declines for good", (*world).decline, gateway.DispatchUnknown, true},
}

func (w *world) land(wr *write) {
	wr.landed, w.shop.status[wr.order] = true, succeeded
	w.logf("%s lands", wr)
}

func (w *world) postpone(wr *write) { w.shop.late = append(w.shop.late, wr) }

func (w *world) decline(wr *write) {
	wr.declined = true
	w.shop.status[wr.order] = cmp.Or(w.shop.status[wr.order], declined)
}

// A run is one call of [gateway.Gateway.Run].
type run struct {
	action *action
	write  *write // once the authority has given it a claim
}

type runKey struct{}

func runOf(ctx context.Context) *run { return ctx.Value(runKey{}).(*run) }

// Prepare comes once the gateway has accepted the journal that it last fetched.
func (l link) Prepare(context.Context, *gateway.Call) (gateway.Write, error) {
	maps.Copy(l.station.seen, l.station.fetched)
	return l, nil
}

func (l link) Close() {}

func (l link) Send(ctx context.Context) gateway.Result {
	wr := l.noteSend(runOf(ctx), l.station)
	l.meanwhile(0.15)
	c := pick(l.world, conducts)
	if l.calm || c.needsProbe && !wr.probed {
		c = conducts[0]
	}
	if l.shop.scripted != nil {
		c = *l.shop.scripted
	}
	if c.fault != "" {
		l.fault(c.fault)
	}
	if c.act != nil {
		c.act(l.world, wr)
	}
	l.meanwhile(0.15)
	if !l.calm && l.chance(l.faultRate/3) {
		l.fault(senderCrash)
		panic(crash{})
	}
	wr.answer = c.answer
	l.logf("%s is answered %s", wr, c.answer)
	return gateway.Result{Dispatch: c.answer}
}

func (l link) Read(_ context.Context, q *probe.Query) (*probe.Reading, error) {
	reading, err := send(l.world, l.from, "target", "read", func() (*probe.Reading, error) {
		order := q.Fields["order"]
		if l.shop.status[order] == "" {
			return new(probe.Reading), nil
		}
		return &probe.Reading{Fields: map[string]string{"order": order, "status": l.shop.status[order]}}, nil
	})
	l.meanwhile(0.05)
	return reading, err
}
