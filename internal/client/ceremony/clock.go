package ceremony

import (
	"slices"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
)

// MaxIdle is how long after the log's last entry a clock is believed, once
// every certificate has ended. Until then the certificates are the root's word.
const MaxIdle = 45 * day

// CheckClock refuses a time that only the root can vouch for, by renewing the keys.
func (c *Ceremony) CheckClock() error {
	now, held := c.State.Time, c.Held()
	covered := slices.ContainsFunc(held, func(cert *signed.Certificate) bool { return now < cert.NotAfter && cert.Role != format.RoleLog })
	if len(held) == 0 || covered || now <= c.State.Last.Add(MaxIdle) {
		return nil
	}
	return c.DoubtClock()
}

// DoubtClock returns the error for a clock that is not believed.
func (c *Ceremony) DoubtClock() error {
	return attest.CertificateExpired.Errorf("the clock says %s and the log ends on %s, and a wrong time would stay in the log: if the clock is right, run `countersign key renew`", c.State.Time, c.State.Last)
}

// SetClock drafts what takes the log's time back to now. Certificates that have
// yet to begin go first, since nothing tells those of the wrong clock from the rest.
// It is a restore that loses nothing: decisions that had expired must not count again.
func (c *Ceremony) SetClock(now format.Time) error {
	if c.State.Frozen != "" {
		return attest.LedgerFrozen.Errorf("the ledger is frozen: run `countersign ledger resume` first")
	}
	if c.State.Last <= now.Add(format.Skew) {
		return attest.BadInput.Errorf("the log ends on %s, which is not after this machine's time of %s, so there is nothing to set back", c.State.Last, now)
	}
	var revocations []format.Change
	for _, key := range c.Keys() {
		for _, cert := range c.standing(key) {
			if cert.NotBefore > now.Add(format.Skew) {
				revocations = append(revocations, format.Change{Op: format.OpRevoke, Target: cert.ID(), Reason: "mistaken"})
			}
		}
	}
	return c.restore(revocations, now)
}
