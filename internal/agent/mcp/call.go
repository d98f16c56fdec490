package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/agent"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/targets"
	"github.com/countersign/countersign/internal/targets/upstream"
)

const (
	// againArgument is how a model says that it means to do the same thing twice.
	againArgument = "countersign_again"
	// metaKey holds a [standing] in the _meta of a tool's result.
	metaKey = "countersign/action"
)

// A standing is where a call stands, for programs.
type standing struct {
	Action    attest.ID     `json:"action,omitempty"`
	State     string        `json:"state,omitempty"`
	Reason    attest.Reason `json:"reason,omitempty"`
	Approvers []string      `json:"approvers,omitempty"`
	Link      string        `json:"link,omitempty"`
	Repeated  bool          `json:"repeated,omitempty"`
}

func explain(err error) string { return fmt.Sprintf("%v [%s]", err, attest.ReasonOf(err)) }

// call makes an action of a request that came in one way.
func (r *request) call(ctx context.Context, way way, c agent.Call) (format.Tool, *agent.Answer, error) {
	tool, err := r.Agent.Tool(ctx, c.Tool)
	if err != nil {
		return tool, nil, err
	}
	if r.way(tool) != way {
		return tool, nil, r.Agent.Refuse(ctx, c.Tool, attest.ToolNotBound.Errorf("the policy admits no %.128q here", c.Tool))
	}
	answer, err := r.Agent.Call(ctx, tool, c)
	if err == nil && answer.State == api.Waiting {
		answer, err = r.await(ctx, tool, c, answer)
	}
	return tool, answer, err
}

// callTool reports a wait or a refusal as the tool's error, which a model reads.
func (r *request) callTool(ctx context.Context, p *sdk.CallToolParamsRaw) *result {
	c, err := parseCall(p)
	var tool format.Tool
	var answer *agent.Answer
	if err == nil {
		tool, answer, err = r.call(ctx, asTool, c)
	}
	if err != nil {
		return &result{IsError: true, Content: say("%s", explain(err)), ResultBase: sdk.ResultBase{Meta: sdk.Meta{metaKey: standing{Reason: attest.ReasonOf(err)}}}}
	}
	out := resultOf(tool, answer)
	if answer.Heard {
		// The model may mean to do it again, and must not take the old success for a new one.
		out.IsError, out.StructuredContent = true, nil
	}
	if answer.Repeated && answer.InDoubt() {
		out.Content = append(out.Content, say("this same call was already sent as action %s, may have taken effect, and was not run again. "+
			"Tell the user. Only if they want it sent once more, add the argument %q: %[1]q.", answer.Action.Short(), againArgument)...)
	} else if answer.Repeated {
		out.Content = append(out.Content, say("this same call already ran as action %s, and was not run again. To do it once more on purpose, add the argument %q: %[1]q.",
			answer.Action.Short(), againArgument)...)
	}
	at := standing{Action: answer.Action, State: answer.State, Link: answer.Link, Repeated: answer.Repeated}
	if answer.Obstacle != nil {
		at.Reason, at.Approvers = answer.Obstacle.Reason, answer.Approvers
	}
	out.Meta = sdk.Meta{metaKey: at}
	return out
}

// parseCall checks the arguments as they were written, before any decoder can
// drop a duplicate or round a number.
func parseCall(p *sdk.CallToolParamsRaw) (c agent.Call, err error) {
	c = (agent.Call{Tool: p.Name, Arguments: p.Arguments})
	if len(p.Arguments) == 0 || string(p.Arguments) == "null" {
		c.Arguments = []byte("{}")
	}
	if c.Arguments, err = format.CanonicalArguments(c.Arguments); err != nil {
		return c, err
	}
	var members map[string]json.RawMessage
	if err := json.Unmarshal(c.Arguments, &members); err != nil {
		return c, err
	}
	if again := members[againArgument]; again != nil && json.Unmarshal(again, &c.Again) != nil {
		return c, attest.BadInput.Errorf("the argument %s must be text", againArgument)
	}
	delete(members, againArgument)
	// Gemini CLI lets its model add this to any call, and a retry with it must not be another call.
	delete(members, "wait_for_previous")
	c.Arguments, err = targets.Encode(members)
	return c, err
}

func say(message string, args ...any) []any {
	return []any{&sdk.TextContent{Text: "Countersign: " + fmt.Sprintf(message, args...)}}
}

// resultOf returns the server's own result, with a word of ours only where that
// would leave the wrong impression.
func resultOf(tool format.Tool, a *agent.Answer) *result {
	out, r := new(result), a.Report
	switch {
	case a.State == api.Waiting || a.State == api.Refused:
		return &result{IsError: true, Content: say("%s", explain(a.Err()))}
	case r == nil:
		// An error, since a client would hold a success to the tool's output schema.
		return &result{IsError: true, Content: say("the reply to action %s is not at hand. Its state is %s.", a.Action.Short(), a.State)}
	case tool.Target.Kind == upstream.Kind && decode(r.Reply, out) == nil:
		out.Content = append([]any{}, out.Content...)
		switch {
		case !out.IsError && a.State == format.Unresolved:
			out.Content = append(out.Content, say("the probe has not seen the effect of action %s, so it is unresolved.", a.Action.Short())...)
		case out.IsError && a.State == format.Confirmed:
			out.Content = append(out.Content, say("despite this error, the probe has seen the effect of action %s. Do not try it again.", a.Action.Short())...)
		case out.IsError && a.InDoubt() && tool.Class != format.ClassRead:
			out.Content = append(out.Content, say("despite this error, action %s may have taken effect. Tell the user before you try it again.", a.Action.Short())...)
		}
		return out
	}
	out.Content = say("%s", account(a))
	out.IsError = r.Dispatch != format.Acknowledged && a.State != format.Confirmed
	if len(r.Reply) > 0 {
		out.Content = append(out.Content, &sdk.TextContent{Text: string(r.Reply)})
	}
	return out
}

func account(a *agent.Answer) string {
	text := fmt.Sprintf("action %s is %s, with the dispatch record %s.", a.Action.Short(), a.State, a.Report.Dispatch)
	if a.Report.Dispatch == format.DispatchUnknown && a.State != format.Confirmed {
		text += " It may have taken effect."
	}
	if a.Report.Message != "" {
		text += " " + a.Report.Message
	}
	return text
}

// fetch makes a call whose result has no room for an error.
func (r *request) fetch(ctx context.Context, way way, name string, arguments map[string]string) (*result, error) {
	data, err := targets.Encode(arguments)
	if err != nil {
		return nil, err
	}
	_, a, err := r.call(ctx, way, agent.Call{Tool: name, Arguments: data})
	switch {
	case err != nil:
		return nil, err
	case a.State == api.Waiting || a.State == api.Refused:
		return nil, a.Err()
	case a.Report == nil:
		return nil, attest.ActionSpent.Errorf("the reply to action %s is not at hand", a.Action.Short())
	case a.Report.Dispatch != format.Acknowledged:
		return nil, attest.TargetRefused.Errorf("%s", a.Report.Message)
	}
	out := new(result)
	return out, decode(a.Report.Reply, out)
}

// readResource uses the first tool, by name, under which the policy reaches the URI.
func (r *request) readResource(ctx context.Context, uri string) (out *result, _ error) {
	reach, err := r.Agent.Reach(ctx)
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(reach, func(_ string, t format.Tool) bool { return r.way(t) != asResource })
	for _, name := range slices.Sorted(maps.Keys(reach)) {
		if out, err = r.fetch(ctx, asResource, name, map[string]string{upstream.URIField: uri}); err == nil {
			out.Cacheable = &private
			return out, nil
		} else if attest.ReasonOf(err) != attest.OutsideMatch {
			break
		}
	}
	return nil, cmp.Or(err, attest.ToolNotBound.Errorf("the policy admits no resources here"))
}
