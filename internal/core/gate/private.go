package gate

import (
	"maps"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
)

// An argument that is not a field is private: no evidence shows it. This file
// says when two calls are the same call, with those arguments or without.

// Incidental reports whether an argument or a field may differ between two
// proposals of the same thing, as all that a merge takes from its base does,
// and a salt with its digests.
func Incidental(t format.Tool, name string) bool {
	if digests := DigestFields(t); len(digests) > 0 {
		return name == SaltArgument || slices.Contains(digests, name)
	}
	return t.Merges() && slices.Contains([]string{"base_commit", "tree", "merge_commit", "change", "nonce", "diff"}, name)
}

// Subject names what an action asks for, as far as its fields show that. It
// leaves out the tool's name, and does not depend on the names of the fields.
func Subject(t format.Tool, a *format.Action) attest.ID {
	if t.Merges() {
		return sum(a.Fields["head_commit"])
	}
	values := map[string]string{}
	for name, value := range canonicalFields(t, a.Fields, slices.Collect(maps.Keys(a.Fields))) {
		if !Incidental(t, name) {
			values[t.Fields[name].From] = value
		}
	}
	var parts []string
	if a.Tool == format.AdvanceTool {
		parts = []string{a.Work}
	}
	for _, pointer := range slices.Sorted(maps.Keys(values)) {
		parts = append(parts, pointer, values[pointer])
	}
	return sum(parts...)
}

// PrivateArguments returns the private arguments that a tool sends, as pointers.
// The tool is open if its target takes whatever it is given.
func PrivateArguments(t format.Tool) (pointers []string, open bool) {
	write := declared(t, "write")
	if write == "" {
		return nil, !t.Merges() && t.Target.Kind != format.AdvanceTool
	}
	for _, found := range declarationOf(t).placeholders {
		pointer := argument(t, found)
		public := slices.ContainsFunc(slices.Collect(maps.Values(t.Fields)), func(f format.Field) bool { return f.From == pointer })
		if pointer != "" && !public {
			pointers = append(pointers, pointer)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(pointers))), false
}

// HasPrivate reports whether two calls with one [Subject] could still differ.
func HasPrivate(t format.Tool) bool {
	pointers, open := PrivateArguments(t)
	return open || len(pointers) > 0
}

// Private returns what is left of canonical arguments without the fields and
// what is incidental, in canonical form.
func Private(t format.Tool, arguments []byte) []byte {
	var doc map[string]any
	if json.Unmarshal(arguments, &doc) != nil {
		return arguments
	}
	maps.DeleteFunc(doc, func(name string, _ any) bool { return Incidental(t, name) })
	for _, f := range t.Fields {
		remove(doc, slices.Collect(jsontext.Pointer(f.From).Tokens()))
	}
	rest, _ := json.Marshal(doc) // it came out of JSON
	_ = (*jsontext.Value)(&rest).Canonicalize()
	return rest
}

// remove deletes a member of nested objects. One inside an array stays, so
// that the places of the others do not shift.
func remove(doc map[string]any, path []string) {
	if len(path) == 1 {
		delete(doc, path[0])
	} else if len(path) > 1 {
		inner, _ := doc[path[0]].(map[string]any)
		remove(inner, path[1:])
	}
}

// CommitPrivate returns a commitment to the private part of arguments.
func CommitPrivate(t format.Tool, arguments format.Opening) attest.ID {
	return format.Opening{Data: Private(t, arguments.Data), Salt: arguments.Salt}.Commitment()
}

// CheckPrivate checks arguments against each standing decision that was made
// from an example, given the salts of those examples.
func CheckPrivate(t format.Tool, decisions []*signed.Decision, arguments []byte, salts [][]byte) error {
	for _, d := range decisions {
		s := d.Body.Standing
		if s.Private == "" {
			continue
		}
		private := Private(t, arguments)
		if !slices.ContainsFunc(salts, func(salt []byte) bool { return format.Opening{Data: private, Salt: salt}.Opens(s.Private) }) {
			return attest.DecisionMismatch.Errorf("the standing decision of %s is for the arguments of action %s, and these are others", d.By.Principal, s.Example.Short())
		}
	}
	return nil
}
