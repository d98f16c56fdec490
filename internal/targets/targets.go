// Package targets says what a driver is. Each kind of target has a package
// below this one, and package mux puts them together.
package targets

import (
	"context"

	"github.com/countersign/countersign/gateway"
	"github.com/countersign/countersign/internal/format"
)

// A Driver reaches one kind of target, with whichever credentials its process
// was given: a gateway's can write, and a probe's can only read.
type Driver interface {
	// Plan completes the arguments that an actor asks for, by reading only, and
	// returns them as a JSON object. The actor commits to what Plan returns, and
	// Prepare must derive or check all of it again.
	Plan(ctx context.Context, p *Proposal) ([]byte, error)
	gateway.Target
	gateway.Reader
}

// A Proposal is an action that has yet to be signed.
type Proposal struct {
	Tool       string
	Definition format.Tool
	Match      format.Match // the binding's
	Arguments  []byte       // a JSON object in RFC 8785 form
	Nonce      string       // that the action will have
}
