// Package grant checks that an action may be taken: that a binding reaches it,
// that enough of the right approvers admitted it, and that a grant for it is
// current. The issuer, the gateway and the verifier apply the same rules.
//
// Open a journal with package revocation, and then call [Check]. A grant is
// not yet permission to write: only a claim makes it single-use, and package
// gateway takes care of that.
package grant

import (
	"maps"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/chain"
	"github.com/countersign/countersign/internal/core/gate"
	"github.com/countersign/countersign/internal/core/journal"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/revocation"
)

// A Grant has passed [Check].
type Grant struct{ chain *chain.Chain }

// Check verifies the one grant in set, and all that it rests on, for the
// gateway with this principal. The journal must be fresh at now.
func Check(j *revocation.Journal, set *attest.Set, gateway string, now time.Time) (*Grant, error) {
	id, err := signed.Only(set, format.KindGrant)
	if err != nil {
		return nil, err
	}
	c, err := chain.OpenGrant(j.Roots(), set, id)
	if err != nil {
		return nil, err
	}
	if err := c.Admit(j, chain.Point{Index: journal.Now, Time: format.At(now)}); err != nil {
		return nil, err
	}
	if err := c.CheckGateway(&format.Certificate{Role: format.RoleGateway, Principal: gateway}); err != nil {
		return nil, err
	}
	if err := j.Fresh(now); err != nil {
		return nil, err
	}
	if err := c.CheckConfined(); err != nil {
		return nil, err
	}
	return &Grant{c}, nil
}

// ID returns the grant's id.
func (g *Grant) ID() attest.ID { return g.chain.Grant.ID() }

// Action returns the id of the action that is granted.
func (g *Grant) Action() attest.ID { return g.chain.Action.ID() }

// Actor returns the principal who proposed the action.
func (g *Grant) Actor() string { return g.chain.Action.By.Principal }

// Tool returns the name of the action's tool.
func (g *Grant) Tool() string { return g.chain.Action.Body.Tool }

// Fields returns the action's fields.
func (g *Grant) Fields() map[string]string { return maps.Clone(g.chain.Action.Body.Fields) }

// NotAfter returns the end of the grant's window.
func (g *Grant) NotAfter() time.Time { return g.chain.Grant.Body.NotAfter.Std() }

// Enforced is false under a binding in shadow, whose gate is waived.
func (g *Grant) Enforced() bool { return g.chain.Enforced() == nil }

// CheckArguments checks that these are the arguments to which the actor
// committed, and that they give the action's fields. A standing decision that
// was made from an example binds them too, and takes that example's salt.
func (g *Grant) CheckArguments(arguments, salt []byte, examples ...[]byte) error {
	if err := gate.CheckArguments(g.chain.Tool, g.chain.Action.Body, format.Opening{Data: arguments, Salt: salt}); err != nil {
		return err
	}
	return gate.CheckPrivate(g.chain.Tool, g.chain.Decisions, arguments, examples)
}
