package countersign

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strings"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/agent"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/format"
)

// Call proposes a call, or finds the action that it already is, and has its
// gateway run that if it is admitted. A call that waits returns its result with
// an [ErrWaiting], and runs when it is made again once it is approved.
//
// With no id, the same call gets the same result for ten minutes, and for as
// long as nobody knows whether it took effect. Like `countersign mcp`, Call
// refuses a home in which it could sign as the root or as an approver.
func (c *Client) Call(ctx context.Context, call Call) (*Result, error) {
	return c.persist(ctx, call, func(a *agent.Agent, remembered agent.Call) (*Result, error) {
		tool, err := a.Tool(ctx, call.Tool)
		if err != nil {
			return nil, err
		}
		if tool.Class != "" && tool.Gateway == "" {
			return nil, errNoGateway(call.Tool)
		}
		answer, err := a.Call(ctx, tool, remembered)
		if err != nil {
			return nil, err
		}
		r := resultOf(answer, ByGateway)
		if !answer.Spent() {
			return r, answer.Err()
		}
		report := answer.Report
		if report == nil || report.Manifest != "" && report.Outcome != answer.State { // it ended, or was settled, out of this home's sight
			review, err := a.Review(ctx, answer.Action)
			if err == nil {
				report, err = recorded(review, nil)
			}
			if err != nil {
				return r, err
			}
		}
		return r.with(report)
	})
}

// Guard is [Client.Call] for a tool that has no gateway: once the action is
// spent, it calls do with its id. That it ran is then only the actor's word, and
// leaves records in the log and no packet.
//
// An error from do is recorded as a failure, and returned as an
// [ErrUnconfirmed]. If do cannot tell whether it took effect, its own error should
// wrap that. The same call is then refused until people release it, as it is if
// the process dies. Otherwise a call with no id is a new action the next time.
func (c *Client) Guard(ctx context.Context, call Call, do func(action string) (reply []byte, err error)) (*Result, error) {
	return c.persist(ctx, call, func(a *agent.Agent, remembered agent.Call) (*Result, error) {
		var cause error
		answer, err := a.Guard(ctx, remembered, func(action attest.ID) *agent.Ending {
			var reply []byte
			reply, cause = do(string(action))
			return endingOf(reply, cause)
		})
		if answer == nil {
			return nil, err
		}
		if err != nil {
			c.options.Log(fmt.Sprintf("warning: action %s has run, but its result was not recorded: %v", answer.Action.Short(), err))
		}
		r, e := resultOf(answer, ByHost), answer.Ending
		switch {
		case !answer.Spent():
			return r, answer.Err()
		case e == nil:
			r.Outcome = format.Unresolved
			return r, attest.OutcomeUnresolved.Errorf("action %s may have taken effect, so the same call is refused until `countersign release %[1]s`: %v", answer.Action.Short(), cause)
		case e.Reason != "":
			r.Outcome, r.Reply, r.Reason, r.Message = format.Failed, e.Reply, e.Reason, e.Message
			return r, failure{&attest.Error{Reason: attest.OutcomeFailed, Message: e.Message}, cause}
		}
		r.Outcome, r.Reply = "succeeded", e.Reply
		return r, nil
	})
}

// A failure is that of a guarded function, with its own error if it has just run.
type failure struct {
	kind  *attest.Error
	cause error
}

func (f failure) Error() string { return f.kind.Message }

// Is finds the function's own error, but none of its kinds: a call that has run
// must not pass for one that waits.
func (f failure) Is(target error) bool {
	return !slices.Contains(slices.Collect(maps.Values(kinds)), target) && errors.Is(f.cause, target)
}
func (f failure) As(target any) bool { return errors.As(f.kind, target) || errors.As(f.cause, target) }

func endingOf(reply []byte, err error) *agent.Ending {
	switch {
	case err == nil:
		return &agent.Ending{Reply: reply}
	case errors.Is(err, ErrUnconfirmed):
		return nil
	}
	e := &agent.Ending{Reply: reply, Reason: agent.HostFailed, Message: strings.ToValidUTF8(err.Error(), "\uFFFD")}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		e.Reason = agent.Exited(exit.ProcessState)
	}
	return e
}

// persist makes a call until it has run or is refused, or its time to wait is up.
func (c *Client) persist(ctx context.Context, call Call, try func(*agent.Agent, agent.Call) (*Result, error)) (r *Result, err error) {
	defer classify(&err)
	for patience := c.patience(call.Wait); ; {
		a, remembered, err := c.prepare(ctx, call)
		if err == nil && call.Artifacts != nil { // they are read once, however long it waits
			call.Arguments, call.Artifacts, call.RestOf = json.RawMessage(remembered.Arguments), nil, ""
		}
		if r = nil; err == nil {
			r, err = try(a, remembered)
		}
		if r != nil && err != nil && r.Outcome != format.Failed {
			r.Reason, r.Message = attest.ReasonOf(err), err.Error()
		}
		if !passing(err) || !patience.Again(ctx, waitsFor(r, err)) {
			return r, err
		}
	}
}

// waitsFor leaves out the advice to call again, which a caller that waits does not need.
func waitsFor(r *Result, err error) error {
	if obstacle, ok := errors.AsType[*attest.Error](err); ok && r != nil {
		return fmt.Errorf("action %s: %w", attest.ID(r.ID).Short(), obstacle)
	}
	return err
}

// prepare returns the home's actor as an agent, and a call as that remembers it.
func (c *Client) prepare(ctx context.Context, call Call) (*agent.Agent, agent.Call, error) {
	remembered := agent.Call{Tool: call.Tool, ID: call.ID}
	s, err := c.session(ctx, format.RoleActor)
	if err != nil {
		return nil, remembered, err
	}
	if remembered.Arguments, err = call.arguments(ctx, s); err != nil {
		return nil, remembered, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.agent == nil {
		if c.agent, err = s.Agent(ctx, c.options.Work); err != nil {
			return nil, remembered, err
		}
		c.agent.Sweep()
	}
	return c.agent, remembered, nil
}

func resultOf(answer *agent.Answer, by string) *Result {
	if answer.Spent() || answer.State == api.Waiting && answer.Condition == api.Ready {
		answer.Condition = answer.State // the status is from before the gateway's answer
	}
	return &Result{Action: *actionOf(answer.Status), By: by, Repeated: answer.Repeated}
}
