package chain

import (
	"slices"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
)

// Gather collects statements and all that they rest on but the root. It
// verifies nothing, and leaves out what find returns nil for.
func Gather(find func(attest.ID) *attest.Envelope, ids ...attest.ID) *attest.Set {
	set, queue := new(attest.Set), append(make([]attest.ID, 0, 32), ids...)
	for i := 0; i < len(queue); i++ {
		if queue[i] == "" || set.Find(queue[i]) != nil {
			continue
		}
		if e := find(queue[i]); e != nil && set.Find(e.ID()) == nil {
			set.Add(e)
			queue = append(append(queue, format.HeaderOf(e).Signer), restsOn(e)...)
		}
	}
	return set
}

// Leaves returns where a packet or an attestation says that it is in the log. It
// verifies nothing: a proof of a leaf helps only the statement that is really there.
func Leaves(set *attest.Set) (indexes []int64) {
	for e := range set.All() {
		switch p := format.PredicateOf(e).(type) {
		case *format.Claim:
			indexes = append(indexes, p.Index)
		case *format.Receipt:
			indexes = append(indexes, p.Index)
		}
	}
	if len(signed.Intakes(set)) > 0 { // an attestation's place is known only from its proof
		for _, p := range format.LinesOf(set).Proofs {
			indexes = append(indexes, p.Index)
		}
	}
	slices.Sort(indexes)
	return slices.Compact(indexes)
}

func restsOn(e *attest.Envelope) []attest.ID {
	switch p := format.PredicateOf(e).(type) {
	case *format.Receipt:
		return []attest.ID{p.Manifest}
	case *format.Manifest:
		return []attest.ID{p.Claim, p.Observation}
	case *format.Observation:
		return []attest.ID{p.Request}
	case *format.ProbeRequest:
		return []attest.ID{p.Claim}
	case *format.Claim:
		return []attest.ID{p.Grant, p.Claimant}
	case *format.Grant:
		ids := append([]attest.ID{p.Action, p.Binding}, p.Decisions...)
		for _, evidence := range p.Evidence {
			ids = append(ids, evidence.Certificate)
		}
		return ids
	}
	return nil
}
