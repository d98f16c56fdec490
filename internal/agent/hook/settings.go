package hook

import (
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/countersign/countersign/internal/text/visible"
)

// margin is how much longer a host waits than the hook does. A host lets a call
// go on if its own time-out comes first.
const margin = 30 * time.Second

type object = map[string]any

// Settings returns the settings with which the host runs argv around the tools
// that matcher names. The command must answer within timeout.
func (h *Host) Settings(argv []string, matcher string, timeout time.Duration) ([]byte, error) {
	hooks := object{}
	for _, event := range h.events() {
		stopped := "Countersign has not recorded this call."
		if event == h.before {
			stopped = "Countersign has not let this call run."
		}
		entry := object{"type": "command", "command": script(argv, stopped), h.wait: int64((timeout + margin) / h.tick)}
		if h.strict {
			entry["onFailure"] = "block"
		}
		if !h.flat {
			entry = object{"hooks": []object{entry}}
		}
		if matcher != "*" || !h.flat { // there a matcher is a regular expression, and none means every tool
			entry["matcher"] = matcher
		}
		hooks[event] = []object{entry}
	}
	settings := object{"hooks": hooks}
	if h.flat {
		settings["version"] = 1
	}
	data, err := json.Marshal(settings, json.Deterministic(true), jsontext.WithIndent("  "))
	return append(data, '\n'), err
}

// script runs argv, and turns every failure into the one that blocks. A host
// lets a call go on if its hook cannot start, is killed, or exits in silence.
// Some run it in the user's own shell, so it has no braces or variables.
func script(argv []string, stopped string) string {
	var words []string
	for _, arg := range argv {
		words = append(words, visible.ShellWord(arg))
	}
	return strings.Join(words, " ") + " || /bin/sh -c 'echo " + stopped + " >&2; exit 2'"
}
