package policy

import "github.com/countersign/countersign/internal/format"

// These types are the policy language: the decoder and the JSON Schema both
// come from their tags. The registry, profiles, connectors and hosts spell
// their keys as the public files that they load do, and bindings as GPP does.

type document struct {
	SchemaVersion int64 `key:"schema_version" doc:"1, or 4 for a host matrix."`

	Tools       []*tool          `key:"tools,null" doc:"The registry."`
	Profiles    []*profile       `key:"profiles,null" doc:"What each kind of actor may use."`
	Connectors  []*connector     `key:"connectors,null" doc:"The onboarding record of each MCP server."`
	Hosts       map[string]*host `key:"hosts" doc:"How each agent host holds each control."`
	Tokens      []*capability    `key:"capabilities,null" doc:"Names for sets of tools."`
	Scopes      []*scope         `key:"scopes,null" doc:"Decision authorities and their doctrine."`
	Shapes      []*shape         `key:"shapes,null" doc:"Kinds of work, with their stages and transitions."`
	Evidence    []*evidence      `key:"evidence,null" doc:"Attestations that a binding may require."`
	Binding     *binding         `key:"gatedPermission" doc:"One binding."`
	Bindings    []*binding       `key:"gatedPermissions,null" doc:"Bindings."`
	Workloads   []*workload      `key:"workloads,null" doc:"Rules by which a job's token is traded for a certificate."`
	Bypasses    []*bypass        `key:"known_bypasses,null" doc:"Known paths around the gateway. The list may only shrink."`
	Conformance *conformance     `key:"conformance" doc:"The GPP profile that the policy claims."`

	RequiredProfiles  []string            `key:"required_profiles" doc:"Profiles that must exist."`
	RequiredProtected []string            `key:"required_protected_actions" doc:"Actions that every profile must protect."`
	RequiredControls  []string            `key:"required_controls" doc:"Controls that every connector must have."`
	ModeValues        map[string][]string `key:"mode_values" doc:"Host settings that are not controls, with their values."`

	// What a file says of itself.
	Schema        string   `key:"$schema"`
	Owner         string   `key:"owner"`
	LastReviewed  string   `key:"last_reviewed"`
	Purpose       string   `key:"purpose"`
	SourceSummary string   `key:"source_summary"`
	StatusValues  []string `key:"status_values" enum:"status"`

	source
}

// An entry is an item of a list in which ids are unique.
type entry struct {
	ID          string `key:"id,required,name"`
	Description string `key:"description"`
	source
}

func (e *entry) base() *entry { return e }

type tool struct {
	entry
	Owner      string   `key:"owner" doc:"Who owns the risk."`
	Provenance string   `key:"provenance" doc:"Where the tool comes from."`
	Category   string   `key:"category" doc:"github, network and mcp need allowed_scopes, and mcp an onboarding record."`
	RiskTier   string   `key:"risk_tier" enum:"risk"`
	Profiles   []string `key:"allowed_profiles,nonempty"`
	Actions    []string `key:"allowed_actions"`
	Forbidden  []string `key:"forbidden_actions"`
	Scopes     []string `key:"allowed_scopes"`
	Approvals  []string `key:"approval_required_for" doc:"If it lists anything, every binding of the tool must take a person."`
	Evidence   []string `key:"evidence_required" doc:"Ids of evidence that every binding of the tool must require."`

	Class       string                  `key:"class" enum:"class"`
	Tags        []string                `key:"tags" enum:"tag"`
	Effect      string                  `key:"effect" doc:"For doctrine: repository, financial, production."`
	Consequence string                  `key:"consequence" doc:"What an approver is told will happen."`
	Protected   bool                    `key:"protected" doc:"Always takes a human's decision."`
	Target      *target                 `key:"target" doc:"How the gateway reaches it. Without one, the agent's host runs it."`
	Fields      map[string]*field       `key:"fields" doc:"The arguments that policy can match and evidence shows."`
	EffectKey   []string                `key:"effect_key,nonempty" doc:"Fields that name one effect, which can happen once."`
	Expect      map[string]*expectation `key:"expect" doc:"What the probe must see, by observed field."`
	Failure     map[string][]string     `key:"failure" doc:"By observed field, the values which mean that the write will never land."`
	Formerly    []string                `key:"formerly" doc:"Its earlier ids, whose effect keys it keeps."`
	Gateway     string                  `key:"gateway" doc:"The principal that writes."`
	Probe       string                  `key:"probe" doc:"The principal that observes."`
	Bypasses    []string                `key:"bypasses" doc:"Ways to reach it without the gateway."`
}

type target struct {
	Kind string           `key:"kind,required,scalar" doc:"The kind of target, such as git.merge or http. docs/targets.md lists them."`
	Spec map[string]*node `key:",rest"`
}

type field struct {
	From     string `key:"from,scalar" doc:"A JSON pointer into the arguments. The default is /NAME."`
	Optional bool   `key:"optional"`
	Path     bool   `key:"path" doc:"A file path, which is resolved before it is matched."`
}

type expectation struct {
	Field   string `key:"field"`
	Literal string `key:"literal"`
}

type profile struct {
	entry
	Owner        string   `key:"owner"`
	AppliesTo    []string `key:"applies_to"`
	SandboxModes []string `key:"sandbox_modes" enum:"sandbox"`
	Tools        []string `key:"allowed_tools"`
	Forbidden    []string `key:"forbidden_tools"`
	Protected    []string `key:"protected_actions" doc:"Tools or actions that always take a human's decision."`
	Evidence     []string `key:"evidence_required"`
	Escalation   []string `key:"escalation"`
}

type connector struct {
	entry
	Owner          string   `key:"owner"`
	Tool           string   `key:"tool_registry_id" doc:"A tool that the record covers, beside those whose target names it."`
	Kind           string   `key:"connector_kind"`
	Status         string   `key:"status" doc:"Only approved lets its tools be used."`
	Classification string   `key:"data_classification"`
	TenantBoundary string   `key:"tenant_boundary"`
	TokenStorage   string   `key:"token_storage"`
	Profiles       []string `key:"allowed_profiles,nonempty"`
	Operations     []string `key:"allowed_operations"`
	Writes         []string `key:"write_operations" doc:"The server's tools that write."`
	Denied         []string `key:"denied_operations" doc:"The server's tools that the gateway must hide."`
	Scopes         []string `key:"allowed_scopes"`
	Approvals      []string `key:"approval_required_for"`
	Evidence       []string `key:"evidence_required"`
	Controls       []string `key:"required_controls"`
	RedTeam        []string `key:"red_team_scenarios"`
}

type host struct {
	Roles      map[string]*hostRole `key:"roles"`
	Safeguards []string             `key:"native_diff_safeguards"`
	Controls   map[string]string    `key:",rest"`
	source
}

type hostRole struct {
	Tools       []string          `key:"rendered_tools"`
	Limitations []string          `key:"limitations"`
	Controls    map[string]string `key:",rest"`
	source
}

type capability struct {
	entry
	Tools []string `key:"tools"`
	Class string   `key:"class" enum:"class"`
	Tags  []string `key:"tags" enum:"tag"`
}

type scope struct {
	entry
	Classes    []string       `key:"classes" enum:"class" doc:"The consequences that it may own."`
	Principals []string       `key:"principals" doc:"Who can be accountable in its name."`
	Escalation string         `key:"escalation" doc:"The group that resolves its gates' escalations."`
	Doctrine   []*scopeClause `key:"doctrine"`
}

type clause struct {
	entry
	When    string `key:"when,required" doc:"A condition in CEL."`
	Verdict string `key:"verdict,required" enum:"verdict"`
	Hard    bool   `key:"hard" doc:"A constraint that nothing outranks."`
}

type scopeClause struct {
	clause
	Gates []string `key:"gates,nonempty" doc:"The keys of the gates that it applies to. The default is all."`
}

type shape struct {
	entry
	Version     string        `key:"version,name"`
	Stages      []*stage      `key:"stages,required,nonempty" doc:"Work opens in the first."`
	Transitions []*transition `key:"transitions"`
}

type stage struct {
	entry
	Accountable  string   `key:"accountable" doc:"A scope, or one of a scope's principals."`
	Capabilities []string `key:"capabilities" doc:"All that actors are given in this stage."`
}

type transition struct {
	From    string `key:"from,required"`
	To      string `key:"to,required"`
	Via     string `key:"via" doc:"The path that makes it, if there are several."`
	Version string `key:"version,name"`
	terms
	source
}

type binding struct {
	entry
	Version      string           `key:"version,required,name" doc:"Changes with every material change."`
	Attach       attach           `key:"attach"`
	Capabilities []string         `key:"capabilities" doc:"Capability tokens, or the ids of tools."`
	Subject      map[string]*rule `key:"subject" doc:"What the action's fields must match."`
	Packets      bool             `key:"packets" doc:"Every call leaves a packet, whatever its class."`
	Sandbox      string           `key:"sandbox" doc:"The environment that is its boundary."`
	ReliesOn     []*reliance      `key:"reliesOn" doc:"Controls of the host matrix that it needs."`
	BreakGlass   bool             `key:"breakGlass"`
	terms
}

// terms are what a binding and a transition have in common.
type terms struct {
	Scope         []string      `key:"scope" doc:"The one scope that owns the decision."`
	Gate          *gate         `key:"gate"`
	Advisory      []*advisor    `key:"advisory" doc:"Scopes whose opinion is recorded and never blocks."`
	Profiles      []string      `key:"profiles,nonempty" doc:"Only actors of these profiles."`
	Validity      validity      `key:"validity"`
	Limits        []*limit      `key:"limits" doc:"Sums and counts over sliding windows."`
	Preconditions preconditions `key:"preconditions"`
	Escalation    escalation    `key:"escalation"`
	Stop          []string      `key:"stop" doc:"Conditions that stop the work. The ledger fires call-refused and effect-failed itself."`
	Enforcement   string        `key:"enforcement" enum:"enforcement"`
	Formerly      []string      `key:"formerly" doc:"Its earlier names, whose budgets it goes on spending."`
}

type attach struct {
	Shape string `key:"shape" doc:"NAME or NAME@VERSION."`
	Flow  string `key:"flow" doc:"Another word for shape."`
	Stage string `key:"stage"`
}

type gate struct {
	Key       string    `key:"key" doc:"Selects clauses of the scope's doctrine."`
	Mode      string    `key:"mode" enum:"mode"`
	Threshold int64     `key:"threshold" doc:"How many different approvers must admit."`
	Groups    []string  `key:"groups" doc:"One different approver from each."`
	Decisions string    `key:"decisions" enum:"decisions" doc:"Whether one decision may admit a class of calls."`
	Presence  string    `key:"presence" enum:"presence" doc:"What a security key must say of the approver."`
	Question  string    `key:"question"`
	Options   []string  `key:"options"`
	Blocking  *bool     `key:"blocking"`
	Doctrine  []*clause `key:"doctrine"`
}

type advisor struct {
	Scope    string `key:"scope,required,scalar"`
	Blocking bool   `key:"blocking"`
}

type rule struct {
	Pattern string   `key:"pattern,scalar" doc:"| separates alternatives, * stays within a / segment, ** crosses them."`
	Equals  []string `key:"equals,list,nonempty" doc:"One of these, with no wildcards."`
	Min     string   `key:"min"`
	Max     string   `key:"max"`
}

type validity struct {
	Until       string `key:"until" enum:"until"`
	MaxDuration string `key:"maxDuration" doc:"How long a decision may last: P7D, PT8H or 8h."`
	MaxEffects  int64  `key:"maxEffects" doc:"How many effects one work item may have."`
}

type preconditions struct {
	Evidence      []string `key:"evidence,null"`
	Readiness     []string `key:"readiness,null" doc:"More evidence."`
	Qualification []string `key:"qualification,null" doc:"What the actor's certificate must list."`
	HumanApproval string   `key:"humanApproval,null" doc:"Names a decision that doctrine cannot make."`
}

type escalation struct {
	Role         string `key:"role,scalar" doc:"The group that resolves an escalation."`
	WhileWaiting string `key:"whileWaiting" enum:"waiting"`
}

type reliance struct {
	Host     string   `key:"host,required"`
	Role     string   `key:"role"`
	Controls []string `key:"controls,required,nonempty"`
	source
}

type evidence struct {
	entry
	Field         string `key:"field" doc:"The field whose digest it is about. The default is artifact."`
	PredicateType string `key:"predicate_type,required"`
	Signer        signer `key:"signer,required"`

	signer string // as a requirement writes it
	trust  format.Object
}

type signer struct {
	Principal   string `key:"principal,scalar" doc:"A principal that the root has certified."`
	PublicKey   string `key:"public_key" doc:"A PEM file."`
	Issuer      string `key:"issuer" doc:"For Sigstore: the OIDC issuer."`
	Identity    string `key:"identity" doc:"For Sigstore: the certificate's identity. It may end in a pattern such as @refs/tags/v*."`
	TrustedRoot string `key:"trusted_root" doc:"For Sigstore: a trusted_root.json file."`

	SourceRepository   string `key:"source_repository" doc:"For Sigstore: the URL of the repository that the workflow ran for."`
	SourceRepositoryID string `key:"source_repository_id" doc:"For Sigstore: that repository's id, which does not pass on with its name."`
	SourceRef          string `key:"source_ref" doc:"For Sigstore: the ref that it ran for, or a pattern such as refs/tags/v*."`
	SourceCommit       string `key:"source_commit" doc:"For Sigstore: the commit that it ran for."`
}

type bypass struct {
	Tool   string `key:"tool,required"`
	Path   string `key:"path,required"`
	Reason string `key:"reason"`
	source
}

type conformance struct {
	GPP     string `key:"gpp" enum:"gpp"`
	Profile string `key:"profile,required,scalar" enum:"conformance"`
	source
}

// enums holds the closed sets of values that the enum tags name.
var enums = map[string][]string{
	"class":       format.Classes,
	"conformance": {Modeled, Enforced, evidenced},
	"decisions":   {"exact", "standing", "standing-only"},
	"enforcement": {format.Enforced, format.Shadow, format.Off},
	"gpp":         {GPP},
	"mode":        {format.ModeDoctrine, format.ModeHuman, format.ModeDoctrineThenHuman},
	"presence":    {format.PresenceTouch, format.PresenceVerified},
	"risk":        {"low", "medium", "high", "critical"},
	"sandbox":     {"read-only", "workspace-write", "danger-full-access"},
	"status":      {nativeEnforced, sandboxEnforced, "prompt-enforced", "unsupported"},
	"tag":         {format.TagSensitiveAccess, format.TagStateChange, format.TagUntrustedInput},
	"until":       {"stage-exit"},
	"verdict":     {format.Admit, format.Refuse, format.Hold, format.Escalate},
	"waiting":     {format.Hold},
}
