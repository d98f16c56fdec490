package mux

import (
	"maps"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/internal/core/gate"
	"github.com/countersign/countersign/internal/format"
)

// hints describe the arguments that mean the same in every tool, by pointer.
var hints = map[string]string{
	"/" + format.ArtifactField: "The digest of the file: sha256: and 64 hexadecimal digits.",
	"/" + format.FilesField:    "A line for each file, by name in lower case: its name in a folder that the gateway can read, its size in bytes, and sha256: with its digest.",
	"/artifact_file":           "The path of the file, in a folder that the gateway can read.",
}

// Schema returns a JSON Schema of the arguments that an actor gives a tool. It
// adds what the policy needs to the target's own schema, if there is one.
func Schema(tool format.Tool, own map[string]any) map[string]any {
	kind := Kinds().Named(tool.Target.Kind)
	planned := slices.Concat(kind.Planned, gate.DigestFields(tool))
	required := map[string]bool{} // by pointer
	for _, field := range tool.Fields {
		required[field.From] = required[field.From] || !field.Optional
	}
	if kind.Needs != nil {
		for _, pointer := range kind.Needs(tool) {
			required[pointer] = true
		}
	}
	schema := own
	if own == nil {
		schema = map[string]any{"type": "object", "properties": map[string]any{}}
	}
	for _, pointer := range slices.Sorted(maps.Keys(required)) {
		path := slices.Collect(jsontext.Pointer(pointer).Tokens())
		if len(path) == 0 || slices.Contains(planned, path[0]) {
			continue
		}
		argument := name(schema, path, required[pointer])
		if own != nil || len(argument) > 0 {
			continue // a target's own schema may give the type in another place
		}
		if argument["type"] = "string"; hints[pointer] != "" {
			argument["description"] = hints[pointer]
		}
	}
	return schema
}

// name makes a schema name the argument at a path, and returns the schema of
// that. What it says already stays.
func name(schema map[string]any, path []string, required bool) map[string]any {
	fresh := len(schema) == 0
	switch {
	case len(path) == 0:
		return schema
	case isIndex(path[0]) && (fresh || schema["type"] == "array"):
		schema["type"] = "array"
		return name(member(schema, "items"), path[1:], required)
	case fresh || schema["type"] == "object":
		schema["type"] = "object"
		if names, _ := schema["required"].([]any); required && !slices.Contains(names, any(path[0])) {
			schema["required"] = append(names, path[0])
		}
		return name(member(member(schema, "properties"), path[0]), path[1:], required)
	}
	return map[string]any{}
}

func isIndex(token string) bool {
	_, err := strconv.ParseUint(token, 10, 16)
	return err == nil
}

// member returns the object under a key, which it adds if there is none. What
// is there and is no object stays, and takes nothing that is put in the result.
func member(object map[string]any, key string) map[string]any {
	found, ok := object[key].(map[string]any)
	if !ok {
		found = map[string]any{}
	}
	if object[key] == nil {
		object[key] = found
	}
	return found
}
