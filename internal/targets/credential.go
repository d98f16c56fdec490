package targets

import (
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
)

// A policy is in every packet, so a credential in it is given to every reader.
// This file finds one by its name or its shape. It runs when a policy is
// checked, and never on a binding that is already published.

var (
	credentialName = regexp.MustCompile(`(?i)(token|secret|passw(or)?d|passphrase|credentials?|authorization|cookie|jwt|bearer|(^|[-_.])(auth|pwd)|` +
		`(api|app|access|auth|secret|private|subscription|license)[-_.]?key)$`)
	// These are credentials in a query or a header, and often plain data in a body.
	addressName     = regexp.MustCompile(`(?i)^(key|sig|pass|sid)$|(signature|session([-_]?id)?|^x-.*-key)$`)
	harmlessName    = regexp.MustCompile(`(?i)(idempotency|partition|routing|cache|page|next|continuation)[-_.]?(key|token)$`)
	credentialShape = regexp.MustCompile(`\b(gh[pousr]_\w{20}|github_pat_\w{20}|glpat-[\w-]{20}|xox[abeprs]-[\w-]{10}|[sr]k_(live|test)_\w{10}|sk-[\w-]{32}|npm_[[:alnum:]]{30}|` +
		`AKIA[A-Z0-9]{16}|AIza[\w-]{30}|eyJ[\w-]{8,}\.eyJ|(?i:bearer) [\w.~+/-]{16}|bot\d+:[\w-]{30})|PRIVATE KEY-----|` +
		`://[^/\s:@]*:[^/\s@]+@|://[^\s?]*hook[^\s?]*/([[:alnum:]]{24}|[\w-]{48})`)
	placeholder = regexp.MustCompile(`\$\{[^}]*\}`)
)

// checkNoCredential looks at all that a declaration's write and read would send.
func (k Kind) checkNoCredential(spec format.Object) error {
	var steps map[string]any
	_ = json.Unmarshal(spec, &steps) // its driver has read it
	for _, step := range []string{"write", "read"} {
		parts, _ := steps[step].(map[string]any)
		for _, part := range []string{"url", "headers", "json", "form", "body", "argv", "stdin", "arguments"} {
			if !holdsCredential(part, "", parts[part]) {
				continue
			}
			fix := "give it to the program or server in config.yaml"
			if k.TakesSecrets {
				fix = "write ${secret:NAME} in its place, and add `secrets: {NAME: {file: PATH}}` to its host in config.yaml"
			}
			// The text is not repeated, since findings go to logs.
			return attest.BadInput.Errorf("there seems to be a credential in %s.%s, and every packet carries the policy: %s", step, part, fix)
		}
	}
	return nil
}

// holdsCredential looks at a value, which has this name inside a part of a step.
func holdsCredential(part, name string, value any) bool {
	switch value := value.(type) {
	case map[string]any:
		return slices.ContainsFunc(slices.Collect(maps.Keys(value)), func(name string) bool { return holdsCredential(part, name, value[name]) })
	case []any:
		return slices.ContainsFunc(value, func(item any) bool { return holdsCredential(part, name, item) })
	case string:
		return credentialShape.MatchString(placeholder.ReplaceAllString(value, " ")) || named(part, name, value) || inPairs(part, name, value)
	}
	return false
}

// named reports whether fixed text stands under the name of a credential.
func named(part, name, value string) bool {
	suspect := credentialName.MatchString(name) || (part == "url" || part == "headers") && addressName.MatchString(name)
	return suspect && !harmlessName.MatchString(name) && value != "" && !placeholder.MatchString(value)
}

// inPairs looks at each NAME=VALUE of a query, an option or a cookie. Any
// cookie may be a session's, whatever it is called.
func inPairs(part, name, text string) bool {
	for pair := range strings.FieldsFuncSeq(text, func(r rune) bool { return strings.ContainsRune("?&; ", r) }) {
		key, value, _ := strings.Cut(pair, "=")
		if plain, err := url.QueryUnescape(key); err == nil {
			key = plain
		}
		if strings.EqualFold(name, "cookie") {
			key = name
		}
		if named(part, key, value) {
			return true
		}
	}
	return false
}
