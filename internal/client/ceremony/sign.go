package ceremony

import (
	"slices"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/scheme"
)

// A Need is a statement that lacks signatures of one version of the root.
type Need struct {
	Statement *attest.Envelope
	Missing   int64
	Keys      []format.Key // that have not signed it
}

// Needs returns what a ceremony's file still lacks. A statement that the root
// does not sign, or that this release cannot read, is an error: nobody should
// sign what they cannot be shown.
func Needs(set *attest.Set) ([]Need, error) {
	var needs []Need
	for e := range set.All() {
		if err := format.Check(e); err != nil {
			return nil, attest.BadInput.Errorf("statement %s cannot be read: %v", e.ID().Short(), err)
		}
		signers := []attest.ID{format.HeaderOf(e).Root}
		if root, ok := format.PredicateOf(e).(*format.Root); ok {
			signers = slices.DeleteFunc([]attest.ID{e.ID(), root.Previous}, func(id attest.ID) bool { return id == "" })
		}
		for _, id := range signers {
			by := set.Find(id)
			if by == nil || format.KindOf(by) != format.KindRoot || format.Check(by) != nil {
				return nil, attest.BadInput.Errorf("%s %s is not a draft for a root that is in this file", format.KindOf(e), e.ID().Short())
			}
			root := format.PredicateOf(by).(*format.Root)
			lacking := slices.DeleteFunc(slices.Clone(root.Keys), func(k format.Key) bool {
				return e.SignedBy(scheme.Verifier(k, ""))
			})
			if missing := root.Threshold - int64(len(root.Keys)-len(lacking)); missing > 0 {
				needs = append(needs, Need{e, missing, lacking})
			}
		}
	}
	return needs, nil
}

// Sign adds the signatures that are needed and that find has a key for. It
// returns what is still lacking.
func Sign(set *attest.Set, find func(format.Key) attest.Signer) ([]Need, error) {
	needs, err := Needs(set)
	if err != nil {
		return nil, err
	}
	for _, n := range needs {
		for _, key := range n.Keys {
			signer := find(key)
			if signer == nil || n.Missing == 0 {
				continue
			}
			e, err := n.Statement.Sign(signer)
			if err == nil {
				err = set.Merge(attest.NewSet(e))
			}
			if err != nil {
				return nil, err
			}
			n.Missing--
		}
	}
	return Needs(set)
}
