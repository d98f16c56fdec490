package simulation

import (
	"cmp"
	"context"
	"maps"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/gateway"
	"github.com/countersign/countersign/internal/authority"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

var errLost = attest.Unavailable.Errorf("the network lost it")

// The faults that can meet a message.
const (
	requestLost    = "a request is lost"
	replyLost      = "a reply is lost"
	doubled        = "a message arrives twice"
	doubledLate    = "a copy of a message arrives later"
	senderCrash    = "a gateway or the probe crashes"
	authorityCrash = "the authority crashes"
)

var messageFaults = []string{
	requestLost, requestLost, requestLost, replyLost, replyLost, replyLost, replyLost,
	doubled, doubled, doubled, doubled, doubled, doubled, doubledLate, doubledLate, doubledLate, senderCrash, senderCrash, authorityCrash,
}

// fault counts one that has struck.
func (w *world) fault(name string) {
	w.tally[row{faultTable, name}]++
	w.logf("fault: %s", name)
}

// send carries one request and its reply.
func send[T any](w *world, from, to, name string, deliver func() (T, error)) (reply T, err error) {
	var none T
	w.now = w.now.Add(time.Second)
	if w.cut[[2]string{from, to}] {
		w.logf("%s: %s meets the partition", from, name)
		return none, errLost
	}
	arrive := func() (T, error) {
		reply, err := deliver()
		w.logf("%s: %s: %s", from, name, cmp.Or(attest.ReasonOf(err), "ok"))
		return reply, err
	}
	if w.calm || !w.chance(w.faultRate) {
		return arrive()
	}
	switch fault := pick(w, messageFaults); {
	case fault == requestLost:
		w.fault(fault)
	case fault == replyLost:
		_, _ = arrive()
		w.fault(fault)
	case fault == doubled:
		reply, err = arrive()
		w.fault(fault)
		if again, errAgain := arrive(); w.chance(0.3) {
			return again, errAgain
		}
		return reply, err
	case fault == doubledLate:
		w.strays = append(w.strays, func() { _, _ = arrive() })
		return arrive()
	case fault == senderCrash && from != "people":
		if w.chance(0.5) {
			_, _ = arrive()
		}
		w.fault(fault)
		panic(crash{})
	case fault == authorityCrash && to == "authority":
		if w.chance(0.5) {
			_, _ = arrive()
		}
		w.fault(fault)
		w.stop()
		w.start()
	default:
		return arrive()
	}
	return none, errLost
}

// A link is the rest of the world, as a gateway or the probe sees it. A message
// outlives its sender's context.
type link struct {
	*world
	from    string
	station *station // nil for the probe
}

func (l link) session() authority.Session {
	if l.station == nil {
		return l.as("probe")
	}
	return l.as("gateway")
}

// ask is [send] to the authority. Others may move while the caller waits.
func ask[T any](l link, name string, deliver func() (T, error)) (T, error) {
	l.meanwhile(0.04)
	reply, err := send(l.world, l.from, "authority", name, deliver)
	l.meanwhile(0.04)
	return reply, err
}

// Journal lets nobody move meanwhile, because its caller holds a lock.
func (l link) Journal(_ context.Context, n int64) (*attest.Set, error) {
	set, err := send(l.world, l.from, "authority", "journal", func() (*attest.Set, error) { return l.session().Journal(l.ctx, n) })
	if err == nil && l.station != nil { // the reply to a stray copy of the request reaches nobody
		l.station.fetched = l.book.logged.journal()
	}
	return set, err
}

func (l link) Grant(_ context.Context, id attest.ID) (*gateway.Granted, error) {
	return ask(l, "grant", func() (*gateway.Granted, error) { return l.session().Grant(l.ctx, id) })
}

func (l link) Claim(ctx context.Context, r *gateway.ClaimRequest) (*gateway.Claimed, error) {
	if r.Grant == nil {
		return l.show(r)
	}
	run, seen, epoch := runOf(ctx), maps.Clone(l.station.seen), l.published.epoch
	return ask(l, "claim", func() (*gateway.Claimed, error) {
		claimed, err := l.session().Claim(l.ctx, r)
		if err == nil {
			wr := l.noteClaim(run.action, claimed, seen)
			l.noteRestraints(wr, testenv.Must(signed.Peek[format.Claim](claimed.Claim)).Time)
			run.write = cmp.Or(run.write, wr)
		}
		if attest.ReasonOf(err) == attest.LedgerRolledBack && epoch == l.published.epoch {
			maps.Copy(l.book.told, seen)
		}
		return claimed, err
	})
}

// show carries a journal that the gateway remembers. Like [link.Journal], it lets nobody move meanwhile.
func (l link) show(r *gateway.ClaimRequest) (*gateway.Claimed, error) {
	return send(l.world, l.from, "authority", "show", func() (*gateway.Claimed, error) {
		claimed, err := l.session().Claim(l.ctx, r)
		// What the root was not given may freeze the ledger again.
		l.wentBack = l.wentBack || l.station.unheard && attest.ReasonOf(err) == attest.LedgerRolledBack
		return claimed, err
	})
}

func (l link) Inquire(_ context.Context, id attest.ID) (*gateway.Inquiry, error) {
	return ask(l, "inquire", func() (*gateway.Inquiry, error) { return l.session().Inquire(l.ctx, id) })
}

func (l link) Seal(_ context.Context, set *attest.Set) error {
	_, err := ask(l, "seal", func() (any, error) {
		err := l.session().Seal(l.ctx, set)
		if err == nil {
			l.noteSeal(signed.OfKind(set, format.KindManifest)[0])
		}
		return nil, err
	})
	return err
}

func (l link) Unsettled(_ context.Context) ([]gateway.Unsettled, error) {
	return ask(l, "unsettled", func() ([]gateway.Unsettled, error) { return l.session().Unsettled(l.ctx) })
}

func (l link) Packet(_ context.Context, id attest.ID) (*attest.Set, error) {
	return ask(l, "packet", func() (*attest.Set, error) { return l.session().Packet(l.ctx, id) })
}

func (l link) Observe(_ context.Context, request *attest.Set) (*attest.Set, error) {
	return send(l.world, l.from, "probe", "observe", func() (reply *attest.Set, err error) {
		if !l.atProbe(func(p gateway.Prober) { reply, err = p.Observe(l.ctx, request) }) {
			return nil, errLost
		}
		return reply, err
	})
}

// submit hands in what people have signed, and calls accepted each time the authority takes it.
func (w *world) submit(name string, set *attest.Set, accepted func()) {
	_, _ = send(w, "people", "authority", name, func() (any, error) {
		err := w.authority.Local().Submit(w.ctx, set)
		if err == nil {
			accepted()
		}
		return nil, err
	})
}
