package authority

import (
	"cmp"
	"context"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/format"
)

// Roots returns every version of the root.
func (a *Authority) Roots(ctx context.Context) (*attest.Set, error) {
	return read(ctx, a.Local().evenIfFrozen(), func(t *tx) (*attest.Set, error) { return t.RootSet(), nil })
}

// Ready checks that the ledger answers, has room and can be written, and that the
// authority has the keys to take an action to its receipt. It signs a new head if one is due.
func (a *Authority) Ready(ctx context.Context) error {
	return a.ready(ctx, a.config.Ledger.CheckWritable)
}

// Examine is [Authority.Ready] for a command that must leave the ledger as it found it.
func (a *Authority) Examine(ctx context.Context) error { return a.ready(ctx, a.config.Ledger.TryWrite) }

func (a *Authority) ready(ctx context.Context, writable func(context.Context) error) error {
	if _, err := a.Local().Journal(ctx, format.MaxJournal); err != nil {
		return err
	}
	if err := a.config.Ledger.CheckRoom(0); err != nil {
		return err
	}
	if err := writable(ctx); err != nil {
		return err
	}
	return a.Local().lightly().do(ctx, func(t *tx) error {
		if _, err := t.key(format.RoleIssuer, nil); err != nil {
			return err
		}
		_, err := t.key(format.RoleAttestor, nil)
		return err
	})
}

// FreeBytes is [ledger.Ledger.FreeBytes].
func (a *Authority) FreeBytes() (free int64, known bool) { return a.config.Ledger.FreeBytes() }

// Commits is [ledger.Ledger.Commits].
func (a *Authority) Commits() (writes, commits int64) { return a.config.Ledger.Commits() }

// Turns is [ledger.Ledger.Turns].
func (a *Authority) Turns() int64 { return a.config.Ledger.Turns() }

// Caller returns who holds the session's key, if they may call at all and the
// root that they have pinned is ours.
func (s Session) Caller(ctx context.Context, pin attest.ID) (*format.Certificate, error) {
	return read(ctx, s.forAssessors().evenIfFrozen(), func(t *tx) (*format.Certificate, error) { return t.caller, t.CheckPin(pin) })
}

// Recognize is [Session.Caller] without asking the ledger about a key that was
// lately current. It is for a door behind which each call checks its caller again.
func (s Session) Recognize(ctx context.Context, pin attest.ID) (*format.Certificate, error) {
	trust := s.trusts.latest()
	if c, _, err := identify(trust, s.key, format.At(s.config.Now())); err == nil && trust.CheckPin(pin) == nil {
		return c, nil
	}
	return s.Caller(ctx, pin)
}

func addressKey(role format.Role, principal string) string {
	return "address " + string(role) + " " + principal
}

// Announce implements [api.Authority]. An address is no part of the evidence:
// whoever answers there still has to sign what they say.
func (s Session) Announce(ctx context.Context, url string) error {
	return s.lightly().do(ctx, func(t *tx) error {
		if key := addressKey(t.caller.Role, t.caller.Principal); t.Get(key) != url {
			t.Set(key, url)
		}
		return nil
	}, format.RoleGateway, format.RoleProbe)
}

// Locate implements [api.Authority].
func (s Session) Locate(ctx context.Context, p *api.Peer) (*api.Location, error) {
	return read(ctx, s, func(t *tx) (*api.Location, error) {
		var found *api.Location
		for _, c := range t.holders(p.Role) {
			url := t.Get(addressKey(c.Role, c.Principal))
			switch {
			case url == "" || p.Principal != "" && c.Principal != p.Principal:
			case found != nil && found.Principal != c.Principal:
				return nil, attest.BadInput.Errorf("both %s and %s have the role %s: name one with --as", found.Principal, c.Principal, p.Role)
			default:
				found = &api.Location{Principal: c.Principal, URL: url}
			}
		}
		if found == nil {
			return nil, attest.Unavailable.Errorf("no service with a current key has announced itself as %.80s: see `countersign serve` and `key list`", cmp.Or(p.Principal, string(p.Role)))
		}
		return found, nil
	})
}
