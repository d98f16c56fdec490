package format

import (
	"errors"
	"fmt"
	"slices"
)

// Gate modes.
const (
	ModeDoctrine          = "doctrine"
	ModeHuman             = "accountable-human"
	ModeDoctrineThenHuman = "doctrine-then-human"
)

// Enforcement modes.
const (
	Enforced = "enforced"
	Shadow   = "shadow"
	Off      = "off"
)

// What an authenticator must say of the person who holds it.
const (
	PresenceTouch    = "touch"
	PresenceVerified = "verified"
)

// Classes of consequence.
const (
	ClassRead          = "read"
	ClassWriteInternal = "write-internal"
	ClassWriteSource   = "write-source"
	ClassAuthority     = "authority"
	ClassOutward       = "outward"
	ClassIrreversible  = "irreversible"
)

// Classes lists every class.
var Classes = []string{ClassRead, ClassWriteInternal, ClassWriteSource, ClassAuthority, ClassOutward, ClassIrreversible}

// Consequential reports whether a call of this class always takes a grant.
func Consequential(class string) bool {
	return class == ClassAuthority || class == ClassOutward || class == ClassIrreversible
}

// The tags of the Rule of Two.
const (
	TagUntrustedInput  = "untrusted-input"
	TagSensitiveAccess = "sensitive-access"
	TagStateChange     = "state-change"
)

// Default names the shape, stage, owner, profile and work item of a policy
// that declares none. The default work item is open from the start.
const Default = "default"

// DefaultShape is the shape of the default work item.
const DefaultShape = Default + "@1"

// AdvanceTool is the tool whose claim moves a work item from the stage in its
// field "from" to the one in "to". A transition is thus an action like any
// other, and its gate is a binding.
const AdvanceTool = "work.advance"

// ArtifactField is the field that holds the [ID] of the artifact, if any, that
// an action publishes.
const ArtifactField = "artifact"

// ArtifactSHA512Field, in a tool that declares it, holds that artifact's other
// digest, for signers such as npm's that attest no SHA-256.
const ArtifactSHA512Field = "artifact_sha512"

// A Binding is one Gated Permission, compiled so that checking it needs no
// other policy.
type Binding struct {
	Attach       Attach          `json:"attach"`
	Author       string          `json:"author,omitempty"`
	BreakGlass   bool            `json:"breakGlass,omitzero"`
	Capabilities []string        `json:"capabilities,omitempty"`
	Combination  []string        `json:"combination,omitempty"` // bindings that, with this one, break the Rule of Two
	Enforcement  string          `json:"enforcement"`
	Evidence     []Requirement   `json:"evidence,omitempty"`
	Ext          Object          `json:"ext,omitempty"`
	Formerly     []string        `json:"formerly,omitempty"` // names whose budgets it goes on spending
	Gate         Gate            `json:"gate"`
	Hosts        ID              `json:"hosts,omitempty"` // the host matrix that it relies on
	Limits       []Limit         `json:"limits,omitempty"`
	Match        Match           `json:"match,omitempty"`
	MaxDuration  int64           `json:"maxDuration,omitzero"` // seconds that a decision may last
	MaxEffects   int64           `json:"maxEffects,omitzero"`  // for one work item
	Name         string          `json:"name"`
	Owner        string          `json:"owner"`
	Packets      bool            `json:"packets,omitzero"` // every call takes a grant, whatever its class
	Policy       ID              `json:"policy"`           // the source that it was compiled from
	Qualified    []string        `json:"qualified,omitempty"`
	Replaces     ID              `json:"replaces,omitempty"` // the last binding of this name
	Root         ID              `json:"root"`
	Sandbox      string          `json:"sandbox,omitempty"` // the environment that is its boundary
	Stop         []string        `json:"stop,omitempty"`
	Tools        map[string]Tool `json:"tools"`
	Version      string          `json:"version"`
	Workload     Workload        `json:"workload,omitzero"`
}

// Attach is the stage in which a binding applies.
type Attach struct {
	First string `json:"first"` // the stage in which work of this shape opens
	Shape string `json:"shape"` // name@version
	Stage string `json:"stage"`
}

// A Gate says whose decisions admit an action.
type Gate struct {
	Advisory   []Advisor `json:"advisory,omitempty"`
	Doctrine   []Clause  `json:"doctrine,omitempty"`
	Escalation string    `json:"escalation,omitempty"` // the group that resolves an escalation
	Groups     []string  `json:"groups,omitempty"`     // one different approver from each
	Mode       string    `json:"mode"`
	Presence   string    `json:"presence,omitempty"`
	Question   string    `json:"question,omitempty"`
	Standing   bool      `json:"standing,omitzero"` // decisions may be standing
	// StandingOnly keeps a call that no decision admits from waiting for a person.
	StandingOnly bool  `json:"standingOnly,omitzero"`
	Threshold    int64 `json:"threshold"`
}

// A Clause of doctrine gives a verdict when its CEL condition holds. Only the
// authority evaluates it.
type Clause struct {
	Hard    bool   `json:"hard,omitzero"` // a constraint that nothing outranks
	Name    string `json:"name"`
	Verdict string `json:"verdict"`
	When    string `json:"when"`
}

// An Advisor is a scope whose opinion is recorded and never blocks.
type Advisor struct {
	Doctrine []Clause `json:"doctrine,omitempty"`
	Owner    string   `json:"owner"`
}

// A Requirement is an attestation that must exist about a field's digest.
type Requirement struct {
	Field         string `json:"field"`
	Name          string `json:"name"`
	PredicateType string `json:"predicateType"`
	Signer        string `json:"signer"`          // see [PrincipalSigner]
	Trust         Object `json:"trust,omitempty"` // what intake needs to check a foreign signer
}

// PrincipalSigner names a certified principal as a signer of evidence. Foreign
// signers have other prefixes, and verifiers only compare the strings.
func PrincipalSigner(principal string) string { return "principal:" + principal }

// A Tool is one thing that a binding admits.
type Tool struct {
	Class       string                 `json:"class"`
	Consequence string                 `json:"consequence,omitempty"` // shown to approvers
	Effect      string                 `json:"effect,omitempty"`      // repository, financial, production
	EffectKey   []string               `json:"effectKey,omitempty"`   // fields
	Expect      map[string]Expectation `json:"expect,omitempty"`      // by observed field
	Failure     map[string][]string    `json:"failure,omitempty"`     // by observed field, the values that mean that it never will land
	Fields      map[string]Field       `json:"fields,omitempty"`
	Files       bool                   `json:"files,omitzero"`     // it writes once for each file in [FilesField]
	Formerly    []string               `json:"formerly,omitempty"` // names whose effect keys it shares
	Gateway     string                 `json:"gateway,omitempty"`  // principal; none if the agent's host runs the tool
	Probe       string                 `json:"probe,omitempty"`    // principal; none if nothing can be observed
	Profiles    []string               `json:"profiles"`           // the actors' profiles that may use it
	Protected   bool                   `json:"protected,omitzero"`
	Tags        []string               `json:"tags,omitempty"`
	Target      Target                 `json:"target,omitzero"`
}

// A Field says where in the arguments a field's value is.
type Field struct {
	From     string `json:"from"` // an RFC 6901 pointer
	Optional bool   `json:"optional,omitzero"`
	Path     bool   `json:"path,omitzero"` // a file path, which the gateway resolves
}

// An Expectation is the value that a probe must see: an action's field if one
// is named, and otherwise a literal.
type Expectation struct {
	Field   string `json:"field,omitempty"`
	Literal string `json:"literal,omitempty"`
}

// A Target tells the gateway and the probe how to reach a tool.
type Target struct {
	Kind string `json:"kind"`
	Spec Object `json:"spec,omitempty"`
}

// A Match constrains fields, by name.
type Match map[string]Rule

// A Rule constrains one field. Every member that is set must hold.
type Rule struct {
	Equals  []string `json:"equals,omitempty"` // one of these, with no wildcards
	Max     string   `json:"max,omitempty"`
	Min     string   `json:"min,omitempty"`
	Pattern string   `json:"pattern,omitempty"`
}

// Kind implements [Predicate].
func (*Binding) Kind() Kind            { return KindBinding }
func (b *Binding) header() Header      { return Header{Root: b.Root} }
func (b *Binding) subjects() []subject { return about("policy", b.Policy) }

func (b *Binding) needsVersion2() bool {
	for _, t := range b.Tools {
		if len(t.Failure)+len(t.Formerly) > 0 || t.Files {
			return true
		}
	}
	return len(b.Formerly)+len(b.Limits) > 0 || b.IsRule()
}

func (b *Binding) validate() error {
	for name, t := range b.Tools {
		if err := t.validate(); err != nil {
			return fmt.Errorf("tool %s: %w", name, err)
		}
	}
	if b.Name == "" || b.Owner == "" {
		return errors.New("it needs a name and an owner")
	}
	if err := oneOf("enforcement", b.Enforcement, Enforced, Shadow, Off); err != nil {
		return err
	}
	if err := b.Gate.validate(); err != nil {
		return err
	}
	if err := names(b.Match); err != nil {
		return err
	}
	if b.IsRule() {
		return b.validateRule()
	}
	return names(b.Tools)
}

func (t Tool) validate() error {
	if err := oneOf("class", t.Class, Classes...); err != nil {
		return err
	}
	if (t.Probe == "") != (len(t.Expect) == 0) {
		return errors.New("a probe and an expectation go together")
	}
	if t.Probe == "" && len(t.Failure) > 0 {
		return errors.New("only a probe can see a failure")
	}
	if err := names(t.Expect); err != nil {
		return err
	}
	if err := names(t.Failure); err != nil {
		return err
	}
	return names(t.Fields)
}

func (g Gate) validate() error {
	if err := oneOf("mode", g.Mode, ModeDoctrine, ModeHuman, ModeDoctrineThenHuman); err != nil {
		return err
	}
	if err := oneOf("presence", g.Presence, "", PresenceTouch, PresenceVerified); err != nil {
		return err
	}
	if g.Threshold < 1 {
		return errors.New("the threshold must be at least 1")
	}
	if slices.Contains(g.Groups, "") {
		return errors.New("a group has no name")
	}
	return nil
}
