package report

import (
	"github.com/countersign/countersign/internal/text/visible"
	"github.com/countersign/countersign/verify"
)

var custodyWords = map[verify.Custody]string{
	verify.CustodyShared:     "shared custody: the root's key or an approver's lay unprotected beside other keys, so one process could have signed for them all",
	verify.CustodyOnceShared: "custody once shared: the root's key or an approver's lay unprotected at an earlier time, and a copy would still sign",
	verify.CustodyUnknown:    "custody unknown: the root does not say how its keys and the approvers' were kept",
	verify.CustodyProtected:  "custody protected: the root says that its keys and the approvers' were under a passphrase or kept apart",
}

// CustodyNote returns what stands beside the verdict, or "".
func (p Packet) CustodyNote() string { return custodyWords[p.Custody] }

// CustodyNote returns what stands beside the verdict, or "".
func (a *Audit) CustodyNote() string { return custodyWords[a.Custody] }

// noteLines returns what stands beside a verdict, for a terminal.
func noteLines(notes ...string) (text string) {
	for _, note := range notes {
		if note != "" {
			text += "  " + visible.Line(note) + "\n"
		}
	}
	return text
}
