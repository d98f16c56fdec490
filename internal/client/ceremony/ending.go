package ceremony

import (
	"slices"

	"github.com/countersign/countersign/internal/core/journal"
	"github.com/countersign/countersign/internal/core/signed"
)

// Relied returns the certificates whose end would stop someone: of each
// holder's unrevoked keys of one kind, the one that ends last. One that has
// ended is among them until it is revoked, unless it was meant to lapse.
func (c *Ceremony) Relied() []*signed.Certificate {
	holder := func(c *signed.Certificate) [3]string { return [3]string{c.Principal, string(c.Role), c.Key.Scheme} }
	held, last := c.Held(), map[[3]string]*signed.Certificate{}
	for _, cert := range held {
		if other := last[holder(cert)]; other == nil || other.NotAfter < cert.NotAfter {
			last[holder(cert)] = cert
		}
	}
	return slices.DeleteFunc(held, func(cert *signed.Certificate) bool {
		return last[holder(cert)] != cert || Lapses(cert) && cert.NotAfter <= c.State.Time
	})
}

// Ending returns those of [Ceremony.Relied] that are in their last third or have ended.
func (c *Ceremony) Ending() []*signed.Certificate {
	return slices.DeleteFunc(c.Relied(), func(cert *signed.Certificate) bool {
		return c.State.Time < cert.NotAfter && !journal.Ending(cert.NotBefore, cert.NotAfter, c.State.Time)
	})
}
