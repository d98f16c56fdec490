package verify

import (
	"github.com/countersign/countersign/internal/core/chain"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/keys"
)

// Custody is the root's signed word on whether the keys that admitted an action
// lay where its actor could use them. It never changes a verdict.
type Custody string

// The words for custody. Where several apply, the first in this list is given.
const (
	CustodyShared     = Custody(format.CustodyShared)     // the root's key or an approver's lay unprotected beside others
	CustodyOnceShared = Custody(format.CustodyOnceShared) // one had done so earlier
	CustodyUnknown    = Custody(format.CustodyUnknown)    // the root did not say, as in all evidence of version 1
	CustodyProtected  = Custody(format.CustodyProtected)
)

func (c Custody) and(other Custody) Custody {
	return Custody(format.Custody(c).And(format.Custody(other)))
}

// custodyOf counts every version of the root. The fingerprint commits to their
// word, so whoever took a shared root's key cannot sign it away.
func custodyOf(roots *keys.Roots, c *chain.Chain) Custody {
	custody := format.CustodyOf(c.Action.By.Ext)
	for _, d := range c.Decisions {
		custody = custody.And(format.CustodyOf(d.By.Ext))
	}
	return Custody(custody.And(signed.RootCustody(roots)))
}
