package agent

import (
	"context"
	"fmt"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/targets"
)

// A Use is one call of a tool that the agent's own host runs.
type Use struct {
	ID        string // the host's, by which it later says that the call ran
	Tool      string
	Arguments []byte
}

// Admit spends an action for a call that the host is about to make, and returns
// nil only then. If the call waits, the same call later resumes that action.
// Once it is spent, the same call is a new action.
func (a *Agent) Admit(ctx context.Context, u Use) error {
	tool, err := a.Tool(ctx, u.Tool)
	if err != nil {
		return err
	}
	if tool.Gateway != "" {
		return a.Refuse(ctx, u.Tool, attest.GrantAudience.Errorf("%s runs only through a gateway: call it through `countersign mcp`", u.Tool))
	}
	// No lock is needed: of two calls that find one action, the ledger admits one.
	n, err := a.recall(ctx, Call{Tool: u.Tool, Arguments: u.Arguments}, false)
	if err != nil {
		return err
	}
	if err := targets.CheckPaths("", tool, n.call.Arguments); err != nil {
		return a.Refuse(ctx, u.Tool, err)
	}
	status, err := a.resume(ctx, n, planner{a, tool.Gateway})
	if err != nil {
		return err
	}
	answer := &Answer{Status: status, Heard: n.Until != 0}
	if status.State == api.Ready {
		if answer.Status, err = a.Authority.Count(ctx, status.Action); err != nil {
			return err
		}
	}
	_ = a.settle(ctx, n, answer) // a note of a spent action admits nothing
	if answer.State != api.Counted {
		return answer.Err()
	}
	admitted, err := a.admitted(ctx, u)
	if err != nil {
		return err
	}
	admitted.Action = status.Action
	return admitted.save()
}

// admitted returns the note that links a use to its action.
func (a *Agent) admitted(ctx context.Context, u Use) (*note, error) {
	return a.recall(ctx, Call{Tool: u.Tool, Arguments: u.Arguments, Again: "admitted " + u.ID}, false)
}

// Ran logs the host's word that it made a call which [Agent.Admit] admitted.
// A reason says that the call failed.
func (a *Agent) Ran(ctx context.Context, u Use, reason attest.Reason) error {
	n, err := a.admitted(ctx, u)
	if err != nil {
		return err
	}
	if n.Action == "" {
		return attest.NotFound.Errorf("this call of %s was never admitted with these arguments, so it is not recorded: the check before it did not run, or something changed them after it", u.Tool)
	}
	if err := a.Authority.Note(ctx, &api.Note{Event: format.EventResult, Tool: u.Tool, Action: n.Action, Reason: reason}); err != nil {
		return err
	}
	return n.forget()
}

// Refuse logs a refusal that the authority did not see, and returns it.
func (a *Agent) Refuse(ctx context.Context, tool string, err error) error {
	if attest.ExitCode(err) == 1 {
		// The refusal stands whether or not it can be logged.
		_ = a.Authority.Note(ctx, &api.Note{Event: format.EventRefusal, Tool: tool, Reason: attest.ReasonOf(err)})
	}
	return err
}

// Err tells a model why its call has not run, and what to do about that.
func (a *Answer) Err() error {
	id := a.Action.Short()
	if a.State == api.Waiting {
		return fmt.Errorf("action %s waits, and nothing has run: %w. Tell the user; `countersign show %[1]s` shows it and `countersign approve %[1]s` approves it. "+
			"Then repeat this call with exactly the same arguments, and it runs once", id, a.Obstacle)
	}
	return fmt.Errorf("action %s is %s, and nothing has run: %w", id, a.State, a.Obstacle)
}
