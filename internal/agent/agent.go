// Package agent turns a model's tool calls into actions. A model holds no
// action id: all it can do is make the same call again, so this package
// remembers which action each call became.
package agent

import (
	"context"
	"sync"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/gateway"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/client"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
)

// DefaultWindow is the default of [Agent.Window].
const DefaultWindow = 10 * time.Minute

// An Agent is one actor at one work item. It holds the actor's key and no
// other, and is safe for concurrent use, also by several processes.
type Agent struct {
	*client.Client
	Key  *signed.Key
	Work string
	// Connect returns the gateway with a principal.
	Connect func(ctx context.Context, principal string) (api.Gateway, error)
	// Dir is the folder in which calls are remembered.
	Dir string
	// Window is how long after its answer a repeated call gets that answer again.
	Window time.Duration

	mu       sync.Mutex
	gateways map[string]connected
}

type connected struct {
	api.Gateway
	since time.Time
}

// Gateway is [Agent.Connect], which is costly, at most once a minute: a
// gateway's key or address may change.
func (a *Agent) Gateway(ctx context.Context, principal string) (api.Gateway, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if g, ok := a.gateways[principal]; ok && a.Now().Sub(g.since) < time.Minute {
		return g.Gateway, nil
	}
	g, err := a.Connect(ctx, principal)
	if err != nil {
		return nil, err
	}
	if a.gateways == nil {
		a.gateways = map[string]connected{}
	}
	a.gateways[principal] = connected{g, a.Now()}
	return g, nil
}

// A Call is one use of a tool.
type Call struct {
	Tool      string
	Arguments []byte
	// Again tells a deliberate repeat from a re-issued request: calls that
	// differ in it are different calls. It is sent nowhere.
	Again string
	// ID is the caller's name for the call, if it has one. Such a call takes
	// effect at most once, whatever the window and the tool's class. It is sent nowhere.
	ID string
}

// An Answer is where a call stands.
type Answer struct {
	*api.Status
	// Report is nil unless the call has run, and this home saw it end.
	Report *gateway.Report
	// Ending is the same for a call that [Agent.Guard] made.
	Ending *Ending
	// Repeated says that it had run before this request came, and Heard that an
	// earlier request was answered with that.
	Repeated, Heard bool
	// Earlier is the action that the call was until this request, if it is now another.
	Earlier attest.ID
}

// InDoubt reports whether the call was sent, and nobody knows what came of it.
// An error's body settles nothing: a proxy writes one after the target has acted.
func (a *Answer) InDoubt() bool {
	if !a.Spent() || a.State == format.Confirmed || a.State == format.Failed {
		return false
	}
	if a.State == api.Counted && a.Report != nil {
		return a.Report.Dispatch != format.Acknowledged && a.Report.Outcome != format.Failed
	}
	return a.State != format.Unobserved || a.Dispatch != format.Acknowledged
}

// Reach returns the tools that the actor can ask for now.
func (a *Agent) Reach(ctx context.Context) (map[string]format.Tool, error) {
	view, key, err := a.Directory.Identity(ctx, a.Key, format.RoleActor)
	if err != nil {
		return nil, err
	}
	work, err := a.Authority.Work(ctx, a.Work)
	if err != nil {
		return nil, err
	}
	tools := map[string]format.Tool{}
	for name, bindings := range client.Reach(view.InForce(), work, key.Certificate.Certificate) {
		tools[name] = bindings[0].Body.Tools[name]
	}
	return tools, nil
}

// Tool returns a tool as the bindings in force define it, whoever may use it.
// One that none binds has no Class.
func (a *Agent) Tool(ctx context.Context, name string) (format.Tool, error) {
	view, err := a.Directory.Sync(ctx)
	if err != nil {
		return format.Tool{}, err
	}
	for _, b := range view.InForce() {
		if tool, bound := b.Body.Tools[name]; bound {
			return tool, nil
		}
	}
	return format.Tool{}, nil
}

// Call proposes a call of a tool, or finds the action that it already is, and
// runs that if it is ready. It never waits for a person.
func (a *Agent) Call(ctx context.Context, tool format.Tool, c Call) (*Answer, error) {
	n, err := a.recall(ctx, c, tool.Class != format.ClassRead)
	if err != nil {
		return nil, err
	}
	defer n.close()
	earlier := n.Action
	answer, err := a.try(ctx, n, tool)
	if n.Action == earlier && earlier != "" && a.outdates(tool, err) {
		answer, err = a.try(ctx, n, tool) // the gateway has now set the action back, so resume replaces it
	}
	if err != nil {
		return nil, err
	}
	if answer.Action != earlier {
		answer.Earlier = earlier
	}
	// The note already names the action, which is enough to stop a second effect.
	_ = a.settle(ctx, n, answer)
	return answer, nil
}

// try runs a call's action if that is ready.
func (a *Agent) try(ctx context.Context, n *note, tool format.Tool) (*Answer, error) {
	status, err := a.resume(ctx, n, planner{a, tool.Gateway})
	if err != nil {
		return nil, err
	}
	answer := &Answer{Status: status, Report: n.Report, Repeated: status.Spent(), Heard: n.Until != 0}
	if status.State == api.Ready {
		err = a.run(ctx, n, tool.Gateway, answer)
	}
	return answer, err
}

// Ask is [Agent.Call] or [Agent.Guard] up to the point at which the action would be spent.
func (a *Agent) Ask(ctx context.Context, tool format.Tool, c Call) (*api.Status, error) {
	n, err := a.recall(ctx, c, tool.Class != format.ClassRead)
	if err != nil {
		return nil, err
	}
	defer n.close()
	return a.resume(ctx, n, planner{a, tool.Gateway})
}

// resume returns the action that a call became, or else proposes one.
func (a *Agent) resume(ctx context.Context, n *note, p client.Planner) (*api.Status, error) {
	if n.Action != "" {
		status, err := a.Authority.Status(ctx, n.Action)
		lost := attest.ReasonOf(err) == attest.NotFound
		switch {
		case err != nil && !lost:
			return nil, err
		case n.Spent && (lost || !status.Spent()):
			return nil, attest.ActionSpent.Errorf("this same call was already sent as action %s, which a restore of the ledger has lost. "+
				"It may have taken effect, and was not sent again: tell the user", n.Action.Short())
		case lost: // a restore lost it, and voided its decisions
		case status.Spent() && !n.once:
		case status.State == api.Refused && status.Obstacle.Reason != attest.ActionRefused:
			// Its certificate or binding is gone, and a new action may do better.
			// But nobody is asked again about what they have just refused.
		case a.outdated(ctx, n, status, p):
		default:
			return status, nil
		}
	}
	status, err := a.Propose(ctx, a.Key, p, client.Request{Tool: n.call.Tool, Work: a.Work, Arguments: n.call.Arguments})
	if err != nil {
		return nil, err
	}
	n.record = record{Action: status.Action}
	if n.once || status.State != api.Ready {
		err = n.save() // before it runs, so that a crash cannot make two actions of one call
	}
	return status, err
}

func (a *Agent) run(ctx context.Context, n *note, principal string, answer *Answer) error {
	g, err := a.Gateway(ctx, principal)
	if n.once {
		// A write outlives its request, so that the request can be re-issued.
		ctx = context.WithoutCancel(ctx)
	}
	if err == nil {
		answer.Report, err = g.Run(ctx, n.Action)
	}
	switch {
	case err == nil && answer.Report.Manifest == "":
		answer.State, answer.Dispatch = api.Counted, string(answer.Report.Dispatch)
	case err == nil:
		answer.State, answer.Dispatch = answer.Report.Outcome, string(answer.Report.Dispatch)
	case attest.KindOf(err) == attest.Waiting: // such as for a pull request's checks
		answer.State, answer.Obstacle, answer.Approvers = api.Waiting, api.AsError(err), nil
		return n.save()
	default:
		_ = n.save() // so that a read which keeps failing stays one pending action
	}
	return err
}

// settle decides how long an answer stands for its call.
func (a *Agent) settle(ctx context.Context, n *note, answer *Answer) error {
	r := answer.Report
	switch {
	case answer.State == api.Waiting:
		return nil
	case answer.State == format.Failed || r != nil && r.Outcome == format.Failed, answer.Spent() && !n.once:
		return n.forget() // it had no effect, so another try is safe
	}
	n.Report, n.Spent = r, answer.Spent()
	// While nobody knows whether it took effect, or its caller has not heard, it stands for good.
	if !answer.InDoubt() && ctx.Err() == nil && !answer.Heard && n.call.ID == "" {
		n.Until = format.At(a.Now().Add(a.Window))
	}
	return n.save()
}

// A planner asks one gateway.
type planner struct {
	agent     *Agent
	principal string
}

func (p planner) Plan(ctx context.Context, r *api.PlanRequest) ([]byte, error) {
	g, err := p.agent.Gateway(ctx, p.principal)
	if err != nil {
		return nil, err
	}
	return g.Plan(ctx, r)
}
