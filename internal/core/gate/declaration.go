package gate

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/internal/format"
)

// A declaration is what the rules read of a tool's target.
type declaration struct {
	members      map[string]jsontext.Value
	placeholders []string // of the write
	// sent is the write as JSON in one spelling, without the part that only says how to read the answer.
	sent string
}

var declarations = format.Memo(func(spec []byte) (*declaration, error) {
	d := new(declaration)
	_ = json.Unmarshal(spec, &d.members) // it is an object, or absent
	d.placeholders = placeholder.FindAllString(string(d.members["write"]), -1)
	var write map[string]any
	if json.Unmarshal(d.members["write"], &write) == nil && write != nil {
		delete(write, "rejected")
		method, _ := write["method"].(string)
		write["method"] = cmp.Or(strings.ToUpper(method), "POST")
		data, _ := format.NewObject(write) // it came out of JSON
		d.sent = string(data)
	}
	return d, nil
})

func declarationOf(t format.Tool) *declaration {
	d, _ := declarations(t.Target.Spec)
	return d
}

// declared returns a member of a tool's declaration as JSON, or "".
func declared(t format.Tool, member string) string { return string(declarationOf(t).members[member]) }

var placeholder = regexp.MustCompile(`\$\$\{|\$\{[^}]*\}`)

// argument returns the place in the arguments that a placeholder is filled
// from, or "". Several names can stand for one place.
func argument(t format.Tool, found string) string {
	name := strings.TrimSuffix(strings.TrimSuffix(found[2:], "}"), ":number")
	if strings.HasPrefix(name, "/") {
		return name
	}
	return t.Fields[name].From
}
