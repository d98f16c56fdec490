// Package mux puts the drivers together: what each kind of target means in
// a policy, and which of them one process may reach.
package mux

import (
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/gate"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/targets"
	"github.com/countersign/countersign/internal/targets/declared"
	"github.com/countersign/countersign/internal/targets/git"
	"github.com/countersign/countersign/internal/targets/github"
	"github.com/countersign/countersign/internal/targets/upstream"
)

// Define checks a policy's declaration of a target, and returns the tool as it
// is where the policy says no more.
func Define(kind string, spec format.Object) (tool format.Tool, err error) {
	switch kind {
	case git.Kind:
		tool, err = git.Tool(), targets.Decode("the target", spec, &struct{}{})
	case format.AdvanceTool:
		tool, err = advanceTool(), targets.Decode("the target", spec, &struct{}{})
	case github.Kind:
		tool, err = github.Define(spec)
	case declared.KindHTTP:
		tool, err = declared.DefineHTTP(spec)
	case declared.KindCommand:
		tool, err = declared.DefineCommand(spec)
	case upstream.Kind:
		tool, err = upstream.Define(spec)
	default:
		err = attest.BadInput.Errorf("there is no kind of target %q: use git.merge, github.pr.merge, http, command or mcp", kind)
	}
	if err != nil {
		return format.Tool{}, err
	}
	if err := checkNoCredential(kind, spec); err != nil {
		return format.Tool{}, err
	}
	tool.Target = format.Target{Kind: kind, Spec: spec}
	return tool, nil
}

// Observable reports whether a probe can read such a target.
func Observable(kind string, spec format.Object) bool {
	var parts struct {
		Read format.Object `json:"read"`
	}
	return kind == git.Kind || kind == github.Kind || json.Unmarshal(spec, &parts) == nil && parts.Read != nil
}

// Salted reports whether a field is a digest that differs from one action to the next.
func Salted(tool format.Tool, field string) bool {
	return slices.Contains(gate.DigestFields(tool), field)
}
