package chain

import (
	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
)

// Gather collects statements and all that they rest on but the root. It
// verifies nothing, and leaves out what find returns nil for.
func Gather(find func(attest.ID) *attest.Envelope, ids ...attest.ID) *attest.Set {
	set, seen := new(attest.Set), map[attest.ID]bool{"": true}
	for i := 0; i < len(ids); i++ {
		if seen[ids[i]] {
			continue
		}
		seen[ids[i]] = true
		if e := find(ids[i]); e != nil {
			set.Add(e)
			ids = append(append(ids[:len(ids):len(ids)], format.HeaderOf(e).Signer), restsOn(e)...)
		}
	}
	return set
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
