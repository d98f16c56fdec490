package policy

import (
	"flag"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"
	"go.yaml.in/yaml/v3"

	"github.com/countersign/countersign/internal/testkit/testenv"
)

var update = flag.Bool("update", false, "rewrite the schema and the golden files")

func golden(t *testing.T, path, got string) {
	t.Helper()
	if *update {
		if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got != string(testenv.ReadFile(t, path)) {
		t.Errorf("%s is stale: run this test with -update, and read the change", path)
	}
}

const schemaFile = "../../docs/policy.schema.json"

type object = map[string]any

// schemas derives a JSON Schema from the tags that drive the decoder.
type schemas object

func (defs schemas) of(t reflect.Type, k key) object {
	switch t.Kind() {
	case reflect.Pointer:
		if t.Elem() == reflect.TypeFor[node]() {
			return object{}
		}
		return defs.of(t.Elem(), k)
	case reflect.Struct:
		defs[t.Name()] = defs.object(t)
		return object{"$ref": "#/definitions/" + t.Name()}
	case reflect.Map:
		return object{"type": "object", "additionalProperties": defs.of(t.Elem(), key{})}
	case reflect.Slice:
		list := object{"type": "array", "items": defs.of(t.Elem(), k)}
		if k.is("nonempty") {
			list["minItems"] = 1
		}
		if t.Elem().Kind() == reflect.String {
			return object{"anyOf": []any{list, list["items"]}}
		}
		return list
	case reflect.Bool:
		return object{"type": "boolean"}
	case reflect.Int64:
		return object{"type": "integer", "minimum": 1}
	}
	if slices.Contains(k.enum(), GPP) {
		return object{"enum": []any{GPP, jsontext.Value(GPP)}}
	} else if k.enum() != nil {
		return object{"enum": k.enum()}
	}
	defs["text"] = object{"type": []string{"string", "number", "boolean"}, "minLength": 1}
	return object{"$ref": "#/definitions/text"}
}

func (defs schemas) object(t reflect.Type) object {
	properties := object{}
	s := object{"type": "object", "properties": properties, "additionalProperties": false}
	forms, required := []any{s}, []string{}
	for _, k := range keysOf(t) {
		if k.is("rest") {
			s["additionalProperties"] = defs.of(k.Type.Elem(), key{})
			continue
		}
		value := defs.of(k.Type, k)
		if k.is("scalar") || k.is("list") {
			forms = append(forms, defs.of(k.Type, k))
		}
		if k.is("null") {
			value = object{"anyOf": []any{value, object{"type": "null"}}}
		}
		if doc := k.Tag.Get("doc"); doc != "" {
			value["description"] = doc
		}
		if properties[k.name] = value; k.is("required") {
			required = append(required, k.name)
			s["required"] = required
		}
	}
	if len(forms) > 1 {
		return object{"anyOf": forms}
	}
	return s
}

func TestSchemaIsCurrent(t *testing.T) {
	defs := schemas{}
	s := defs.object(reflect.TypeFor[document]())
	s["$schema"], s["title"] = "http://json-schema.org/draft-07/schema#", "Countersign policy, version 1"
	s["definitions"], s["patternProperties"] = defs, object{"^x-": object{}}
	data, err := json.Marshal(s, json.Deterministic(true), jsontext.WithIndent("  "))
	if err != nil {
		t.Fatal(err)
	}
	golden(t, schemaFile, string(data)+"\n")
}

// validate reads YAML as an editor does, with none of the loader's code.
func validate(t *testing.T, text string) error {
	t.Helper()
	var schema jsonschema.Schema
	if err := schema.UnmarshalJSON(testenv.ReadFile(t, schemaFile)); err != nil {
		t.Fatal(err)
	}
	resolved, err := schema.Resolve(nil)
	if err != nil {
		t.Fatal(err)
	}
	var value any
	if err := yaml.Unmarshal([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return resolved.Validate(value)
}

func TestSchemaAgreesWithTheLoader(t *testing.T) {
	texts := []string{string(Starter([]string{"/r"}, 1)), string(Starter(nil, 1))}
	examples, _ := filepath.Glob("../../examples/policy/*/*.yaml")
	more, _ := filepath.Glob("../../examples/policy/*.yaml")
	for _, path := range append(examples, more...) {
		texts = append(texts, string(testenv.ReadFile(t, path)))
	}
	for _, b := range breakages {
		if b.codes != codeSyntax && b.name != "key twice" {
			texts = append(texts, edit(t, whole(t), b.edit...))
		}
	}
	for _, text := range texts {
		faults := readFile("p", []byte(text)).findings
		if err := validate(t, text); (err == nil) != (len(faults) == 0) {
			t.Errorf("the schema says %v, and the loader %v", err, faults)
		}
	}
}

func TestSchemaAcceptsThePublicFiles(t *testing.T) {
	for _, name := range []string{profilesFile, registryFile, onboardingFile, "host-enforcement.json"} {
		if err := validate(t, string(testenv.ReadFile(t, testenv.Vectors(t, "policy", name)))); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestManual(t *testing.T) {
	manual := string(testenv.ReadFile(t, "../../docs/policy.md"))
	for code := range descriptions {
		if !strings.Contains(manual, "| `"+code+"` |") {
			t.Errorf("the manual lacks the code %s", code)
		}
	}
	defs := schemas{}
	defs.of(reflect.TypeFor[document](), key{})
	for name, def := range defs {
		s := def.(object)
		if forms, ok := s["anyOf"].([]any); ok {
			s = forms[0].(object)
		}
		properties, _ := s["properties"].(object)
		for k := range properties {
			if !strings.Contains(manual, "`"+k+"`") && !strings.Contains(manual, "."+k+"`") && !strings.Contains(manual, k+":") {
				t.Errorf("the manual lacks the key %s of %s", k, name)
			}
		}
	}
	for _, block := range strings.Split(manual, "```yaml\n")[1:] {
		text, _, _ := strings.Cut(block, "```")
		if err := parse(text).Check(nil).Err(); err != nil {
			t.Errorf("%s\n%v", text, err)
		}
	}
}
