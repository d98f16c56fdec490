// Package authority keeps the ledger: it takes in statements, resolves gates,
// mints grants, spends actions and vouches for the journal.
//
// Every method is one transaction, and checks its caller inside it, so that an
// embedded home and a server apply the same rules.
package authority

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/authority/ledger"
	"github.com/countersign/countersign/internal/core/chain"
	"github.com/countersign/countersign/internal/core/rules"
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
}

// An Authority is safe for concurrent use. Its state is touched only inside
// the ledger's lock.
type Authority struct {
	config Config
	trust  *trust
	stored *lru.Cache[attest.ID, *attest.Envelope]

	committed memory // has a lock of its own

	rollbacks int64 // the ledger's count, when memory was last checked
}

// New returns an authority. It reads nothing until it is asked something.
func New(c Config) *Authority {
	stored, _ := lru.New[attest.ID, *attest.Envelope](2048) // fails only for a size below 1
	return &Authority{config: c, trust: newTrust(), stored: stored}
}

// A Session is an authority as one caller sees it.
type Session struct {
	*Authority
	key        attest.ID
	assessable bool // an assessor may make the call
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

// answerEvenIfFrozen is [read] for what a revocation needs, since those that
// a restore lost are best made again before it resumes.
func answerEvenIfFrozen[T any](ctx context.Context, s Session, fn func(*tx) (*T, error)) (result *T, err error) {
	err = s.evenIfFrozen(ctx, func(t *tx) (err error) {
		t.beginReading()
		result, err = fn(t)
		return err
	})
	if err != nil {
		return nil, err
	}
	return result, nil
}

// A tx is one call.
type tx struct {
	*ledger.Tx
	*trust
	authority *Authority
	local     bool
	caller    *format.Certificate // empty if local
	callerID  attest.ID
	// reading is set for a call that must leave the ledger as it found it.
	reading bool
	// refusal is returned after the commit, because it left a record.
	refusal error
}

// do runs fn for a caller with one of the roles, or with any if none is given.
func (s Session) do(ctx context.Context, fn func(*tx) error, roles ...format.Role) error {
	return s.evenIfFrozen(ctx, func(t *tx) error {
		if len(roles) > 0 && !slices.Contains(roles, t.caller.Role) {
			return attest.Forbidden.Errorf("this is for the roles %q, and the caller's is %q", roles, t.caller.Role)
		}
		if err := rules.Thawed(t); err != nil {
			return err
		}
		return fn(t)
	})
}

func (s Session) evenIfFrozen(ctx context.Context, fn func(*tx) error) error {
	t := &tx{authority: s.Authority, local: s.key == "", caller: new(format.Certificate)}
	var mark ledger.Mark
	var restores []attest.ID
	var froze bool
	err := s.config.Ledger.Update(ctx, s.config.Now, func(in *ledger.Tx) error {
		t.Tx = in
		if err := t.sync(); err != nil {
			return err
		}
		if froze = rules.Thawed(t) == nil && s.committed.lostBy(t); froze {
			Freeze(in)
			return nil
		}
		if err := t.migrate(); err != nil {
			return err
		}
		if err := t.identify(s.key); err != nil {
			return err
		}
		if t.caller.Role == format.RoleAssessor && !s.assessable {
			return attest.Forbidden.Errorf("%s is an assessor, who reads the log and exports, and can do nothing else", t.caller.Principal)
		}
		if err := fn(t); err != nil {
			return err
		}
		if rules.Thawed(t) == nil {
			mark, restores = t.Mark(), t.Restores
		}
		return nil
	})
	if err != nil {
		return err
	}
	if froze { // that is committed by itself, since the call may fail
		return s.evenIfFrozen(ctx, fn)
	}
	s.committed.note(mark, restores)
	return t.refusal
}

// answer is [Session.do] for a function with a result.
func answer[T any](ctx context.Context, s Session, fn func(*tx) (T, error), roles ...format.Role) (result T, err error) {
	err = s.do(ctx, func(t *tx) (err error) {
		result, err = fn(t)
		return err
	}, roles...)
	if err != nil {
		var none T
		return none, err
	}
	return result, nil
}

// read is [answer] for a function that writes nothing.
func read[T any](ctx context.Context, s Session, fn func(*tx) (T, error), roles ...format.Role) (T, error) {
	return answer(ctx, s, func(t *tx) (T, error) {
		t.beginReading()
		return fn(t)
	}, roles...)
}

func (t *tx) beginReading() {
	t.reading = true
	t.ReadOnly()
}

func (t *tx) identify(key attest.ID) error {
	if t.local {
		return nil
	}
	if t.Root != nil {
		if i := slices.IndexFunc(t.Root.Keys, func(k format.Key) bool { return k.ID() == key }); i >= 0 {
			t.caller = &format.Certificate{Role: format.RoleRoot, Principal: string(format.RoleRoot), Key: t.Root.Keys[i]}
			return nil
		}
	}
	c, err := t.Current(t.Roots, t.Index, key, t.Now())
	if err == nil {
		t.caller, t.callerID = c.Certificate, c.ID()
	}
	return err
}

// Caller returns who holds the session's key, if they may call at all. For a
// key of the root, only the role "root", the principal and the key are set.
func (s Session) Caller(ctx context.Context) (c *format.Certificate, err error) {
	err = s.forAssessors().evenIfFrozen(ctx, func(t *tx) error {
		c = t.caller
		return nil
	})
	return c, err
}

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
			key = &signed.Key{Signer: signer, Certificate: c}
		}
	}
	if key == nil {
		return nil, attest.Unavailable.Errorf("the authority has no current %s key (%v): see `countersign key renew` and `key new`", role, fault)
	}
	return key, nil
}

// find returns a statement that the ledger holds, or nil.
func (t *tx) find(id attest.ID) *attest.Envelope {
	if e := t.Find(id); e != nil {
		return e
	}
	if e, ok := t.authority.stored.Get(id); ok {
		return e
	}
	data := t.Object(id)
	if data == nil || format.Sum(data) == id { // a record or an attestation
		return nil
	}
	e, err := attest.ParseEnvelope(data)
	if err != nil || e.ID() != id {
		t.Corrupt(fmt.Errorf("statement %s is unreadable", id.Short()))
	}
	t.authority.stored.Add(id, e)
	return e
}

// gather collects statements with all that they rest on. Only those in
// brought may be new to the ledger.
func (t *tx) gather(id attest.ID, brought ...*attest.Envelope) *attest.Set {
	return chain.Gather(func(id attest.ID) *attest.Envelope {
		if i := slices.IndexFunc(brought, func(e *attest.Envelope) bool { return e.ID() == id }); i >= 0 {
			return brought[i]
		}
		return t.find(id)
	}, id)
}

// open verifies a statement that the ledger holds, or one that is brought.
func open[T any, P interface {
	*T
	format.Predicate
}](t *tx, id attest.ID, brought ...*attest.Envelope) (*signed.Statement[T], error) {
	return signed.Open[T, P](t.Roots, t.gather(id, brought...), id)
}
