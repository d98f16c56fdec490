package ceremony

import "github.com/countersign/countersign/internal/format"

// Replace revokes, from now on, the other keys that cert's principal has for its role.
func (c *Ceremony) Replace(cert format.Certificate) error {
	for _, held := range c.Held() {
		if held.Principal != cert.Principal || held.Role != cert.Role || held.Key.ID() == cert.Key.ID() {
			continue
		}
		if err := c.Change(format.Change{Op: format.OpRevoke, Target: held.Key.ID(), Reason: "superseded"}); err != nil {
			return err
		}
	}
	return nil
}
