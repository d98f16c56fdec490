package mux

import (
	"maps"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/targets/git"
	"github.com/countersign/countersign/internal/targets/github"
)

// Schema returns a JSON Schema of the arguments that an actor gives a tool, as
// far as its fields tell.
func Schema(tool format.Tool) map[string]any {
	planned := map[string]format.Field{}
	switch tool.Target.Kind {
	case git.Kind:
		planned = git.Tool().Fields
		maps.DeleteFunc(planned, func(name string, _ format.Field) bool { return name == "repo" || name == "base" || name == "head" })
	case github.Kind:
		defined, _ := github.Define(tool.Target.Spec) // it was checked when it was published
		planned = defined.Fields
		maps.DeleteFunc(planned, func(name string, _ format.Field) bool { return name == "repo" || name == "pull" })
	}
	properties, required := map[string]any{}, []string{}
	for _, name := range slices.Sorted(maps.Keys(tool.Fields)) {
		field := tool.Fields[name]
		path := slices.Collect(jsontext.Pointer(field.From).Tokens())
		if _, ok := planned[name]; ok || len(path) == 0 {
			continue
		}
		properties[path[0]] = map[string]any{}
		if len(path) == 1 {
			properties[path[0]] = map[string]any{"type": "string"}
		}
		if !field.Optional && !slices.Contains(required, path[0]) {
			required = append(required, path[0])
		}
	}
	return map[string]any{"type": "object", "properties": properties, "required": required}
}
