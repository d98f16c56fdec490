// Package hook puts the tools that Claude Code runs itself under the policy.
package hook

import (
	"context"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/agent"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/targets"
)

// The events that the hook answers.
const (
	before = "PreToolUse"
	after  = "PostToolUse"
	failed = "PostToolUseFailure"
)

// HostFailed is the reason with which a call that the host says failed is recorded.
const HostFailed attest.Reason = "host_failed"

// An Event is what Claude Code writes to a hook's standard input.
type Event struct {
	Name    string         `json:"hook_event_name"`
	Session string         `json:"session_id"`
	Use     string         `json:"tool_use_id"`
	Tool    string         `json:"tool_name"`
	Input   jsontext.Value `json:"tool_input"`
}

// Parse reads an event.
func Parse(data []byte) (*Event, error) {
	e := new(Event)
	// A tool's output may be cut in the middle of a character. Its input is checked strictly later.
	switch err := json.Unmarshal(data, e, jsontext.AllowInvalidUTF8(true)); {
	case strings.TrimSpace(string(data)) == "":
		return nil, attest.BadInput.Errorf("standard input is empty: Claude Code runs this command, and --settings prints how")
	case err != nil:
		return nil, attest.BadInput.Errorf("standard input is not a hook's event: %v", err)
	case e.Name != before && e.Name != after && e.Name != failed:
		return nil, attest.BadInput.Errorf("the event is %.60q, and this hook answers only %s, %s and %s", e.Name, before, after, failed)
	case e.Tool == "" || e.Input.Kind() != '{':
		return nil, attest.BadInput.Errorf("the event needs a tool_name, and an object as its tool_input")
	}
	return e, nil
}

// Handle checks a call that is about to run, or records one that has. The call
// may go on only if it returns nil.
func (e *Event) Handle(ctx context.Context, a *agent.Agent) error {
	arguments, err := e.arguments()
	if err != nil {
		return err
	}
	use := agent.Use{ID: e.Session + " " + e.Use, Tool: e.Tool, Arguments: arguments, Remote: strings.HasPrefix(e.Tool, "mcp__")}
	switch e.Name {
	case after:
		return a.Ran(ctx, use, "")
	case failed:
		return a.Ran(ctx, use, HostFailed)
	}
	return a.Admit(ctx, use)
}

// arguments leaves out the caption of a shell command. It changes nothing that
// runs, a model words it anew each time, and it could mislead an approver.
func (e *Event) arguments() ([]byte, error) {
	arguments, err := format.CanonicalArguments(e.Input)
	if err != nil || e.Tool != "Bash" {
		return arguments, err
	}
	var members map[string]jsontext.Value
	if err := json.Unmarshal(arguments, &members); err != nil {
		return nil, err
	}
	delete(members, "description")
	return targets.Encode(members)
}

// Settings returns what to merge into Claude Code's settings.json, for it to
// run argv around the tools that matcher names.
func Settings(argv []string, matcher string, timeout time.Duration) ([]byte, error) {
	var words []string
	for _, arg := range argv {
		words = append(words, "'"+strings.ReplaceAll(arg, "'", `'\''`)+"'")
	}
	hooks := []any{map[string]any{"matcher": matcher, "hooks": []any{map[string]any{
		"type": "command",
		// Claude Code lets a call go on if its hook cannot start, is killed, or
		// outlasts the time-out, so the first two become 2 and ours comes first.
		"command": strings.Join(words, " ") + " || exit 2",
		"timeout": format.Seconds(timeout) + 30,
	}}}}
	data, err := json.Marshal(map[string]any{"hooks": map[string]any{before: hooks, after: hooks, failed: hooks}}, json.Deterministic(true), jsontext.WithIndent("  "))
	return append(data, '\n'), err
}
