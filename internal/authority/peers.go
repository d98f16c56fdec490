package authority

import (
	"cmp"
	"context"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/transport/wire"
)

// Roots returns every version of the root.
func (a *Authority) Roots(ctx context.Context) (roots *attest.Set, _ error) {
	err := a.Local().evenIfFrozen(ctx, func(t *tx) error {
		roots = t.RootSet()
		return nil
	})
	return roots, err
}

// Ready checks that the ledger answers, and that the authority has the keys to
// take an action to its receipt. It signs a new head if one is due.
func (a *Authority) Ready(ctx context.Context) error {
	if _, err := a.Local().Journal(ctx, format.MaxJournal); err != nil {
		return err
	}
	return a.Local().do(ctx, func(t *tx) error {
		_, issuer := t.key(format.RoleIssuer, nil)
		_, attestor := t.key(format.RoleAttestor, nil)
		return cmp.Or(issuer, attestor)
	})
}

// Commits is [ledger.Ledger.Commits].
func (a *Authority) Commits() (writes, commits int64) { return a.config.Ledger.Commits() }

// Identify is [Session.Caller] for one who has pinned a root, which must be ours.
func (s Session) Identify(ctx context.Context, pin attest.ID) (c *format.Certificate, _ error) {
	err := s.forAssessors().evenIfFrozen(ctx, func(t *tx) error {
		c = t.caller
		return wire.CheckPin(t.Statements, pin)
	})
	return c, err
}

func addressKey(role format.Role, principal string) string {
	return "address " + string(role) + " " + principal
}

// Announce implements [api.Authority]. An address is no part of the evidence:
// whoever answers there still has to sign what they say.
func (s Session) Announce(ctx context.Context, url string) error {
	if err := wire.CheckURL(url); err != nil {
		return err
	}
	return s.do(ctx, func(t *tx) error {
		if key := addressKey(t.caller.Role, t.caller.Principal); t.Get(key) != url {
			t.Set(key, url)
		}
		return nil
	}, format.RoleGateway, format.RoleProbe)
}

// Locate implements [api.Authority].
func (s Session) Locate(ctx context.Context, p *wire.Peer) (*wire.Location, error) {
	return read(ctx, s, func(t *tx) (*wire.Location, error) {
		var found *wire.Location
		for _, c := range t.holders(p.Role) {
			url := t.Get(addressKey(c.Role, c.Principal))
			switch {
			case url == "" || p.Principal != "" && c.Principal != p.Principal:
			case found != nil && found.Principal != c.Principal:
				return nil, attest.BadInput.Errorf("both %s and %s have the role %s: name one with --as", found.Principal, c.Principal, p.Role)
			default:
				found = &wire.Location{Principal: c.Principal, URL: url}
			}
		}
		if found == nil {
			return nil, attest.Unavailable.Errorf("no service with a current key has announced itself as %.80s: see `countersign serve` and `key list`", cmp.Or(p.Principal, string(p.Role)))
		}
		return found, nil
	})
}
