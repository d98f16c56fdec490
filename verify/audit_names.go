package verify

import (
	"cmp"
	"fmt"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/replay"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
)

// The journal is read before the log, so the audit knows which ids will be
// revoked, and keeps a name for those alone.

// name says what an id stands for, if the journal revokes it.
func (a *auditor) name(id attest.ID, words func() string) {
	if _, revoked := a.revoked[id]; revoked {
		a.revoked[id] = words()
	}
}

// nameLeaf names a leaf as well as can be done without its statement.
func (a *auditor) nameLeaf(index int64, leaf format.Leaf) {
	a.name(leaf.ID, func() string { return fmt.Sprintf("the %s in entry %d, of %s", leaf.Kind, index, leaf.Time) })
}

// nameStep names what a step holds.
func (a *auditor) nameStep(s *replay.Step) {
	switch {
	case s.Err != nil:
	case s.Leaf.Kind == format.KindCertificate:
		c := s.Certificate
		key, principal := format.HolderOf(s.Statement)
		a.name(s.Leaf.ID, func() string { return fmt.Sprintf("the certificate %s of %s", s.Leaf.ID.Short(), c.Principal) })
		a.name(key, func() string { return fmt.Sprintf("the key %s of %s", key.Short(), c.Principal) })
		a.name(principal, func() string { return "every key of " + c.Principal })
	case s.Leaf.Kind == format.KindBinding:
		a.name(s.Leaf.ID, func() string { return "binding " + versioned(s.Binding.Body) })
	case s.Leaf.Kind == format.KindDecision:
		a.nameDecision(s.Decision)
	case s.Change != nil:
		a.name(s.Leaf.ID, func() string {
			return fmt.Sprintf("the %s that %s signed in entry %d", s.Change.Body.Op, signerOf(s.Change), s.Index)
		})
	case s.Chain != nil:
		for _, d := range s.Chain.Decisions {
			a.nameDecision(d)
		}
		if g := s.Chain.Grant; g != nil {
			a.name(g.ID(), func() string { return "the grant for action " + g.Body.Action.Short() })
		}
	}
}

func (a *auditor) nameDecision(d *signed.Decision) {
	a.name(d.ID(), func() string {
		if d.Body.IsStanding() {
			return fmt.Sprintf("the standing decision %s of %s", d.ID().Short(), d.By.Principal)
		}
		return fmt.Sprintf("the decision of %s to %s action %s", d.By.Principal, d.Body.Verdict, d.Body.Action.Short())
	})
}

func (a *auditor) nameOf(target attest.ID) string {
	return cmp.Or(a.revoked[target], a.replay.Name(target), target.Short()+" (which the log had not named)")
}

func versioned(b *format.Binding) string { return b.Name + " version " + b.Version }
