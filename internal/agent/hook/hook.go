// Package hook puts the tools that an agent's host runs itself under the policy.
package hook

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/agent"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/format/match"
	"github.com/countersign/countersign/internal/targets"
)

// An Event is what a host writes to a hook's standard input.
type Event struct {
	Name     string         `json:"hook_event_name"`
	Session  string         `json:"session_id"`
	Use      string         `json:"tool_use_id"` // if the host numbers its calls
	Tool     string         `json:"tool_name"`
	Input    jsontext.Value `json:"tool_input"`
	Response jsontext.Value `json:"tool_response"`

	host *Host
}

// Parse reads an event.
func (h *Host) Parse(data []byte) (*Event, error) {
	e := &Event{host: h}
	// A tool's output may be cut in the middle of a character. Its input is checked strictly later.
	switch err := json.Unmarshal(data, e, jsontext.AllowInvalidUTF8(true)); {
	case strings.TrimSpace(string(data)) == "":
		return nil, attest.BadInput.Errorf("standard input is empty: %s runs this command, and --settings prints how", h.Title)
	case err != nil:
		return nil, attest.BadInput.Errorf("standard input is not a hook's event: %v", err)
	case !slices.Contains(h.events(), e.Name):
		return nil, attest.BadInput.Errorf("the event is %.60q, and this hook answers only %s", e.Name, strings.Join(h.events(), ", "))
	case e.Tool == "" || e.Input.Kind() != '{' && e.Input.Kind() != '"':
		return nil, attest.BadInput.Errorf("the event needs a tool_name, and an object or text as its tool_input")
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
	use := agent.Use{ID: e.Session + " " + e.Use, Tool: e.Tool, Arguments: arguments, Remote: e.host.remote.MatchString(e.Tool)}
	switch {
	case e.Name == e.host.before:
		return a.Admit(ctx, use)
	case e.failed():
		return a.Ran(ctx, use, agent.HostFailed)
	}
	return a.Ran(ctx, use, "")
}

// Explain adds to the hook's failure that the call has already been made, if it
// has. Some hosts show that failure in place of the result, and a model would try again.
func (e *Event) Explain(err error) error {
	if err == nil || e == nil || e.Name == e.host.before {
		return err
	}
	return fmt.Errorf("%s has already made this call, so do not repeat it, and tell the user: %w", e.host.Title, err)
}

// failed reports whether the host says that the call failed: by an event of its
// own or, if it has none, in the response.
func (e *Event) failed() bool {
	if e.host.failed != "" {
		return e.Name == e.host.failed
	}
	if e.Response.Kind() != '{' {
		return false
	}
	var r struct {
		Error   any  `json:"error"`
		IsError bool `json:"isError"`
	}
	err := json.Unmarshal(e.Response, &r, jsontext.AllowInvalidUTF8(true))
	return err != nil || r.Error != nil || r.IsError
}

// arguments returns what the call is approved by.
func (e *Event) arguments() ([]byte, error) {
	input := e.Input
	if input.Kind() == '"' { // such as a patch
		input = fmt.Appendf(nil, `{"input":%s}`, []byte(input))
	}
	arguments, err := format.CanonicalArguments(input)
	if err != nil {
		return nil, err
	}
	var members map[string]jsontext.Value
	if err := json.Unmarshal(arguments, &members); err != nil {
		return nil, err
	}
	for tools, aside := range e.host.asides {
		if match.Pattern(tools, e.Tool) {
			delete(members, aside)
		}
	}
	return targets.Encode(members)
}
