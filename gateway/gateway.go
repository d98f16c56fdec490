// Package gateway holds the write credential for a target, and uses it at
// most once for each action that is granted.
//
// Implement [Target], call [New], and then call [Gateway.Run] for each action.
// Call [Gateway.Recover] from time to time, to settle what a crash left open.
// Run is [Gateway.Check], [Gateway.Claim], one write and [Gateway.Seal], for a
// program that would rather take those steps itself.
package gateway

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/chain"
	"github.com/countersign/countersign/internal/core/gate"
	"github.com/countersign/countersign/internal/core/journal"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/transport/directory"
)

// Config is what a [Gateway] is made of.
type Config struct {
	Root attest.ID // the pinned fingerprint
	// Key has its certificates from the authority. If it also has the method
	// SignContext(context.Context, []byte) ([]byte, error), it is taken to be
	// in a service that may be down, and is tried before each claim.
	Key       attest.Signer
	Authority Authority
	// Memory is the file in which the gateway keeps the last state of the log
	// that it saw. Keep it out of the ledger's backups: it is how a gateway
	// notices that a ledger has gone back in time. Targets' answers wait to be
	// sealed in a folder beside it, whose name ends in ".answers". The files that
	// end in ".journal" and ".claims" hold what `ledger resume` can take back.
	Memory string

	Target Target // needed by Run
	Prober Prober // without one, a tool that declares a probe stays unresolved
	// Separation is how far this gateway is kept from the probe: "logical",
	// which is the default, "process", "container" or "network".
	Separation string
	Now        func() time.Time // by default, time.Now
}

// A Gateway is safe for concurrent use, also by several processes.
type Gateway struct {
	config    Config
	directory *directory.Directory
	memory    *memory
	answers   answers
}

// New returns a gateway. It touches neither disk nor network.
func New(c Config) (_ *Gateway, err error) {
	if c.Root == "" || c.Key == nil || c.Authority == nil || c.Memory == "" {
		return nil, errors.New("a gateway needs Root, Key, Authority and Memory")
	}
	if c.Separation, c.Now, err = defaults(c.Separation, c.Now); err != nil {
		return nil, err
	}
	return &Gateway{c, newDirectory(c), &memory{path: c.Memory}, answers(c.Memory + ".answers")}, nil
}

func defaults(separation string, now func() time.Time) (string, func() time.Time, error) {
	if now == nil {
		now = time.Now
	}
	if separation = cmp.Or(separation, format.Logical); !slices.Contains(format.Separations, separation) {
		return "", nil, attest.BadInput.Errorf("the separation %q is not one of %q", separation, format.Separations)
	}
	return separation, now, nil
}

func (g *Gateway) now() format.Time { return format.At(g.config.Now()) }

// Run takes an action from its grant to its receipt. If it returns an error
// with no report, it has made no write, unless the error says otherwise.
// Whether the write took effect is for [Report.Err] to say.
func (g *Gateway) Run(ctx context.Context, action attest.ID) (*Report, error) {
	granted, err := g.config.Authority.Grant(ctx, action)
	if err != nil {
		return nil, err
	}
	ticket, err := g.Check(ctx, granted)
	if err != nil {
		return nil, err
	}
	if ticket.Action() != action {
		return nil, attest.LinkMismatch.Errorf("the authority granted another action")
	}
	return g.Perform(ctx, ticket)
}

// Perform is the rest of [Gateway.Run], for a grant that has passed [Gateway.Check].
func (g *Gateway) Perform(ctx context.Context, ticket *Ticket) (*Report, error) {
	if g.config.Target == nil {
		return nil, errors.New("the gateway has no Target")
	}
	action := ticket.Action()
	write, err := g.config.Target.Prepare(ctx, ticket.Call())
	if err != nil {
		// The target may have changed because another process ran this action.
		if _, again := g.config.Authority.Grant(ctx, action); attest.ReasonOf(again) == attest.ActionSpent {
			return nil, again
		}
		g.setBack(ctx, action, err)
		return nil, err
	}
	defer write.Close()
	set, takesSets := write.(SetWrite)
	if ticket.call.Files != nil && !takesSets {
		return nil, attest.TargetNotListed.Errorf("this gateway's target cannot publish a set of files")
	}
	room, err := g.begin(ctx, ticket)
	if err != nil {
		return nil, err
	}
	defer room.close()
	if err := g.claim(ctx, ticket); err != nil {
		return nil, err
	}
	// From here a crash leaves a claim with no manifest, which Recover settles.
	var result Result
	if files := ticket.call.Files; files != nil {
		result = sendFiles(ctx, set, files, room)
	} else {
		result = write.Send(ctx)
	}
	if ticket.Counted() {
		return newReport(ticket.chain, result), nil
	}
	report, err := g.keepAndSeal(ctx, room, action, result, g.accountOf(ticket))
	if err != nil {
		return nil, attest.ReasonOf(err).Errorf("the write was attempted (%s) but is not recorded, so run `countersign recover`: %v", result.dispatch(), err)
	}
	return report, nil
}

// Claim spends the action. Only if it returns nil may the caller write: once,
// and at once.
func (g *Gateway) Claim(ctx context.Context, t *Ticket) error {
	room, err := g.begin(ctx, t)
	if err != nil {
		return err
	}
	defer room.close()
	return g.claim(ctx, t)
}

// begin does what must come just before a claim.
func (g *Gateway) begin(ctx context.Context, t *Ticket) (*slot, error) {
	if key := signed.RemoteOf(g.config.Key); key != nil && !t.Counted() {
		if err := signed.Try(ctx, key); err != nil {
			return nil, attest.Unavailable.Errorf("the gateway could not sign for a write, so it claimed nothing: %v", err)
		}
	}
	if t.released != "" {
		// If the attempt that people released has landed since, this takes its key
		// back and the claim is refused. If nobody can look, their word stands.
		_, _ = g.seal(ctx, t.released, Result{}, nil)
	}
	return g.answers.reserve(t.Action())
}

// A Ticket is a grant that this gateway has checked and has yet to claim.
type Ticket struct {
	chain *chain.Chain
	view  *directory.View
	call  Call

	released attest.ID // as in [Granted]

	// These are set once it is claimed.
	claimed *chain.Chain
	inquiry *Inquiry
}

// Action returns the id of the action.
func (t *Ticket) Action() attest.ID { return t.chain.Action.ID() }

// Call returns what to send.
func (t *Ticket) Call() *Call { return &t.call }

// NotAfter returns the time from which the write must not be started.
func (t *Ticket) NotAfter() time.Time { return t.chain.Grant.Body.NotAfter.Std() }

// Counted reports that the call is not consequential. Claiming it only counts
// it, and there is nothing to seal.
func (t *Ticket) Counted() bool { return !gate.TakesGrant(t.chain.Binding.Body, t.call.Tool) }

// Check verifies a grant against the pinned root and a fresh journal, and the
// arguments against the action.
func (g *Gateway) Check(ctx context.Context, granted *Granted) (*Ticket, error) {
	id, err := signed.Only(granted.Statements, format.KindGrant)
	if err != nil {
		return nil, err
	}
	view, err := g.directory.At(ctx, format.Tip(granted.Journal))
	if err != nil {
		return nil, err
	}
	key, err := view.Key(g.config.Key, format.RoleGateway, g.now())
	if err != nil {
		return nil, err
	}
	c, err := chain.OpenGrant(view.Roots(), view.Gather(id, granted.Statements), id)
	if err != nil {
		return nil, err
	}
	action := c.Action.Body
	if err := c.Admit(view, chain.Point{Index: journal.Now, Time: g.now()}); err != nil {
		return nil, err
	}
	if err := c.CheckGateway(key.Certificate.Certificate); err != nil {
		return nil, err
	}
	if err := gate.CheckArguments(c.Tool, action, format.Opening{Data: granted.Arguments, Salt: granted.Salt}); err != nil {
		return nil, err
	}
	if err := gate.CheckPrivate(c.Tool, c.Decisions, granted.Arguments, granted.Examples); err != nil {
		return nil, err
	}
	if err := c.CheckConfined(); err != nil {
		return nil, err
	}
	effectKey, err := gate.EffectKey(c.Tool, action)
	if err != nil {
		return nil, err
	}
	view.Keep(c.Set())
	call := Call{
		Tool: action.Tool, Kind: c.Tool.Target.Kind, Spec: slices.Clone(c.Tool.Target.Spec), Arguments: granted.Arguments,
		Fields: maps.Clone(action.Fields), Nonce: action.Nonce, EffectKey: effectKey.Hex(), Files: filesOf(c),
	}
	for _, name := range slices.Sorted(maps.Keys(action.Fields)) {
		if c.Tool.Fields[name].Path {
			call.Paths = append(call.Paths, name)
		}
	}
	return &Ticket{chain: c, view: view, call: call, released: granted.Released}, nil
}
