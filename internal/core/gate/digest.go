package gate

import (
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
)

// A tool may show a private argument's digest as a field. A salt, which is one
// more private argument, keeps a short text from being guessed by its digest.

// SaltArgument is the name of that salt. No target is sent it.
const SaltArgument = "countersign_salt"

// DigestField returns the name of the field that holds an argument's digest.
func DigestField(argument string) string { return argument + "_sha256" }

// DigestFields returns the fields of a tool that are digests of private arguments.
func DigestFields(t format.Tool) []string {
	var names []string
	if t.Target.Kind == "mcp" {
		_ = json.Unmarshal([]byte(declared(t, "digests")), &names) // there may be none
	}
	for i, name := range names {
		names[i] = DigestField(name)
	}
	return names
}

// KeyedOnDigest reports whether a tool's effect key needs its digests unsalted.
// Only a binding from before salts can have such a key.
func KeyedOnDigest(t format.Tool) bool {
	return slices.ContainsFunc(DigestFields(t), func(name string) bool { return slices.Contains(t.EffectKey, name) })
}

// checkSalt keeps an actor from making a new effect key out of a new salt.
func checkSalt(t format.Tool, arguments []byte) error {
	if !KeyedOnDigest(t) {
		return nil
	}
	var given map[string]jsontext.Value
	if json.Unmarshal(arguments, &given) != nil || given[SaltArgument] != nil {
		return attest.ArgumentsMismatch.Errorf("a digest is part of the tool's effect key, so it takes no %s", SaltArgument)
	}
	return nil
}
