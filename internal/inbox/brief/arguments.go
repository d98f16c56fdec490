package brief

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/internal/targets"
	"github.com/countersign/countersign/internal/text/english"
)

// An Argument is one value, under a name such as edits[0].text.
type Argument struct {
	Name, Value string
	// Block says that Value is text of several lines. Any other is one line:
	// JSON, or a string without its quotes where that cannot mislead.
	Block bool
}

// Lines returns the lines of a block, without their line feeds.
func (a Argument) Lines() []string { return strings.Split(strings.TrimSuffix(a.Value, "\n"), "\n") }

// Extent says how long a block is and how it ends, which its lines do not show.
func (a Argument) Extent() string {
	if strings.HasSuffix(a.Value, "\n") {
		return english.Count(strings.Count(a.Value, "\n"), "line")
	}
	return english.Count(strings.Count(a.Value, "\n")+1, "line") + ", with no line feed at the end"
}

// arguments lays out a JSON object. It leaves nothing out.
func arguments(data []byte, hasDiff bool) (all []Argument, diff *string) {
	var members map[string]jsontext.Value
	if json.Unmarshal(data, &members) != nil {
		return []Argument{{Name: "(all)", Value: string(data)}}, nil
	}
	var patch string
	if hasDiff && json.Unmarshal(members[targets.DiffArgument], &patch) == nil {
		diff = &patch
		delete(members, targets.DiffArgument)
	}
	return flattenMembers(nil, "", members), diff
}

// Every value inside repeats a name, so past this length they stay together as JSON.
const longestPath = 80

var plainName = regexp.MustCompile(`^[\w-]+$`)

func flattenMembers(all []Argument, prefix string, members map[string]jsontext.Value) []Argument {
	for _, name := range slices.Sorted(maps.Keys(members)) {
		shown := name
		if !plainName.MatchString(name) {
			shown = quote(name)
		}
		all = flatten(all, prefix+shown, members[name])
	}
	return all
}

func flatten(all []Argument, name string, value jsontext.Value) []Argument {
	var text string
	var members map[string]jsontext.Value
	var items []jsontext.Value
	switch kind := value.Kind(); {
	case kind == '"' && json.Unmarshal(value, &text) == nil:
		return append(all, textArgument(name, text))
	case len(name) > longestPath:
	case kind == '{' && json.Unmarshal(value, &members) == nil && len(members) > 0:
		return flattenMembers(all, name+".", members)
	case kind == '[' && strings.ContainsAny(string(value), `{\`) && json.Unmarshal(value, &items) == nil:
		for i, item := range items {
			all = flatten(all, fmt.Sprintf("%s[%d]", name, i), item)
		}
		return all
	}
	return append(all, Argument{Name: name, Value: string(value)})
}

// textArgument keeps the quotes of a string that would pass for another value:
// a number, nothing, or itself without its spaces.
func textArgument(name, text string) Argument {
	if strings.Contains(text, "\n") {
		return Argument{name, text, true}
	}
	if text == "" || text != strings.TrimSpace(text) || jsontext.Value(text).IsValid() {
		text = quote(text)
	}
	return Argument{Name: name, Value: text}
}

func quote(text string) string {
	quoted, _ := jsontext.AppendQuote(nil, text) // it came out of JSON, so it is UTF-8
	return string(quoted)
}
