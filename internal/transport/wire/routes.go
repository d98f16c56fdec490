// Package wire is the HTTP API: its routes, how a request proves who sent it,
// and the client that sends one. docs/openapi.yaml describes the same for other
// languages.
package wire

import (
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
)

// The services.
const (
	Authority = "authority"
	Gateway   = "gateway"
	Probe     = "probe"
)

// A Route is one POST, with JSON both ways.
type Route struct {
	Service, Name string
	// Roles may call it. With none, any current key may, and any key of the root.
	Roles []format.Role
	// Public routes take no signature.
	Public bool
	// Once marks a request that must not be sent again, even on a connection
	// that seems never to have carried it.
	Once    bool
	Limit   int // bytes in a request
	Timeout time.Duration
}

// Path returns where the route is, below its service's URL.
func (r *Route) Path() string { return "/v1/" + r.Service + "/" + r.Name }

// Pattern returns the method and the path.
func (r *Route) Pattern() string { return "POST " + r.Path() }

// Routes lists every route.
var Routes []*Route

func route(service, name string, r Route) *Route {
	r.Service, r.Name = service, name
	if r.Limit == 0 {
		r.Limit = format.MaxPayload
	}
	if r.Timeout == 0 {
		r.Timeout = 30 * time.Second
	}
	Routes = append(Routes, &r)
	return &r
}

// Base64 makes a third more of what it carries.
const (
	someStatements = 32 * format.MaxPayload
	withArguments  = 2 * format.MaxArguments
)

var (
	actors   = []format.Role{format.RoleActor}
	gateways = []format.Role{format.RoleGateway}
	probes   = []format.Role{format.RoleProbe}
	parties  = []format.Role{format.RoleActor, format.RoleApprover}
)

// The authority's routes.
var (
	Roots    = route(Authority, "roots", Route{Public: true, Limit: 1 << 10})
	Job      = route(Authority, "job", Route{Public: true, Limit: 64 << 10})
	Caller   = route(Authority, "caller", Route{})
	Announce = route(Authority, "announce", Route{Roles: []format.Role{format.RoleGateway, format.RoleProbe}})
	Locate   = route(Authority, "locate", Route{})

	Journal  = route(Authority, "journal", Route{})
	Roster   = route(Authority, "roster", Route{})
	Vouch    = route(Authority, "vouch", Route{})
	Packet   = route(Authority, "packet", Route{})
	Log      = route(Authority, "log", Route{})
	Original = route(Authority, "original", Route{Timeout: 5 * time.Minute})
	Lookup   = route(Authority, "lookup", Route{})
	Status   = route(Authority, "status", Route{})
	Pending  = route(Authority, "pending", Route{})
	Work     = route(Authority, "work", Route{})
	Impact   = route(Authority, "impact", Route{Timeout: 5 * time.Minute})
	Attest   = route(Authority, "attest", Route{Limit: 2 * format.MaxAttestation, Timeout: 5 * time.Minute})
	Submit   = route(Authority, "submit", Route{Limit: someStatements})

	Restraints = route(Authority, "restraints", Route{})
	Head       = route(Authority, "head", Route{})
	Tile       = route(Authority, "tile", Route{})
	Witnessing = route(Authority, "witnessing", Route{})

	Actions  = route(Authority, "actions", Route{})
	Tally    = route(Authority, "tally", Route{})
	Standing = route(Authority, "standing", Route{})
	Works    = route(Authority, "works", Route{})

	Propose = route(Authority, "propose", Route{Roles: actors, Limit: withArguments})
	Count   = route(Authority, "count", Route{Roles: actors, Once: true})
	Note    = route(Authority, "note", Route{Roles: actors})

	Grant     = route(Authority, "grant", Route{Roles: gateways})
	Claim     = route(Authority, "claim", Route{Roles: gateways, Once: true, Limit: someStatements})
	Setback   = route(Authority, "setback", Route{Roles: gateways})
	Inquire   = route(Authority, "inquire", Route{Roles: gateways})
	Seal      = route(Authority, "seal", Route{Roles: gateways, Limit: someStatements})
	Unsettled = route(Authority, "unsettled", Route{Roles: gateways})

	Branches = route(Authority, "branches", Route{Roles: probes})
	History  = route(Authority, "history", Route{Roles: probes, Once: true, Limit: someStatements, Timeout: 2 * time.Minute})
)

// The gateway's and the probe's routes, which wait on a target.
var (
	Plan    = route(Gateway, "plan", Route{Roles: actors, Limit: withArguments, Timeout: 10 * time.Minute})
	Offers  = route(Gateway, "offers", Route{Roles: actors, Timeout: 2 * time.Minute})
	Run     = route(Gateway, "run", Route{Roles: parties, Once: true, Timeout: 15 * time.Minute})
	Recover = route(Gateway, "recover", Route{Roles: []format.Role{format.RoleActor, format.RoleApprover, format.RoleGateway}, Timeout: 10 * time.Minute})
	Observe = route(Probe, "observe", Route{Roles: gateways, Limit: someStatements, Timeout: 90 * time.Second})

	Reconcile = route(Probe, "reconcile", Route{Once: true, Timeout: 15 * time.Minute})
)

// The bodies that no other package defines.
type (
	// Empty is a request that needs to say nothing, or a reply that has nothing to say.
	Empty struct{}
	// Action names an action.
	Action struct {
		Action attest.ID `json:"action"`
	}
	// After asks for the journal's entries after so many.
	After struct {
		After int64 `json:"after"`
	}
	// From asks for the log from an index on.
	From struct {
		From int64 `json:"from"`
	}
	// Digest names a file that the ledger holds.
	Digest struct {
		Digest attest.ID `json:"digest"`
	}
	// Name is a work item's id, or the first digits of a statement's.
	Name struct {
		ID string `json:"id"`
	}
	// Leaves are indexes in the log.
	Leaves struct {
		Indexes []int64 `json:"indexes"`
	}
	// Arguments are an action's, as a gateway has completed them.
	Arguments struct {
		Arguments []byte `json:"arguments"`
	}
	// Address is where a gateway or a probe answers.
	Address struct {
		URL string `json:"url"`
	}
	// Holder is whom an authority takes a caller for, and its clock.
	Holder struct {
		Principal string      `json:"principal"`
		Role      format.Role `json:"role"`
		Time      format.Time `json:"time"`
	}
	// Peer names a gateway or a probe. An empty principal is the only one with the role.
	Peer struct {
		Role      format.Role `json:"role"`
		Principal string      `json:"principal,omitempty"`
	}
	// Location is a peer and its address.
	Location struct {
		Principal string `json:"principal"`
		URL       string `json:"url"`
	}
)
