package rules

import (
	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/signed"
)

// MayJournal checks who signed a revocation, a retirement or a restore. The
// author is the signer of the statement that the change targets, if it has one.
func MayJournal(change *signed.Change, author *format.Certificate) error {
	c, by := change.Body, change.By
	switch {
	case by == nil:
		return nil
	case c.Op != format.OpRevoke:
		return attest.Forbidden.Errorf("only the root can %s", c.Op)
	case by.Role == format.RoleRevocation:
		return nil
	case c.Target != by.Key.ID() && (author == nil || author.Principal != by.Principal || author.Role != by.Role):
		return attest.Forbidden.Errorf("%s may revoke only their own key, or what they signed", by.Principal)
	case c.All || c.Since != 0:
		// Or else an approver could disown an approval after its effect.
		return attest.Forbidden.Errorf("only the revocation authority or the root can revoke what is past")
	}
	return nil
}
