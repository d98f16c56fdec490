package countersign

import (
	"cmp"
	"context"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/client"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home"
	"github.com/countersign/countersign/internal/inbox/brief"
)

// A Call is what an actor wants done.
type Call struct {
	Tool string
	// Arguments are encoded as a JSON object: a struct, a map or a [encoding/json.RawMessage].
	Arguments any
	// Artifacts are the files to publish, or folders of them. Their digests join the arguments.
	Artifacts []string
	// Progress, if set, is told how much of each has been read.
	Progress func(path string, done, size int64)
	// RestOf is the id of an action that stopped half way through its set. Of
	// Artifacts, only the files that it is known not to have published are kept.
	RestOf string
	// ID names this call, as a framework's tool-call id does. The same id, tool
	// and arguments take effect at most once, in all the processes that have the home.
	ID string
	// Wait is how long [Client.Call] and [Client.Guard] wait for approvers.
	Wait time.Duration
}

// An Action is where a call stands, on the authority's word.
type Action struct {
	// ID is the whole id. Methods also take its first six digits or more.
	ID string `json:"action"`
	// State is "waiting", "ready" or "refused", or else the action is spent.
	State string `json:"state"`
	// Condition is the word for people, such as "stalled" or "overtaken".
	Condition string `json:"condition"`
	// Reason and Message say what keeps it from running, or why it failed.
	Reason    attest.Reason `json:"reason,omitempty"`
	Message   string        `json:"message,omitempty"`
	Approvers []string      `json:"approvers"` // who may yet sign
	// Next says how an action that is ready comes to run.
	Next string `json:"-"`
}

func actionOf(s *api.Status) *Action {
	a := &Action{ID: string(s.Action), State: s.State, Condition: cmp.Or(s.Condition, s.State), Reason: s.Why().Reason, Message: s.Why().Message, Approvers: s.Approvers}
	if s.State == api.Ready {
		a.Next = brief.Onward(s)
	}
	return a
}

// arguments returns a call's, as the policy spells them.
func (call Call) arguments(ctx context.Context, s *home.Session) ([]byte, error) {
	if call.Arguments == nil {
		call.Arguments = struct{}{}
	}
	arguments, err := json.Marshal(call.Arguments)
	if err != nil {
		return nil, attest.BadInput.Errorf("the arguments cannot be written as JSON: %v", err)
	}
	if arguments, err = s.Bind(ctx, call.Tool, arguments, home.Artifacts{Paths: call.Artifacts, RestOf: call.RestOf, Progress: call.Progress}); err != nil {
		return nil, err
	}
	return s.Spell(ctx, call.Tool, arguments)
}

// Propose signs a call as the home's actor, and hands it in. Nothing runs. It
// is a new action each time, unless the call has an id.
func (c *Client) Propose(ctx context.Context, call Call) (_ *Action, err error) {
	defer classify(&err)
	propose := c.proposeAnew
	if call.ID != "" {
		propose = c.proposeOnce
	}
	status, err := propose(ctx, call)
	if err != nil {
		return nil, err
	}
	return actionOf(status), nil
}

func (c *Client) proposeAnew(ctx context.Context, call Call) (*api.Status, error) {
	s, err := c.session(ctx, format.RoleActor)
	if err != nil {
		return nil, err
	}
	arguments, err := call.arguments(ctx, s)
	if err != nil {
		return nil, err
	}
	return s.Propose(ctx, s.Key, s, client.Request{Tool: call.Tool, Work: c.options.Work, Arguments: arguments})
}

func (c *Client) proposeOnce(ctx context.Context, call Call) (*api.Status, error) {
	a, remembered, err := c.prepare(ctx, call)
	if err != nil {
		return nil, err
	}
	tool, err := a.Tool(ctx, call.Tool)
	if err != nil {
		return nil, err
	}
	return a.Ask(ctx, tool, remembered)
}

// Wait returns an action once it no longer waits, or after a time, which may
// be 0. With the action comes an [ErrWaiting] or an [ErrRefused] if it cannot run.
func (c *Client) Wait(ctx context.Context, id string, wait time.Duration) (_ *Action, err error) {
	defer classify(&err)
	for patience := c.patience(wait); ; {
		a, err := c.status(ctx, id)
		if !passing(err) || !patience.Again(ctx, err) {
			return a, err
		}
	}
}

func (c *Client) status(ctx context.Context, id string) (*Action, error) {
	s, action, err := c.find(ctx, id)
	if err != nil {
		return nil, err
	}
	status, err := s.Authority.Status(ctx, action)
	if err != nil {
		return nil, err
	}
	return actionOf(status), status.ObstacleOr(nil)
}

// Packet returns the evidence of an action that a gateway has run, as the
// content of an .intoto.jsonl file.
func (c *Client) Packet(ctx context.Context, id string) (_ []byte, err error) {
	defer classify(&err)
	s, action, err := c.find(ctx, id)
	if err != nil {
		return nil, err
	}
	packet, err := s.Authority.Packet(ctx, action)
	if err != nil {
		return nil, err
	}
	return packet.Bytes(), nil
}
