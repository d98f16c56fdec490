package api

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/attest"
)

// An OffersRequest asks a gateway what its MCP servers offer an actor.
type OffersRequest struct {
	Work string `json:"work"`
	// Actor is the caller's key. A service takes it from the request's signature.
	Actor attest.ID `json:"-"`
}

// An Offer is what an MCP server has behind one tool of the policy.
type Offer struct {
	Tool string `json:"tool"`
	// Definitions are MCP's own objects: one tool, one prompt, or the resources
	// that the actor may read.
	Definitions []jsontext.Value `json:"definitions"`
	// Withdrawn is why there are none: the server changed, or does not answer.
	Withdrawn *attest.Error `json:"withdrawn,omitempty"`
}
