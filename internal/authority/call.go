package authority

import (
	"context"
	"errors"
	"slices"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/authority/ledger"
	"github.com/countersign/countersign/internal/core/rules"
	"github.com/countersign/countersign/internal/format"
)

// terms say how a call is run. The zero terms take the lock, and refuse a
// frozen ledger and an assessor.
type terms struct {
	unlocked   bool // it takes the lock only if it comes to write
	reading    bool // it leaves the ledger as it found it
	whenFrozen bool
	assessable bool
	urgent     bool // it gives way to no other call
}

// lightly is for a call that seldom writes. If it does, it starts again under the lock.
func (s Session) lightly() Session {
	s.unlocked = true
	return s
}

// evenIfFrozen is for what a revocation or a restore needs.
func (s Session) evenIfFrozen() Session {
	s.whenFrozen = true
	return s
}

// A tx is one call.
type tx struct {
	*ledger.Tx
	*rules.Trust
	terms
	authority *Authority
	pen       *pen
	ownsTrust bool // Trust is this call's own copy, which it may change
	local     bool
	caller    *format.Certificate // empty if local
	callerID  attest.ID
	// refusal is returned after the commit, because it left a record.
	refusal error
}

// errMend ends a call that finds the ledger gone back in time, or not yet migrated.
var errMend = attest.Unavailable.Errorf("the ledger is being frozen or migrated: try again")

// do runs fn for a caller with one of the roles, or with any if none is given.
// Since fn may be undone and run again, it changes nothing but through its tx.
func (s Session) do(ctx context.Context, fn func(*tx) error, roles ...format.Role) (err error) {
	p := &pen{desk: &s.desk}
	defer p.putDown()
	for range 4 {
		switch err = s.attemptSigned(ctx, p, fn, roles); {
		case errors.Is(err, ledger.ErrReadOnly) && !s.reading:
			s.unlocked = false
		case errors.Is(err, errMend):
			if err := s.mend(ctx); err != nil {
				return err
			}
		default:
			return err
		}
	}
	return err
}

// attemptSigned makes attempts until one has every signature that it asks for.
func (s Session) attemptSigned(ctx context.Context, p *pen, fn func(*tx) error, roles []format.Role) error {
	for {
		if !s.unlocked && !s.urgent {
			p.giveWay()
		}
		p.inside, p.drawn, p.wanted, p.later = true, 0, nil, nil
		err := s.attempt(ctx, p, fn, roles)
		p.inside = false
		if err == nil {
			return p.finish(ctx)
		}
		if p.wanted == nil || !errors.Is(err, errUnsigned) {
			return err
		}
		if err := p.fetch(ctx); err != nil {
			return err
		}
	}
}

func (s Session) attempt(ctx context.Context, p *pen, fn func(*tx) error, roles []format.Role) error {
	t := &tx{terms: s.terms, authority: s.Authority, pen: p, local: s.key == "", caller: new(format.Certificate)}
	transact, committed := s.config.Ledger.Update, s.committed.load
	if s.unlocked {
		// A snapshot owes nothing to what is committed after it begins.
		before := committed()
		transact, committed = s.config.Ledger.Read, func() milestone { return before }
	}
	var reached milestone
	err := transact(ctx, p.clock(s.config.Now), func(in *ledger.Tx) error {
		t.Tx = in
		if err := t.sync(); err != nil {
			return err
		}
		if t.wentBack(committed()) || !rules.Upgraded(t) {
			return errMend
		}
		if err := t.letIn(s.key, roles); err != nil {
			return err
		}
		if err := fn(t); p.wanted != nil {
			return errUnsigned // whatever fn made of the lack
		} else if err != nil {
			return err
		}
		if t.ownsTrust {
			s.trusts.add(t.Trust)
		}
		if rules.NotFrozen(t) == nil {
			reached = milestone{t.Mark(), t.Restores}
		}
		return nil
	})
	if err != nil {
		return err
	}
	s.committed.note(reached)
	return t.refusal
}

// mend freezes or migrates the ledger. That is committed by itself, since the call that found the need may fail.
func (a *Authority) mend(ctx context.Context) error {
	return a.config.Ledger.Update(ctx, a.config.Now, func(in *ledger.Tx) error {
		t := &tx{Tx: in, authority: a, local: true, caller: new(format.Certificate)}
		if err := t.sync(); err != nil {
			return err
		}
		if t.wentBack(a.committed.load()) {
			Freeze(in)
		} else {
			t.migrate()
		}
		return nil
	})
}

// letIn checks the caller against the call's terms.
func (t *tx) letIn(key attest.ID, roles []format.Role) (err error) {
	if !t.local {
		if t.caller, t.callerID, err = identify(t.Trust, key, t.Now()); err != nil {
			return err
		}
	}
	if t.caller.Role == format.RoleAssessor && !t.assessable {
		return attest.Forbidden.Errorf("%s is an assessor, who reads the log and exports, and can do nothing else", t.caller.Principal)
	}
	if len(roles) > 0 && !slices.Contains(roles, t.caller.Role) {
		return attest.Forbidden.Errorf("this is for the roles %q, and the caller's is %q", roles, t.caller.Role)
	}
	if t.whenFrozen {
		return nil
	}
	return rules.NotFrozen(t)
}

// identify returns a key's current certificate, and its id. For a key of the
// root, only the role, the principal and the key are set.
func identify(trust *rules.Trust, key attest.ID, now format.Time) (*format.Certificate, attest.ID, error) {
	if trust.Root != nil {
		if i := slices.IndexFunc(trust.Root.Keys, func(k format.Key) bool { return k.ID() == key }); i >= 0 {
			return &format.Certificate{Role: format.RoleRoot, Principal: string(format.RoleRoot), Key: trust.Root.Keys[i]}, "", nil
		}
	}
	c, err := trust.Current(trust.Roots, trust.Index, key, now)
	if err != nil {
		return nil, "", err
	}
	return c.Certificate, c.ID(), nil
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

// read is [answer] for a function that writes nothing, and so takes no lock.
func read[T any](ctx context.Context, s Session, fn func(*tx) (T, error), roles ...format.Role) (T, error) {
	s.unlocked, s.reading = true, true
	return answer(ctx, s, fn, roles...)
}
