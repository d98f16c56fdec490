package mcp

import (
	"cmp"
	"context"
	"fmt"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/countersign/countersign/internal/agent"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/client"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/text/visible"
)

const (
	// linkWait is how long a call waits for a user who is offered the inbox, unless
	// [Server.Wait] is set. Many clients give up on a request after a minute.
	linkWait = 45 * time.Second
	// linkInput names the offer among a result's input requests.
	linkInput = "inbox"
)

// A request is one that makes an action, with what its client can do meanwhile.
type request struct {
	*Server
	session   *sdk.ServerSession
	version   string // of the protocol
	opens     bool   // the client can ask its user to open a link
	token     any    // set if the client wants progress
	responses sdk.InputResponseMap

	// inputs, once set, are the whole reply: the client answers them and asks again.
	inputs sdk.InputRequestMap
}

func newRequest[P sdk.Params](s *Server, req *sdk.ServerRequest[P], responses sdk.InputResponseMap) *request {
	can := req.ClientCapabilities()
	return &request{
		Server: s, session: req.Session, version: req.ProtocolVersion(), token: req.Params.GetMeta()["progressToken"], responses: responses,
		opens: can != nil && can.Elicitation != nil && can.Elicitation.URL != nil,
	}
}

// reply returns what a handler came to, as the request's version of the protocol has it.
func (r *request) reply(out *result, err error) (sdk.Result, error) {
	switch {
	case r.inputs != nil:
		return &result{ResultType: "input_required", InputRequests: r.inputs}, nil
	case err != nil:
		return nil, protocolError(err)
	case r.version >= stateless:
		out.ResultType = "complete"
	}
	return out, nil
}

// await offers the inbox for a call that waits, and waits a while itself. What
// the user says to the offer decides only how long that is.
func (r *request) await(ctx context.Context, tool format.Tool, c agent.Call, a *agent.Answer) (*agent.Answer, error) {
	waiting, stop := context.WithCancel(ctx)
	defer stop()
	limit, offer := r.Wait, r.offer(c, a)
	switch {
	case offer == nil:
		if accepted(r.responses[linkInput]) {
			limit = cmp.Or(limit, linkWait)
		}
	case r.version >= stateless:
		r.inputs = sdk.InputRequestMap{linkInput: offer}
		return a, nil
	default:
		limit, offer.ElicitationID = cmp.Or(limit, linkWait), a.Action.Hex()
		go func() {
			if response, err := r.session.Elicit(waiting, offer); (err != nil || !accepted(response)) && r.Wait == 0 {
				stop()
			}
		}()
	}
	a, err := r.follow(ctx, waiting, client.Patient(limit, func(string) {}), tool, c, a)
	if offer != nil && err == nil && a.State != api.Waiting {
		// It only lets the client close its prompt.
		_ = r.session.NotifyElicitationComplete(ctx, &sdk.ElicitationCompleteParams{ElicitationID: offer.ElicitationID})
	}
	return a, err
}

// offer returns the link to an action that a person can decide, once for each action.
func (r *request) offer(c agent.Call, a *agent.Answer) *sdk.ElicitParams {
	if !r.opens || a.Link == "" || len(a.Approvers) == 0 || r.responses != nil {
		return nil
	}
	if _, before := r.offered.LoadOrStore(a.Action, true); before {
		return nil
	}
	return &sdk.ElicitParams{Mode: "url", URL: a.Link, Message: fmt.Sprintf(
		"The call of %s waits for a decision as action %s. Open it in the Countersign inbox? That alone approves nothing.", c.Tool, a.Action.Short())}
}

func accepted(response sdk.InputResponse) bool {
	answer, _ := response.(*sdk.ElicitResult)
	return answer != nil && answer.Action == "accept"
}

// follow makes a call again once its gate has spoken. The end of waiting cuts
// short only a pause, and never a write.
func (r *request) follow(ctx, waiting context.Context, patience *client.Patience, tool format.Tool, c agent.Call, a *agent.Answer) (*agent.Answer, error) {
	for step := 1; a.State == api.Waiting && patience.Again(waiting, a.Obstacle); step++ {
		if r.token != nil {
			// A client that has gone cancels the request.
			_ = r.session.NotifyProgress(ctx, &sdk.ProgressNotificationParams{
				ProgressToken: r.token, Progress: float64(step), Message: fmt.Sprintf("Action %s waits: %s", a.Action.Short(), visible.Line(a.Obstacle.Message)),
			})
		}
		status, err := r.Agent.Authority.Status(ctx, a.Action)
		switch {
		case err != nil: // the authority may be back in time
		case status.State == api.Waiting:
			a.Status = status
		default:
			if a, err = r.Agent.Call(ctx, tool, c); err != nil {
				return nil, err
			}
		}
	}
	return a, nil
}
