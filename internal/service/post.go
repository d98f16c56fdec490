package service

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/client"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home"
	"github.com/countersign/countersign/internal/transport/directory"
	"github.com/countersign/countersign/internal/transport/wire"
)

// A post is a gateway's or a probe's place in a deployment. It keeps it filled
// with the home's newest current key, and tells the authority where it is.
type post[T any] struct {
	*Server
	service    string
	who        home.Who
	separation string
	equip      func(context.Context, *signed.Key) (T, error)
	renew      func(context.Context)

	mu        sync.Mutex
	holder    *holder[T]
	picked    choice // from which the holder was picked
	announced time.Time
}

// A choice changes whenever a key may have become the one to use: when the home
// gets one, or the journal grows.
type choice struct {
	keys    int
	journal format.Tip
}

// A holder is a post under one key.
type holder[T any] struct {
	*client.Client
	key    *signed.Key
	worker T
}

func newPost[T any](service string, who home.Who, h *home.Home, log *slog.Logger) (_ *post[T], err error) {
	p := &post[T]{service: service, who: who, separation: cmp.Or(h.Config.Serve.Separation, "process")}
	if !slices.Contains(format.Separations, p.separation) {
		return nil, attest.BadInput.Errorf("the separation %q is not one of %q", p.separation, format.Separations)
	}
	if _, err := h.Targets(); err != nil {
		return nil, err
	}
	if p.Server, err = listen(service, h, log); err != nil {
		return nil, err
	}
	p.renew, p.upkeep, p.door.audience, p.door.identify = p.renewal(), p.keep, p.audience, p.identify
	return p, nil
}

// held returns the post's holder. A service that started before its authority
// or its certificate has none until a later tick.
func (p *post[T]) held() (*holder[T], error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.holder == nil {
		return nil, attest.Unavailable.Errorf("the %s is not ready (%s): see its log", p.service, attest.ReasonOf(p.notReady()))
	}
	return p.holder, nil
}

func (p *post[T]) audience() (string, error) {
	h, err := p.held()
	if err != nil {
		return "", err
	}
	return wire.Audience(p.service, h.key.Principal), nil
}

// identify asks the journal afresh, so that a revocation which has returned
// shuts its key out of the very next request. On an action's way it believes
// the last view instead: a run checks its caller again once the grant says where
// the journal ends, and an observation takes a request from the authority.
func (p *post[T]) identify(ctx context.Context, route *wire.Route, key, pin attest.ID) (*format.Certificate, error) {
	h, err := p.held()
	if err != nil {
		return nil, err
	}
	if view := h.Directory.Recent(); view != nil && (route == wire.Run || route == wire.Observe) && view.CheckPin(pin) == nil {
		if c, err := view.Certificate(key, format.At(p.Home.Now())); err == nil {
			return c.Certificate, nil
		}
	}
	view, err := h.Directory.Sync(ctx)
	if reason := attest.ReasonOf(err); reason == attest.LedgerFrozen || reason == attest.LedgerRolledBack {
		return nil, refusal{err, statusOf(err)}
	} else if err != nil {
		// The fault is ours or the authority's, and must not read as the caller's.
		return nil, attest.Unavailable.Errorf("the %s cannot read the journal: %v", p.service, err)
	}
	if err := view.CheckPin(pin); err != nil {
		return nil, err
	}
	c, err := view.Certificate(key, format.At(p.Home.Now()))
	if err != nil {
		return nil, err
	}
	return c.Certificate, nil
}

// keep is the upkeep.
func (p *post[T]) keep(ctx context.Context) error {
	p.renew(ctx)
	h, err := p.held()
	now := choice{keys: len(p.Home.All())}
	if err == nil {
		var view *directory.View
		if view, _, err = h.Directory.Identity(ctx, h.key, p.who.Role); err == nil {
			now.journal = view.Tip
		}
	}
	if err != nil {
		p.announced = time.Time{} // the ledger may come back without our address
	}
	if err != nil || now != p.picked {
		if h, err = p.fill(ctx, h); err != nil {
			return err
		}
		p.picked = now
	}
	// Again and again, so that a replica which is still up takes over from one that is not.
	if time.Since(p.announced) > 30*time.Second {
		if err := p.Home.ShowLastClaim(ctx, h.Client); err != nil {
			return err
		}
		if err := h.Authority.Announce(ctx, p.URL); err != nil {
			return err
		}
		p.announced = time.Now()
	}
	return nil
}

// fill gives the post to the home's newest current key, which may be the last one.
func (p *post[T]) fill(ctx context.Context, last *holder[T]) (*holder[T], error) {
	key, err := p.Home.Identity(ctx, p.who)
	if err != nil {
		return nil, err
	}
	h := last
	if last == nil || last.key.KeyID() != key.KeyID() {
		h = &holder[T]{key: key}
		if h.worker, err = p.equip(ctx, key); err != nil {
			return nil, err
		}
		if h.Client, err = p.Home.Client(ctx, key); err != nil { // which shares the worker's directory
			return nil, err
		}
	}
	if _, err := h.Directory.Sync(ctx); err != nil {
		return nil, err
	}
	if h != last {
		p.Log.Info("signing", "principal", key.Principal, "key", key.KeyID())
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.holder, p.who.Principal = h, key.Principal
	return h, nil
}
