package agent

import (
	"context"
	"errors"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/targets/mux"
)

// An Ending is what an actor's own code says came of a call that it made.
type Ending struct {
	Reply []byte `json:"reply,omitempty"`
	// Reason is set if the call failed, and is all that enters the log.
	Reason  attest.Reason `json:"reason,omitempty"`
	Message string        `json:"message,omitempty"`
}

// reportTime bounds the report of a call that has ended, which outlives its context.
const reportTime = 20 * time.Second

// Guard is [Agent.Call] for a tool that the caller runs itself, in do, which
// returns nil if it cannot tell what came of the call. That call, like one whose
// process dies, stays in doubt, and is refused until people release it.
//
// Once a call with no id has ended, the same call is a new action. An error
// that comes with an answer means only that the ending was not recorded.
func (a *Agent) Guard(ctx context.Context, c Call, do func(action attest.ID) *Ending) (*Answer, error) {
	tool, err := a.hostTool(ctx, c.Tool)
	if err != nil {
		return nil, err
	}
	n, err := a.recall(ctx, c, tool.Class != format.ClassRead)
	if err != nil {
		return nil, err
	}
	defer n.close()
	if n.Ending != nil {
		return &Answer{Status: &api.Status{Action: n.Action, State: api.Counted}, Ending: n.Ending, Repeated: true}, nil
	}
	if err := mux.CheckPaths("", tool, n.call.Arguments); err != nil {
		return nil, a.Refuse(ctx, c.Tool, err)
	}
	status, err := a.resumeCleared(ctx, n)
	if err != nil {
		return nil, err
	}
	answer := &Answer{Status: status, Heard: n.Until != 0}
	if status.State == api.Ready {
		if answer.Status, err = a.Authority.Count(ctx, status.Action); err != nil {
			return nil, err
		}
	}
	if answer.State != api.Counted {
		_ = a.settle(ctx, n, answer) // a note of an unspent action admits nothing
		return answer, nil
	}
	// From here on, not even a restore of the ledger lets the call run again.
	if n.Spent = true; n.once {
		if err := n.save(); err != nil {
			return nil, err
		}
	}
	if answer.Ending = do(n.Action); answer.Ending == nil {
		return answer, nil
	}
	return answer, a.end(ctx, n, answer.Ending)
}

// resumeCleared is [Agent.resume], and never returns a spent action: one that
// has no ending is in doubt, and is replaced only if people have released it.
func (a *Agent) resumeCleared(ctx context.Context, n *note) (*api.Status, error) {
	status, err := a.resume(ctx, n, planner{agent: a})
	if err != nil || !status.Spent() {
		return status, err
	}
	if err := a.checkCleared(ctx, n); err != nil {
		return nil, a.Refuse(ctx, n.call.Tool, err)
	}
	n.record = record{}
	return a.resume(ctx, n, planner{agent: a})
}

// end records how a call ended, in the home and in the log.
func (a *Agent) end(ctx context.Context, n *note, e *Ending) error {
	remember := n.forget
	if n.Ending = e; n.call.ID != "" {
		remember = n.save
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), reportTime)
	defer cancel()
	return errors.Join(remember(), a.Authority.Note(ctx, &api.Note{Event: format.EventResult, Tool: n.call.Tool, Action: n.Action, Reason: e.Reason}))
}
