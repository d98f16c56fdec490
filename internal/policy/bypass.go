package policy

import (
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/internal/format"
)

// hostPath is the bypass of a consequential tool that no gateway mediates: the
// agent's host holds its credential, and a hook that fails lets the call go on.
const hostPath = "host"

// ext is what a binding keeps for the next [Plan], and verifiers ignore.
type ext struct {
	Bypasses map[string][]string `json:"bypasses,omitempty"` // known paths, by tool
}

func bypassesOf(b *format.Binding) map[string][]string {
	var e ext
	_ = json.Unmarshal(b.Ext, &e) // no ext, or another's, lists none
	return e.Bypasses
}

// checkBypasses is C-9. It writes the known paths into the bindings, so that
// [Plan] can refuse a list that grows.
func (c *compiler) checkBypasses() {
	paths, known := map[string][]string{}, map[string][]string{}
	for id, t := range c.registry {
		if c.canWrite(t) {
			paths[id] = t.Bypasses
		}
	}
	for _, u := range c.units {
		for id, tool := range u.Tools {
			if u.declared != nil && c.registry[id].Target == nil && format.Consequential(tool.Class) && u.Sandbox == "" {
				paths[id] = union(paths[id], []string{hostPath})
			}
		}
	}
	for _, b := range c.Bypasses {
		known[b.Tool] = union(known[b.Tool], []string{b.Path})
		if !slices.Contains(paths[b.Tool], b.Path) {
			c.fail(b.at(), "C-9", "%.60q is not a path to a tool %.60q with side effects", b.Path, b.Tool).fix("Remove it, so that the list shrinks.")
		}
	}
	for id := range paths {
		for _, path := range minus(paths[id], known[id]) {
			c.fail(c.registry[id].at("bypasses", path), "C-9", "the tool %s can be reached around the gateway, by way of %.60q", id, path).
				fix("Close the path (a tool that the host runs needs a target or a sandbox), or list it under known_bypasses.")
		}
	}
	for _, u := range c.units {
		e := ext{Bypasses: map[string][]string{}}
		for _, id := range intersect(sortedKeys(u.Tools), sortedKeys(known)) {
			e.Bypasses[id] = known[id]
		}
		u.Ext, _ = format.NewObject(e) // it holds only text
	}
}
