package mux

import (
	"maps"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/internal/format"
)

// Schema returns a JSON Schema of the arguments that an actor gives a tool, as
// far as its fields tell.
func Schema(tool format.Tool) map[string]any {
	planned := Kinds().Named(tool.Target.Kind).Planned
	properties, required := map[string]any{}, []string{}
	for _, name := range slices.Sorted(maps.Keys(tool.Fields)) {
		field := tool.Fields[name]
		path := slices.Collect(jsontext.Pointer(field.From).Tokens())
		if slices.Contains(planned, name) || len(path) == 0 {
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
