package probe

import "github.com/countersign/countersign/attest"

// A Query says what a probe may read, as a verified request has it.
type Query struct {
	Tool      string
	Kind      string            // the kind of target, such as "git.merge" or "http"
	Spec      []byte            // the tool's declaration in the binding, as JSON; may be empty
	Fields    map[string]string // the action's
	EffectKey string            // the claim's, as hex; empty if the tool has none

	Action attest.ID
	// Compared has, for each observed field, the values that the binding compares it with.
	Compared map[string][]string
	// Arguments are in no request. Countersign's own probe fetches them, only to salt a digest.
	Arguments []byte
}

// A Reading is what a target showed.
type Reading struct {
	// Fields and Version are published. Those that the binding compares with
	// nothing are dropped, so that nothing leaves by accident.
	Fields  map[string]string
	Version string
	// Raw is the target's reply. Only a commitment to it is published.
	Raw []byte
}
