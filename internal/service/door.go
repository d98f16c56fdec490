package service

import (
	"context"
	"errors"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/time/rate"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/transport/wire"
)

// Requests a second, with ten seconds' worth at once: for each key, and for
// each address from which keys that have yet to prove themselves are calling.
const (
	defaultRate  = 500
	strangerRate = 20
)

// A door decides who is calling. It checks a request's signature before its
// body is read, and where it can before the ledger is.
type door struct {
	// audience returns who this service is, or why it cannot answer yet.
	audience func() (string, error)
	// identify returns a key's current certificate, if the pin is of our root.
	identify func(ctx context.Context, route *wire.Route, key, pin attest.ID) (*format.Certificate, error)

	now       func() time.Time
	rate      int
	proven    *lru.Cache[attest.ID, *provenKey]
	addresses *lru.Cache[string, *rate.Limiter]
	nonces    nonces
}

// A provenKey has signed a request. Whether it is still certified is asked each time.
type provenKey struct {
	key   format.Key
	limit *rate.Limiter
}

func newDoor(perKey int, now func() time.Time) *door {
	d := &door{now: now, rate: perKey}
	d.proven, _ = lru.New[attest.ID, *provenKey](10_000) // these fail only for a size below 1
	d.addresses, _ = lru.New[string, *rate.Limiter](10_000)
	return d
}

func limiter(perSecond int) *rate.Limiter {
	return rate.NewLimiter(rate.Limit(perSecond), 10*perSecond)
}

// A refusal turns a caller away, with its own HTTP status, before their request
// has had any effect.
type refusal struct {
	error
	status int
}

func (r refusal) Unwrap() error { return r.error }

func unauthenticated(err error) error {
	if _, decided := errors.AsType[refusal](err); decided || attest.ReasonOf(err) == attest.Unavailable {
		return err
	}
	return refusal{err, http.StatusUnauthorized}
}

func forbidden(message string, args ...any) error {
	return refusal{attest.Forbidden.Errorf(message, args...), http.StatusForbidden}
}

var errTooMany = refusal{attest.Unavailable.Errorf("too many requests: wait a second"), http.StatusTooManyRequests}

func (d *door) admitStranger(r *http.Request) error {
	host, _, _ := net.SplitHostPort(r.RemoteAddr)
	d.addresses.ContainsOrAdd(host, limiter(strangerRate))
	if limit, ok := d.addresses.Get(host); ok && !limit.Allow() {
		return errTooMany
	}
	return nil
}

// admit returns who sent a request, and the digest that its body must have.
func (d *door) admit(ctx context.Context, r *http.Request, route *wire.Route) (*format.Certificate, attest.ID, error) {
	c, err := wire.ParseCredential(r.Header.Get("Authorization"))
	if err != nil {
		return nil, "", unauthenticated(err)
	}
	audience, err := d.audience()
	if err != nil {
		return nil, "", err
	}
	var caller *format.Certificate
	known, ok := d.proven.Get(c.Key)
	if !ok {
		if err := d.admitStranger(r); err != nil {
			return nil, "", err
		}
		if caller, err = d.identify(ctx, route, c.Key, c.Root); err != nil {
			return nil, "", unauthenticated(err)
		}
		known = &provenKey{caller.Key, limiter(d.rate)}
	}
	now := format.At(d.now())
	if err := c.Verify(known.key, audience, route, now); err != nil {
		return nil, "", unauthenticated(err)
	}
	if d.proven.ContainsOrAdd(c.Key, known); !known.limit.Allow() {
		return nil, "", errTooMany
	}
	if !d.nonces.first(c.Key, c.Nonce, now) {
		return nil, "", unauthenticated(attest.SignatureInvalid.Errorf("this request has been seen before: sign each one with a new nonce"))
	}
	if caller == nil {
		if caller, err = d.identify(ctx, route, c.Key, c.Root); err != nil {
			return nil, "", unauthenticated(err)
		}
	}
	if len(route.Roles) > 0 && !slices.Contains(route.Roles, caller.Role) {
		return nil, "", forbidden("this is for the roles %q, and the caller's is %q", route.Roles, caller.Role)
	}
	return caller, c.Body, nil
}

// nonces remembers each request for as long as its time could be accepted.
type nonces struct {
	mu            sync.Mutex
	since         format.Time
	recent, older map[string]bool
}

func (n *nonces) first(key attest.ID, nonce string, now format.Time) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	if now > n.since.Add(2*format.Skew) {
		n.since, n.recent, n.older = now, map[string]bool{}, n.recent
	}
	name := string(key) + nonce
	seen := n.recent[name] || n.older[name]
	n.recent[name] = true
	return !seen
}
