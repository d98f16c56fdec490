package gate

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/format/match"
)

// EffectKey returns the key that an action's claim states, or "" if its tool
// names none. A target may be given it as an idempotency key.
func EffectKey(t format.Tool, a *format.Action) (attest.ID, error) {
	if len(t.EffectKey) == 0 {
		return "", nil
	}
	parts := []string{a.Tool}
	for _, name := range t.EffectKey {
		value, ok := a.Fields[name]
		if !ok {
			return "", attest.EffectKeyMismatch.Errorf("the action lacks the field %s, which is part of its effect key", name)
		}
		parts = append(parts, value)
	}
	return sum(parts...), nil
}

// EffectNames returns the other keys of an action that has an [EffectKey]. Two
// actions that share any are one effect. There is one for each name that the
// tool has had, and one for the write itself, which no renaming changes.
func EffectNames(t format.Tool, a *format.Action, toolNames []string) []attest.ID {
	values := canonicalFields(t, a.Fields, t.EffectKey)
	var inOrder []string
	for _, name := range t.EffectKey {
		inOrder = append(inOrder, values[name])
	}
	var keys []attest.ID
	for _, name := range toolNames {
		keys = append(keys, sum(append([]string{name}, inOrder...)...))
	}
	if write := writeKey(t, values); write != "" {
		keys = append(keys, write)
	}
	return keys
}

// SameWrite reports whether two tools share their effect keys whatever they are called.
func SameWrite(x, y format.Tool) bool {
	shape := func(t format.Tool) attest.ID {
		values := map[string]string{}
		for _, name := range t.EffectKey {
			values[name] = "\x00"
		}
		return writeKey(t, values)
	}
	return shape(x) != "" && shape(x) == shape(y)
}

// canonicalFields returns the fields with these names, each in the one spelling of what
// reaches the target: 10.0 sent as a number is 10, and the file ./a is a.
func canonicalFields(t format.Tool, fields map[string]string, names []string) map[string]string {
	numbers, values := map[string]bool{}, map[string]string{}
	for _, found := range declarationOf(t).placeholders {
		if strings.HasSuffix(found, ":number}") {
			numbers[argument(t, found)] = true
		}
	}
	for _, name := range names {
		value, field := fields[name], t.Fields[name]
		if numbers[field.From] {
			value = match.Shortest(value)
		}
		// A host serves a repository with and without this ending. A folder has one name.
		if t.Merges() && name == "repo" && !path.IsAbs(value) {
			value = strings.TrimSuffix(value, ".git")
		}
		if name == format.FileNameField {
			value = strings.ToLower(value) // many targets take two cases for one name
		}
		if field.Path {
			value = path.Clean(value)
		}
		values[name] = value
	}
	return values
}

// writeKey names an effect by who sends what where. It returns "" for a target
// that the binding does not describe.
func writeKey(t format.Tool, values map[string]string) attest.ID {
	kind, write := t.Target.Kind, declarationOf(t).sent+declared(t, "connector")+declared(t, "tool")
	if t.Merges() {
		kind = "merge" // every kind makes the same push
	} else if write == "" {
		return ""
	}
	write, unsent := fill(t, write, values)
	parts := []string{"", t.Gateway, kind, write} // no tool's name is empty
	for _, pointer := range slices.Sorted(maps.Keys(unsent)) {
		parts = append(parts, pointer, unsent[pointer])
	}
	return sum(parts...)
}

// ObservationKey names where an action's probe looks and what it must see there. No
// observation can tell apart the effects of two actions that share it.
func ObservationKey(t format.Tool, a *format.Action, effectKey attest.ID) attest.ID {
	fields, _ := format.Marshal(a.Fields) // its strings came out of JSON
	parts := []string{"", "", a.Tool, string(fields)}
	if read := declared(t, "read"); read != "" {
		read, _ = fill(t, strings.ReplaceAll(read, "${effect_key}", effectKey.Hex()), a.Fields)
		parts = []string{"", "", t.Probe, t.Target.Kind, read}
	}
	for _, name := range slices.Sorted(maps.Keys(t.Expect)) {
		parts = append(parts, name, t.Expect[name].Literal, a.Fields[t.Expect[name].Field])
	}
	return sum(parts...)
}

// fill puts the values of fields in their placeholders, and blanks the others.
// It also returns, by their place in the arguments, those that have no placeholder.
func fill(t format.Tool, template string, values map[string]string) (filled string, unused map[string]string) {
	unused = map[string]string{}
	for name, value := range values {
		unused[t.Fields[name].From] = value
	}
	names := slices.Sorted(maps.Keys(values))
	filled = placeholder.ReplaceAllStringFunc(template, func(found string) string {
		if strings.HasPrefix(found, "${secret:") && found != "${secret:number}" {
			return found // it may be all that tells two addresses apart
		}
		from := argument(t, found)
		i := slices.IndexFunc(names, func(name string) bool { return t.Fields[name].From == from })
		if from == "" || i < 0 {
			return "${}"
		}
		delete(unused, from)
		quoted, _ := jsontext.AppendQuote(nil, values[names[i]]) // it came out of JSON
		return string(quoted[1 : len(quoted)-1])
	})
	return filled, unused
}

func sum(parts ...string) attest.ID {
	return format.SumStrings(parts)
}
