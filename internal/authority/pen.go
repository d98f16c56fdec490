package authority

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/chain"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
)

// This file keeps a remote key, such as one in a KMS, out of every transaction.
//
// A call that needs such a signature is undone. The message is signed while
// nothing is held, and the call runs again, with every check. It gets the
// signature only by asking for the very same bytes, so a claim is committed
// only at the index and on the journal that it names. A signature that is not
// asked for again never leaves the process.

const (
	// signingTime bounds all of a call's waiting for remote keys. A caller
	// over HTTP waits longer, so what is committed is also heard of.
	signingTime = 20 * time.Second
	// courtesy is the longest that a writer holds back for a call that has lost its index.
	courtesy = time.Second
)

var errUnsigned = attest.Unavailable.Errorf("a signature has yet to be made")

// A desk orders this process's calls that sign their own index, since of those
// that sign at once all but one would have to sign again.
type desk struct {
	turn chan struct{}
	// overtaken is set while the call whose turn it is tries again, and is closed when that ends.
	overtaken atomic.Pointer[chan struct{}]
}

// A pen is what a call keeps from one attempt to the next.
type pen struct {
	desk *desk

	// These are of the present attempt.
	inside bool
	drawn  int
	wanted *wanted
	later  []later

	nonces     []string
	date       format.Time // of the first attempt that lacked a signature
	deadline   time.Time
	signatures map[signing][]byte
	faults     map[attest.ID]error

	hasTurn bool
	place   *chain.Point // that the signatures name
}

type signing struct {
	key     attest.ID
	message string
}

// wanted is the first signature that an attempt lacked.
type wanted struct {
	key     signed.Remote
	message []byte
	at      chain.Point
	placed  bool // it may name its place in the log
}

// later is a statement in a reply, which is signed once the transaction is over.
type later struct {
	key   signed.Remote
	draft *attest.Envelope
	set   *attest.Set
}

// nonce returns a new nonce, and the same ones in each attempt.
func (t *tx) nonce() string {
	p := t.pen
	if p.drawn == len(p.nonces) {
		p.nonces = append(p.nonces, format.Nonce())
	}
	p.drawn++
	return p.nonces[p.drawn-1]
}

// dated returns the time for a statement that need not have its leaf's, which is the same in each attempt.
func (t *tx) dated() format.Time { return cmp.Or(t.pen.date, t.Now()) }

// A penned key is a remote one as a call sees it.
type penned struct {
	signed.Remote
	t      *tx
	placed bool
}

// withPen returns a signer that never keeps the transaction waiting.
func (t *tx) withPen(key attest.Signer, role format.Role) attest.Signer {
	if remote := signed.RemoteOf(key); remote != nil {
		return penned{remote, t, role == format.RoleAttestor && !t.unlocked}
	}
	return key
}

func (k penned) Sign(message []byte) ([]byte, error) {
	p := k.t.pen
	if !p.inside {
		return k.Remote.Sign(message)
	}
	if signature, ok := p.signatures[signing{k.KeyID(), string(message)}]; ok {
		return signature, nil
	}
	if err := p.faults[k.KeyID()]; err != nil {
		return nil, err
	}
	if p.wanted == nil {
		p.wanted = &wanted{k.Remote, message, k.t.point(), k.placed}
	}
	return nil, errUnsigned
}

// signInto adds to a reply a statement that nothing in the ledger depends on.
// What it returns has no signature yet if the key is remote.
func (t *tx) signInto(set *attest.Set, p format.Predicate, key *signed.Key) (*attest.Envelope, error) {
	e, err := signed.Draft(p)
	if err != nil {
		return nil, err
	}
	if remote := signed.RemoteOf(key); remote != nil {
		t.pen.later = append(t.pen.later, later{remote, e, set})
	} else if e, err = e.Sign(key); err != nil {
		return nil, err
	}
	set.Add(e)
	return e, nil
}

// clock returns the next attempt's. A claim or a receipt has the time of its
// leaf, so that stands still while one is being signed.
func (p *pen) clock(now func() time.Time) func() time.Time {
	if p.place == nil {
		return now
	}
	return p.place.Time.Std
}

// within bounds a wait by what is left of the call's signing time.
func (p *pen) within(ctx context.Context) (context.Context, context.CancelFunc) {
	if p.deadline.IsZero() {
		p.deadline = time.Now().Add(signingTime)
	}
	return context.WithDeadline(ctx, p.deadline)
}

// fetch readies the next attempt of a call that lacked a signature. A key's
// fault is left for that attempt to meet, since some calls go on without it.
func (p *pen) fetch(ctx context.Context) error {
	ctx, cancel := p.within(ctx)
	defer cancel()
	w := p.wanted
	if p.date == 0 {
		p.date, p.signatures, p.faults = w.at.Time, map[signing][]byte{}, map[attest.ID]error{}
	}
	late := attest.Unavailable.Errorf("the authority's KMS is too slow for so busy a ledger, and this call changed nothing: try again")
	switch {
	case ctx.Err() != nil:
		return late
	case !w.placed:
	case !p.hasTurn:
		select {
		case p.desk.turn <- struct{}{}:
			p.hasTurn = true
			return nil // the log may have grown meanwhile
		case <-ctx.Done():
			return late
		}
	case p.place != nil && p.place.Index != w.at.Index:
		p.desk.overtaken.CompareAndSwap(nil, new(make(chan struct{})))
		p.place = nil
		return nil // to be dated anew
	default:
		p.place = &w.at
	}
	if signature, err := w.key.SignContext(ctx, w.message); err != nil {
		p.faults[w.key.KeyID()] = err
	} else {
		p.signatures[signing{w.key.KeyID(), string(w.message)}] = signature
	}
	return nil
}

// finish signs what was left until after the transaction.
func (p *pen) finish(ctx context.Context) error {
	if len(p.later) == 0 {
		return nil
	}
	ctx, cancel := p.within(ctx)
	defer cancel()
	for _, l := range p.later {
		e, err := l.draft.Sign(bound{l.key, ctx})
		if err != nil {
			return err
		}
		if err := l.set.Merge(attest.NewSet(e)); err != nil {
			return err
		}
	}
	return nil
}

// A bound key gives up when its context ends.
type bound struct {
	signed.Remote
	ctx context.Context
}

func (b bound) Sign(message []byte) ([]byte, error) { return b.SignContext(b.ctx, message) }

// giveWay holds a writer back for a moment, so that a busy ledger cannot starve a claim.
func (p *pen) giveWay() {
	if done := p.desk.overtaken.Load(); done != nil && !p.hasTurn {
		select {
		case <-*done:
		case <-time.After(courtesy):
		}
	}
}

// putDown ends the call's turn, if it had one.
func (p *pen) putDown() {
	if !p.hasTurn {
		return
	}
	if done := p.desk.overtaken.Swap(nil); done != nil {
		close(*done)
	}
	<-p.desk.turn
}
