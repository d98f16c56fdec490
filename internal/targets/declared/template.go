// Package declared drives the targets that a policy spells out: an HTTP
// request, or a program and its argv.
//
// A declaration has a write, and may have a read for the probe. Each is parsed
// before any value goes into it, so a value is never more than text in its place.
package declared

import (
	"regexp"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/format/match"
)

// The placeholders that are neither a field nor an argument.
const (
	effectKey     = "effect_key"
	artifactFile  = "artifact_file" // also the argument that says where the actor has it
	artifactBytes = "${artifact_bytes}"
)

var (
	placeholder = regexp.MustCompile(`\$\$\{|\$\{[^}]*\}?`)
	reference   = regexp.MustCompile(`^\$\{((?:secret:)?[\w.-]+|/[^}]*)\}$`)
	number      = regexp.MustCompile(`^(\$\{[^}]+):number\}$`)
)

// Values give the text for a placeholder's name.
type values func(name string) (string, error)

// expand fills a template. What comes from values is not looked at again.
func (v values) expand(template string) (string, error) {
	var failed error
	text := placeholder.ReplaceAllStringFunc(template, func(found string) string {
		if found == "$${" {
			return "${"
		}
		m := reference.FindStringSubmatch(found)
		if m == nil || found == artifactBytes {
			failed = attest.BadInput.Errorf("%.60q cannot stand there: write ${field}, ${/argument} or ${effect_key}, or $${ for the text ${", found)
			return ""
		}
		value, err := v(m[1])
		if err != nil {
			failed = err
		}
		return value
	})
	return text, failed
}

// escaped passes each value through escape, which says what is wrong with one
// that cannot be made safe.
func (v values) escaped(escape func(string) (text, fault string)) values {
	return func(name string) (string, error) {
		value, err := v(name)
		if err != nil {
			return "", err
		}
		text, fault := escape(value)
		if fault != "" {
			return "", attest.BadInput.Errorf("the value of %s %s", strings.TrimPrefix(name, "/"), fault)
		}
		return text, nil
	}
}

// expandJSON fills the strings of a decoded document. Names stay as they are.
func (v values) expandJSON(doc any) (_ any, err error) {
	switch doc := doc.(type) {
	case string:
		if m := number.FindStringSubmatch(doc); m != nil {
			text, err := v.escaped(asNumber).expand(m[1] + "}")
			return format.Object(text), err
		}
		return v.expand(doc)
	case []any:
		filled := make([]any, len(doc))
		for i := 0; i < len(doc) && err == nil; i++ {
			filled[i], err = v.expandJSON(doc[i])
		}
		return filled, err
	case map[string]any:
		filled := make(map[string]any, len(doc))
		for name, member := range doc {
			if filled[name], err = v.expandJSON(member); err != nil {
				return nil, err
			}
		}
		return filled, nil
	}
	return doc, nil
}

func asNumber(value string) (text, fault string) {
	if _, ok := match.CompareDecimals(value, value); !ok {
		return "", "must be a decimal number, such as 12.50"
	}
	return value, ""
}

// actual returns the values of one action. A probe has no arguments.
func actual(fields map[string]string, key string, arguments []byte) (values, error) {
	var doc any
	if arguments != nil {
		if err := json.Unmarshal(arguments, &doc); err != nil {
			return nil, err
		}
	}
	return func(name string) (value string, err error) {
		value, found := fields[name]
		switch {
		case name == effectKey && key == "":
			return "", attest.BadInput.Errorf("the target uses ${effect_key}, but the policy gives the tool no effect key")
		case name == effectKey:
			return key, nil
		case name[0] == '/':
			value, found, err = format.Pick(doc, name)
		}
		if err != nil {
			return "", attest.BadInput.Errorf("the argument %s %v", name[1:], err)
		}
		if !found {
			return "", attest.BadInput.Errorf("the argument %s is missing", strings.TrimPrefix(name, "/"))
		}
		return value, nil
	}, nil
}

// with returns v, but for one name.
func (v values) with(name, value string) values {
	return func(asked string) (string, error) {
		if asked == name {
			return value, nil
		}
		return v(asked)
	}
}
