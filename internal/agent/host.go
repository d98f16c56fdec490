package agent

import (
	"context"
	"fmt"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/targets/mux"
)

// A Use is one call of a tool that the agent's own host runs.
type Use struct {
	ID        string // the host's, by which it later says that the call ran
	Tool      string
	Arguments []byte
	// Remote says that the host passes the call to a server, whose error does
	// not show that nothing was done.
	Remote bool
}

// Admit spends an action for a call that the host is about to make, and returns
// nil only then. If the call waits, the same call later resumes that action.
// Once it is spent, the same call is a new action, unless it is a remote write
// that is still in doubt.
func (a *Agent) Admit(ctx context.Context, u Use) error {
	tool, err := a.hostTool(ctx, u.Tool)
	if err != nil {
		return err
	}
	if !u.Remote || tool.Class == format.ClassRead || tool.Class == "" {
		_, err := a.spend(ctx, tool, u)
		return err
	}
	doubt, err := a.doubt(ctx, u)
	if err != nil {
		return err
	}
	defer doubt.close()
	if err := a.checkCleared(ctx, doubt); err != nil {
		return a.Refuse(ctx, u.Tool, err)
	}
	if doubt.Action, err = a.spend(ctx, tool, u); err != nil {
		return err
	}
	return doubt.save()
}

// hostTool is [Agent.Tool] for a tool that no gateway runs.
func (a *Agent) hostTool(ctx context.Context, name string) (format.Tool, error) {
	tool, err := a.Tool(ctx, name)
	if err == nil && tool.Gateway != "" {
		err = a.Refuse(ctx, name, attest.GrantAudience.Errorf("%s runs only through a gateway: call it through `countersign mcp` or `countersign call`", name))
	}
	return tool, err
}

// doubt returns the note that names a remote write from when it is admitted
// until the host says that it succeeded.
func (a *Agent) doubt(ctx context.Context, u Use) (*note, error) {
	return a.recall(ctx, Call{Tool: u.Tool, Arguments: u.Arguments, Again: "in doubt"}, true)
}

// checkCleared checks that no earlier attempt is in doubt, or that people have released it.
func (a *Agent) checkCleared(ctx context.Context, doubt *note) error {
	if doubt.Action == "" {
		return nil
	}
	const held = "this same call was already admitted as action %s and has not been reported to succeed. It may have taken effect, so it is not sent again. Tell the user: "
	status, err := a.Authority.Status(ctx, doubt.Action)
	switch {
	case attest.ReasonOf(err) == attest.NotFound, err == nil && !status.Spent():
		return attest.ActionSpent.Errorf(held+"a restore of the ledger has lost it, and they can delete %s to let it run again", doubt.Action.Short(), doubt.path)
	case err != nil:
		return err
	case status.Release == nil || !status.Release.Done:
		return attest.ActionSpent.Errorf(held+"`countersign release %[1]s` lets it run again", doubt.Action.Short())
	}
	return nil
}

// spend finds or proposes the action for a use, and counts it if its gate admits it.
func (a *Agent) spend(ctx context.Context, tool format.Tool, u Use) (attest.ID, error) {
	// No lock is needed: of two calls that find one action, the ledger admits one.
	n, err := a.recall(ctx, Call{Tool: u.Tool, Arguments: u.Arguments}, false)
	if err != nil {
		return "", err
	}
	if err := mux.CheckPaths("", tool, n.call.Arguments); err != nil {
		return "", a.Refuse(ctx, u.Tool, err)
	}
	status, err := a.resume(ctx, n, planner{a, tool.Gateway})
	if err != nil {
		return "", err
	}
	answer := &Answer{Status: status, Heard: n.Until != 0}
	if status.State == api.Ready {
		if answer.Status, err = a.Authority.Count(ctx, status.Action); err != nil {
			return "", err
		}
	}
	_ = a.settle(ctx, n, answer) // a note of a spent action admits nothing
	if answer.State != api.Counted {
		return "", answer.Err()
	}
	admitted, err := a.admitted(ctx, u)
	if err != nil {
		return "", err
	}
	admitted.Action = status.Action
	return status.Action, admitted.save()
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
	if u.Remote && reason == "" {
		if err := a.succeeded(ctx, u, n.Action); err != nil {
			return err
		}
	}
	return n.forget()
}

// succeeded ends the doubt about one action, and not about a later attempt.
func (a *Agent) succeeded(ctx context.Context, u Use, action attest.ID) error {
	doubt, err := a.doubt(ctx, u)
	if err != nil {
		return err
	}
	defer doubt.close()
	if doubt.Action != action {
		return nil
	}
	return doubt.forget()
}

// Refuse logs a refusal that the authority did not see, and returns it.
func (a *Agent) Refuse(ctx context.Context, tool string, err error) error {
	if attest.KindOf(err) == attest.Refused {
		// The refusal stands whether or not it can be logged.
		_ = a.Authority.Note(ctx, &api.Note{Event: format.EventRefusal, Tool: tool, Reason: attest.ReasonOf(err)})
	}
	return err
}

// Err tells a model why its call has not run, and what to do about that.
func (a *Answer) Err() error {
	id := a.Action.Short()
	if a.State != api.Waiting {
		return fmt.Errorf("action %s is %s, and nothing has run: %w", id, a.State, a.Obstacle)
	}
	var earlier, link string
	if a.Earlier != "" {
		earlier = fmt.Sprintf("Things have changed since action %s, and what was decided on that does not count for this one. ", a.Earlier.Short())
	}
	if a.Link != "" {
		link = "Its page in the inbox is " + a.Link + " . "
	}
	return fmt.Errorf("action %s waits, and nothing has run: %w. %sTell the user; `countersign show %[1]s` shows it and `countersign approve %[1]s` approves it. "+
		"%[4]sThen repeat this call with exactly the same arguments, and it runs once", id, a.Obstacle, earlier, link)
}
