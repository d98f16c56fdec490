// Package targets puts the drivers together: what each kind of target means in
// a policy, and which of them one process may reach.
package targets

import (
	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/target/git"
)

// Define checks a policy's declaration of a target, and returns the tool as it
// is where the policy says no more.
func Define(kind string, spec format.Object) (format.Tool, error) {
	var tool format.Tool
	switch kind {
	case git.Kind:
		tool = git.Tool()
	case format.AdvanceTool:
		tool = advanceTool()
	case "http", "command", "mcp", "github.pr.merge":
		tool.Class = format.ClassOutward
	default:
		return tool, attest.BadInput.Errorf("there is no kind of target %q", kind)
	}
	tool.Target = format.Target{Kind: kind, Spec: spec}
	return tool, nil
}

// Observable reports whether a probe can read such a target.
func Observable(kind string, spec format.Object) bool {
	var declared struct {
		Read format.Object `json:"read"`
	}
	return kind == git.Kind || kind == "github.pr.merge" || json.Unmarshal(spec, &declared) == nil && declared.Read != nil
}
