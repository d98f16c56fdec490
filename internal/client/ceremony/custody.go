package ceremony

import (
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
)

// A Sight says how a key is kept on the machine that drafts, or "" if it is not there.
type Sight func(key attest.ID) format.Custody

func (s Sight) of(all ...format.Key) (custody format.Custody) {
	for _, key := range all {
		if s != nil {
			custody = custody.And(s(key.ID()))
		}
	}
	return custody
}

// Decides reports whether a certificate is an approver's own. Doctrine's key is
// the authority's, and signs only what the root's bindings say.
func Decides(cert *format.Certificate) bool {
	return cert.Role == format.RoleApprover && cert.Principal != api.Doctrine
}

// custody returns the word for a new certificate. No key outlives its past, and
// an approver's key that is out of sight stays as it was last seen.
func (c *Ceremony) custody(cert *format.Certificate) format.Custody {
	var last format.Custody
	if all := c.Certificates(c.Roots, cert.Key.ID()); len(all) > 0 {
		last = format.CustodyOf(all[len(all)-1].Ext)
	}
	if Decides(cert) {
		if seen := c.Sight.of(cert.Key); seen != "" {
			return seen.And(last.Past())
		}
		return last.And(format.CustodyProtected)
	}
	custody := c.Sight.of(c.Root.Keys...).And(format.CustodyOf(c.Root.Ext).Past()).And(last.Past())
	if c.Roots != nil {
		custody = custody.And(signed.RootCustody(c.Roots))
	}
	return custody
}

// Ahead is how far certificates are dated where nothing renews them unasked.
const Ahead = 180 * day

// Term returns how far to cover a role from now, and with what life, if nobody says.
func (c *Ceremony) Term(role format.Role) (until time.Time, life time.Duration) {
	if !c.Attended {
		return time.Time{}, 0
	}
	return c.State.Time.Std().Add(Ahead), time.Duration(c.Root.MaxLife[role]) * time.Second
}

// Restate drafts certificates that say how each key is kept now, and dates them
// ahead. It revokes nothing, so every decision stands.
func (c *Ceremony) Restate() error {
	now := c.State.Time.Std()
	for _, held := range c.Held() {
		until, life := c.Term(held.Role)
		var err error
		switch {
		case Lapses(held):
		case format.CustodyOf(held.Ext) != c.custody(held.Certificate) && c.Until(held.Key.ID()) != 0:
			err = c.Cover(*held.Certificate, now, later(until, held.NotAfter.Std()), life)
		case c.Attended:
			err = c.Renew(held, until, life)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
