package ceremony

import (
	"cmp"
	"slices"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
)

// Until returns when a key is next without a certificate, or 0 if it has none now.
func (c *Ceremony) Until(key attest.ID) (until format.Time) {
	all := c.standing(key)
	slices.SortFunc(all, func(a, b *signed.Certificate) int { return cmp.Compare(a.NotBefore, b.NotBefore) })
	for _, cert := range all {
		if at := max(until, c.State.Time); cert.ValidAt(at) == nil {
			until = cert.NotAfter
		}
	}
	return until
}

// Certify drafts a key's certificates from now on, and revokes the unexpired ones
// that say anything else of it, or else taking away a group would take nothing
// away. Unless a time or a life is given, the key stays covered for as long as it was.
func (c *Ceremony) Certify(cert format.Certificate, until time.Time, life time.Duration) error {
	keep := until.IsZero() && life == 0
	if keep {
		until, life = c.Term(cert.Role)
	}
	for _, old := range c.standing(cert.Key.ID()) {
		if old.NotAfter <= c.State.Time || terms(*old.Certificate) == terms(cert) {
			continue
		}
		if err := c.Change(format.Change{Op: format.OpRevoke, Target: old.ID(), Reason: "superseded"}); err != nil {
			return err
		}
		if keep {
			until, life = later(until, old.NotAfter.Std()), max(life, lifeOf(old), DefaultLife(cert.Role))
		}
	}
	return c.Cover(cert, c.State.Time.Std(), until, life)
}

// terms is all that a certificate lets its key do.
func terms(c format.Certificate) string {
	c.Root, c.NotBefore, c.NotAfter, c.Ext = "", 0, 0, nil
	data, _ := format.Marshal(c) // what does not encode is refused as a draft
	return string(data)
}

func lifeOf(c *signed.Certificate) time.Duration { return c.NotAfter.Std().Sub(c.NotBefore.Std()) }

// Lapses reports whether a key was given less than its role's default life, and so is meant to end.
func Lapses(c *signed.Certificate) bool { return lifeOf(c) < DefaultLife(c.Role) }
