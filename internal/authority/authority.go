// Package authority keeps the ledger: it takes in statements, resolves gates,
// mints grants, spends actions and vouches for the journal.
//
// Every method is one transaction, and checks its caller inside it, so that an
// embedded home and a server apply the same rules. Only a method that writes
// takes the ledger's lock.
package authority

import (
	"errors"
	"sync/atomic"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/authority/ledger"
	"github.com/countersign/countersign/internal/core/journal"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
)

// Config is what an [Authority] is made of.
type Config struct {
	Root   attest.ID
	Ledger *ledger.Ledger
	// Keys returns the private keys at hand. The journal says which has what role.
	Keys func() []attest.Signer
	Now  func() time.Time
	// Cache, which may be nil, spares a new process from reading the whole journal.
	Cache journal.Cache
	// Witnesses are asked only by [Session.Witnessing], and never on an action's way.
	Witnesses []Witness
}

// An Authority is safe for concurrent use. All that it keeps in memory follows
// from an id or from the ledger, so nothing in it can go out of date.
type Authority struct {
	config    Config
	trusts    trusts
	committed memory
	head      atomic.Pointer[signed.Statement[format.Head]]
	// held are statements that the ledger stores, or that the authority has lately signed.
	held *statementCache
	// asking has room for the one round of witnesses that may be under way.
	asking chan struct{}
	desk   desk
}

// New returns an authority. It reads nothing until it is asked something.
func New(c Config) *Authority {
	return &Authority{config: c, held: newStatementCache(), asking: make(chan struct{}, 1), desk: desk{turn: make(chan struct{}, 1)}}
}

// A Session is an authority as one caller sees it.
type Session struct {
	*Authority
	key attest.ID
	terms
}

var _ api.Authority = Session{}

// As answers a caller who has shown that they hold this key.
func (a *Authority) As(key attest.ID) Session {
	if key == "" {
		key = "nobody"
	}
	return Session{Authority: a, key: key}
}

// Local answers whoever opened the ledger, and so can read all of it anyway.
// Even they need a key to propose, claim or seal.
func (a *Authority) Local() Session { return Session{Authority: a} }

// key returns the authority's own key for a role: the last certified of those
// that pass a filter, which may be nil.
func (t *tx) key(role format.Role, fit func(*signed.Certificate) bool) (*signed.Key, error) {
	var key *signed.Key
	fault := errors.New("it holds none")
	for _, signer := range t.authority.config.Keys() {
		if t.RoleOf(signer.KeyID()) != role {
			continue
		}
		c, err := t.Current(t.Roots, t.Index, signer.KeyID(), t.Now())
		if err != nil {
			fault = err
		} else if (fit == nil || fit(c)) && (key == nil || c.NotBefore > key.NotBefore) {
			key = &signed.Key{Signer: t.withPen(signer, role), Certificate: c}
		}
	}
	if key == nil {
		return nil, attest.Unavailable.Errorf("the authority has no current %s key (%v): see `countersign key renew` and `key new`", role, fault)
	}
	return key, nil
}
