package format

import (
	"errors"
	"fmt"
	"slices"
)

// Operations of a change. The first three also enter the journal.
const (
	OpRevoke  = "revoke"  // Target is a key, principal, certificate, binding, decision or grant
	OpRetire  = "retire"  // Target is a binding
	OpRestore = "restore" // Target is the hash of the restored journal
	OpRetake  = "retake"  // Target is the same, and Lost are claims that the restored log lacks
	OpRelease = "release" // Target is the action that holds the effect key
	OpOpen    = "open"    // for these three, Target is a binding on the work's shape,
	OpStop    = "stop"    // and the signer decides for its owner
	OpNarrow  = "narrow"
	OpSuspend = "suspend" // Target is the id of Suspended
	OpResume  = "resume"  // Target is the change that suspended it
)

// RevocationReasons lists the codes that a revocation may give.
var RevocationReasons = []string{"retired", "compromised", "superseded", "withdrawn", "mistaken"}

// A Change alters who may do what. Roots, certificates and bindings need none:
// each is published on the strength of its own signatures.
type Change struct {
	After     []ID        `json:"after,omitempty"` // the changes that a restore must come straight after
	All       bool        `json:"all,omitzero"`    // revoke from the start of the log
	Clock     Time        `json:"clock,omitzero"`  // a restore sets the log's time back, to no earlier than this
	Epoch     ID          `json:"epoch,omitempty"`
	Ext       Object      `json:"ext,omitempty"`
	Lost      []LostClaim `json:"lost,omitempty"`
	Narrowing Narrowing   `json:"narrowing,omitempty"`
	Nonce     string      `json:"nonce"`
	Op        string      `json:"op"`
	Reason    string      `json:"reason,omitempty"`
	Root      ID          `json:"root,omitempty"`
	Signer    ID          `json:"signer,omitempty"`
	Since     Time        `json:"since,omitzero"` // revoke from the first leaf at or after it
	Suspended Suspended   `json:"suspended,omitzero"`
	Target    ID          `json:"target"`
	Work      string      `json:"work,omitempty"`
}

// A LostClaim is one that a ledger made and then lost, with the effect keys that it took.
type LostClaim struct {
	Action ID   `json:"action"`
	Claim  ID   `json:"claim"`
	Keys   []ID `json:"keys"` // the stated one first
}

// A Narrowing takes reach away from a work item.
type Narrowing struct {
	Match Match    `json:"match,omitempty"`
	Tools []string `json:"tools,omitempty"` // only these
}

// Kind implements [Predicate].
func (*Change) Kind() Kind            { return KindChange }
func (c *Change) header() Header      { return Header{Root: c.Root, Signer: c.Signer} }
func (c *Change) subjects() []subject { return about("target", c.Target) }

func (c *Change) needsVersion2() bool {
	return len(c.After)+len(c.Lost) > 0 || c.Clock != 0 || c.Suspended != Suspended{}
}

func (c *Change) validate() error {
	switch c.Op {
	case OpRevoke:
		if err := oneOf("reason", c.Reason, RevocationReasons...); err != nil {
			return err
		}
	case OpSuspend, OpResume:
		if err := oneOf("kind", c.Suspended.Kind, SuspendActor, SuspendTool, SuspendBinding, SuspendAll); err != nil {
			return err
		}
	case OpRetire, OpRestore, OpRetake, OpRelease, OpOpen, OpStop, OpNarrow:
	default:
		return fmt.Errorf("%w: operation %.40q", ErrUnsupported, c.Op)
	}
	switch {
	case (c.Root == "") == (c.Signer == ""):
		return errors.New("either the root or one key signs it")
	case slices.Contains([]string{OpOpen, OpStop, OpNarrow}, c.Op) != (c.Work != ""):
		return errors.New("only a change to work names a work item")
	case (c.Op == OpSuspend || c.Op == OpResume) != (c.Suspended != Suspended{}), c.Op == OpSuspend && c.Target != c.Suspended.ID():
		return errors.New("a suspension and its end, and nothing else, name what is suspended")
	case c.All && c.Since != 0:
		return errors.New("it cannot revoke both everything and since a time")
	case c.Op != OpRestore && (len(c.After) > 0 || c.Clock != 0):
		return errors.New("only a restore follows other changes or sets the clock")
	case (c.Op == OpRetake) != (len(c.Lost) > 0):
		return errors.New("a retake, and nothing else, lists lost claims")
	case slices.ContainsFunc(c.Lost, func(l LostClaim) bool { return len(l.Keys) == 0 }):
		return errors.New("a lost claim has no key")
	}
	return names(c.Narrowing.Match)
}
