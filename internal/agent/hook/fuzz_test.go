package hook

import (
	"bytes"
	"testing"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
)

// An event is refused as bad input, or yields arguments that are canonical.
func FuzzEvent(f *testing.F) {
	f.Add([]byte(`{"hook_event_name":"PreToolUse","tool_name":"Bash","tool_input":{"command":"ls","description":"x","timeout":1e3}}`))
	f.Add([]byte("{\"hook_event_name\":\"PostToolUse\",\"tool_name\":\"Edit\",\"tool_input\":{\"a\":[\"\\u2028\"]},\"tool_response\":\"\xe2\"}"))
	f.Add([]byte(`{"hook_event_name":"PreToolUse","tool_name":"Edit","tool_input":"*** Begin Patch"}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, host := range Hosts {
			e, err := host.Parse(data)
			if err != nil {
				if attest.ReasonOf(err) != attest.BadInput {
					t.Error(err)
				}
				continue
			}
			arguments, err := e.arguments()
			if err != nil {
				continue
			}
			if again, err := format.CanonicalArguments(arguments); err != nil || !bytes.Equal(again, arguments) {
				t.Errorf("%s became %s: %v", arguments, again, err)
			}
		}
	})
}
