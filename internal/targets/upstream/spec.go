// Package upstream drives MCP servers: it launches or connects to them, holds
// their credentials, and sends each admitted call once.
package upstream

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/gate"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/format/match"
	"github.com/countersign/countersign/internal/targets"
	"github.com/countersign/countersign/internal/targets/declared"
)

// Kind names an MCP server in a policy.
const Kind = "mcp"

// URIField is the argument, and the field, that names a resource.
const URIField = "uri"

// A Spec is a policy's declaration of one thing that a server offers: a tool,
// a prompt, or the reading of its resources.
type Spec struct {
	Connector string `json:"connector"`
	Tool      string `json:"tool"`
	Prompt    string `json:"prompt"`
	Resources bool   `json:"resources"`

	// Pin is the digest of the tool or prompt as it was onboarded.
	Pin attest.ID `json:"pin"`
	// Digests are text arguments whose salted SHA-256 is a field, so that a probe can
	// confirm a text that no packet should show.
	Digests []string `json:"digests"`
	// Rejected are texts, one of which is in an error that means that nothing was done.
	Rejected []string `json:"rejected"`
	// ErrorsReject says that the tool has no effect when it reports an error.
	ErrorsReject bool  `json:"errors_reject"`
	Read         *read `json:"read"`
}

// A read is the probe's call of a tool that only reads.
type read struct {
	Connector string    `json:"connector"` // by default, the write's
	Tool      string    `json:"tool"`
	Pin       attest.ID `json:"pin"`
	// Absent are texts, one of which is in an error that means that nothing is there.
	Absent []string `json:"absent"`
	declared.Call
}

// SpecOf returns a tool's declaration, or nil if no MCP server is its target.
func SpecOf(t format.Tool) *Spec {
	if t.Target.Kind != Kind {
		return nil
	}
	s, _ := parse(t.Target.Spec)
	return s
}

func parse(data []byte) (*Spec, error) {
	s := new(Spec)
	if err := targets.Decode("the target", data, s); err != nil {
		return nil, err
	}
	named := s.Tool != "" || s.Prompt != ""
	switch {
	case s.Connector == "":
		return nil, attest.BadInput.Errorf("it names no connector")
	case named == s.Resources || s.Tool != "" && s.Prompt != "":
		return nil, attest.BadInput.Errorf("it needs exactly one of tool, prompt and `resources: true`")
	case named != (s.Pin != "") || s.Read != nil && (s.Read.Tool == "" || s.Read.Pin == ""):
		return nil, attest.BadInput.Errorf("a tool, a prompt and a read each need a name and the pin that `countersign mcp draft` prints, and resources take none")
	case s.Tool == "" && (s.Read != nil || s.Digests != nil || s.Rejected != nil):
		return nil, attest.BadInput.Errorf("only a tool takes read, digests and rejected")
	case slices.ContainsFunc(s.Rejected, blank):
		return nil, attest.BadInput.Errorf("an empty text under rejected would take every error for a refusal: give words of the server's message")
	case s.Read != nil && s.Read.Tool == s.Tool && (s.Read.Connector == "" || s.Read.Connector == s.Connector):
		return nil, attest.BadInput.Errorf("its read would call %s again: name a tool that only reads", s.Tool)
	case s.Read != nil && slices.ContainsFunc(s.Read.Absent, blank):
		return nil, attest.BadInput.Errorf("an empty text under absent would take every error for absence: give words of the server's message")
	}
	return s, nil
}

func blank(text string) bool { return strings.TrimSpace(text) == "" }

// mentions reports whether a server's message holds one of a policy's texts.
func mentions(message string, texts []string) bool {
	return slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(message, text) })
}

// Define checks a declaration, and returns what follows from it.
func Define(spec []byte) (format.Tool, error) {
	s, err := parse(spec)
	if err != nil {
		return format.Tool{}, err
	}
	var names []string
	if s.Read != nil {
		if names, err = s.Read.Define(); err != nil {
			return format.Tool{}, attest.BadInput.Errorf("its read: %v", err)
		}
	}
	if s.Resources {
		names = append(names, URIField)
	}
	for _, name := range s.Digests {
		names = append(names, gate.DigestField(name))
	}
	tool := format.Tool{Class: format.ClassOutward, Fields: map[string]format.Field{}, Expect: map[string]format.Expectation{}}
	for _, name := range names {
		tool.Fields[name] = format.Field{From: string(jsontext.Pointer("").AppendToken(name))}
		if s.Read != nil && s.Read.Fields[name] != "" {
			tool.Expect[name] = format.Expectation{Field: name}
		}
	}
	return tool, nil
}

// checkShape refuses what a prompt or a resource could not be asked for exactly.
func (s *Spec) checkShape(arguments []byte) error {
	if s.Tool != "" {
		return nil
	}
	texts, err := textArguments(arguments)
	if err != nil || s.Prompt != "" {
		return err
	}
	// A match holds of a URI's text, so the text must not lead elsewhere.
	plain, err := url.PathUnescape(texts[URIField])
	if err != nil || len(texts) != 1 || plain == "" || strings.ContainsFunc(plain, func(r rune) bool { return r < ' ' }) || match.Climbs(plain) {
		return attest.BadInput.Errorf("a resource takes one argument, %s, with no .. segment or control character", URIField)
	}
	return nil
}

func textArguments(arguments []byte) (texts map[string]string, _ error) {
	if err := json.Unmarshal(arguments, &texts); err != nil {
		return nil, fmt.Errorf("the arguments of a prompt or a resource must be text: %w", err)
	}
	return texts, nil
}
