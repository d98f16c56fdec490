package format

// The kinds of signed statement.
const (
	KindRoot         Kind = "root"
	KindCertificate  Kind = "certificate"
	KindBinding      Kind = "binding"
	KindAction       Kind = "action"
	KindDecision     Kind = "decision"
	KindGrant        Kind = "grant"
	KindClaim        Kind = "claim"
	KindProbeRequest Kind = "probe-request"
	KindObservation  Kind = "observation"
	KindManifest     Kind = "manifest"
	KindReceipt      Kind = "receipt"
	KindChange       Kind = "change"
	KindHead         Kind = "head"
	KindHistory      Kind = "history"
)

// The kinds of unsigned line. A head vouches for each, through a hash.
const (
	KindEntry    Kind = "entry"
	KindProof    Kind = "proof"
	KindRecord   Kind = "record"
	KindExcerpt  Kind = "excerpt"
	KindCosigned Kind = "cosigned"
)

// KindState is the kind of a leaf that holds a [StateID], and names no line.
const KindState Kind = "state"

var decoders = map[Kind]func(data []byte, version int) (Predicate, error){
	KindRoot:         decode[Root],
	KindCertificate:  decode[Certificate],
	KindBinding:      decode[Binding],
	KindAction:       decode[Action],
	KindDecision:     decode[Decision],
	KindGrant:        decode[Grant],
	KindClaim:        decode[Claim],
	KindProbeRequest: decode[ProbeRequest],
	KindObservation:  decode[Observation],
	KindManifest:     decode[Manifest],
	KindReceipt:      decode[Receipt],
	KindChange:       decode[Change],
	KindHead:         decode[Head],
	KindHistory:      decode[History],
}

// Unknown reports whether k is a kind of statement that only a later release has.
func (k Kind) Unknown() bool { return k != "" && decoders[k] == nil }

// A Role is what a certificate lets a key sign.
type Role string

// The roles. The root is not one: its keys are listed in the root statement.
const (
	RoleActor      Role = "actor"
	RoleApprover   Role = "approval_authority"
	RoleIssuer     Role = "grant_issuer"
	RoleAttestor   Role = "server_attestor"
	RoleGateway    Role = "gateway_runtime"
	RoleProbe      Role = "outcome_probe"
	RoleRevocation Role = "revocation_authority"
	RoleAssessor   Role = "assessor" // it signs no statement, and only reads
)

// RoleRoot stands for a role where a caller holds a key that the newest root lists.
const RoleRoot Role = "root"

// RoleLog is that of the key by which witnesses know the log. It signs no
// statement, and its principal is the [WitnessedOrigin].
const RoleLog Role = "log"

// Roles lists every role that a principal can be given.
var Roles = []Role{RoleActor, RoleApprover, RoleIssuer, RoleAttestor, RoleGateway, RoleProbe, RoleRevocation, RoleAssessor}

// SignerRole is the role that signs each kind. A change is absent because who
// may sign one depends on what it changes.
var SignerRole = map[Kind]Role{
	KindAction:       RoleActor,
	KindDecision:     RoleApprover,
	KindGrant:        RoleIssuer,
	KindClaim:        RoleAttestor,
	KindProbeRequest: RoleAttestor,
	KindObservation:  RoleProbe,
	KindManifest:     RoleGateway,
	KindReceipt:      RoleAttestor,
	KindHead:         RoleRevocation,
	KindHistory:      RoleProbe,
}
