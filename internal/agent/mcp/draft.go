package mcp

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/template"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/targets/upstream"
	"github.com/countersign/countersign/internal/text/visible"
)

// A Choice is what a person says of a server's tools. What the server says of
// them decides nothing.
type Choice struct {
	Connector string
	Prefix    string // of the policy's ids
	Profile   string // the only one that reaches the tools; by default, the default
	// Read and Write name the tools to admit. With neither, every tool is taken to write.
	Read, Write []string
	// Paths confines each of these arguments to a pattern. A tool that does not
	// require them all is denied.
	Paths map[string]string
}

type draft struct {
	Choice
	Reads, Writes, Denied, Prompts []drafted
	Resources                      bool
	Profiles                       []draftedProfile
	Advice                         []string
}

type draftedProfile struct {
	ID    string
	Tools []drafted
}

type drafted struct {
	ID, Name string
	Pin      attest.ID
	Says     []string // all that a model will read, for the reviewer
}

// Draft returns a policy for a server: registry entries, an onboarding record
// that has yet to be approved, and bindings under which a person decides.
// The advice says what publishing it beside the published bindings takes.
func Draft(catalog *upstream.Catalog, c Choice, published []*format.Binding) (text []byte, advice []string, _ error) {
	chosen := slices.Concat(c.Read, c.Write)
	for i, name := range chosen {
		if !slices.Contains(catalog.ToolNames(), name) || slices.Contains(chosen[:i], name) {
			return nil, nil, attest.BadInput.Errorf("%q is named twice, or is not among the server's tools: %s", name, strings.Join(catalog.ToolNames(), ", "))
		}
	}
	if !format.IsName(c.Prefix+c.Connector) || c.Profile != "" && !format.IsName(c.Profile) {
		return nil, nil, attest.BadInput.Errorf("a connector's id, a prefix and a profile are printable ASCII with no space")
	}
	d := draft{Choice: c, Resources: len(catalog.Resources) > 0}
	for _, e := range catalog.Tools {
		t, err := c.entry(e), c.fits(catalog, e)
		switch named := slices.Contains(chosen, e.Name); {
		case err != nil && named:
			return nil, nil, err
		case err != nil || !named && len(chosen) > 0:
			d.Denied = append(d.Denied, t)
		case slices.Contains(c.Read, e.Name):
			d.Reads = append(d.Reads, t)
		default:
			d.Writes = append(d.Writes, t)
		}
	}
	for _, e := range catalog.Prompts {
		d.Prompts = append(d.Prompts, c.entry(e))
	}
	d.place(published)
	var out strings.Builder
	err := draftTemplate.Execute(&out, d)
	return []byte(out.String()), d.Advice, err
}

func (c Choice) entry(e upstream.Entry) drafted {
	definition := e.Definition.Clone()
	_ = definition.Indent() // it is valid JSON
	t := drafted{ID: c.Prefix + e.Name, Name: e.Name, Pin: e.Pin()}
	for line := range strings.Lines(string(definition)) {
		t.Says = append(t.Says, visible.Line(strings.ReplaceAll(strings.TrimSuffix(line, "\n"), "\t", "  ")))
	}
	return t
}

// fits checks that a tool can be registered, and confined as the person asks.
func (c Choice) fits(catalog *upstream.Catalog, e upstream.Entry) error {
	names := catalog.ToolNames()
	if !format.IsName(c.Prefix+e.Name) || slices.Contains(names[slices.Index(names, e.Name)+1:], e.Name) {
		return attest.BadInput.Errorf("%q cannot be a tool's id, or the server lists it twice", c.Prefix+e.Name)
	}
	var tool struct {
		InputSchema struct {
			Required []string `json:"required"`
		} `json:"inputSchema"`
	}
	_ = json.Unmarshal(e.Definition, &tool) // a schema of another shape requires nothing
	for argument := range c.Paths {
		if !slices.Contains(tool.InputSchema.Required, argument) {
			return attest.BadInput.Errorf("%s does not require an argument %s, so it cannot be confined by it", e.Name, argument)
		}
	}
	return nil
}

// Every text from the server goes through q or lies in a comment of one line.
var draftTemplate = template.Must(template.New("").Funcs(template.FuncMap{
	"q": strconv.QuoteToASCII, // YAML reads Go's escapes
	"group": func(d draft, class string, tools []drafted) any {
		return map[string]any{"Connector": d.Connector, "Profile": d.Profile, "Paths": d.Paths, "Class": class, "Tools": tools}
	},
	"ids": ids,
	"names": func(tools []drafted) string {
		return flow(tools, func(t drafted) string { return t.Name })
	},
}).Parse(draftText))

func ids(tools []drafted) string { return flow(tools, func(t drafted) string { return t.ID }) }

func flow(tools []drafted, word func(drafted) string) string {
	var words []string
	for _, t := range tools {
		words = append(words, strconv.QuoteToASCII(word(t)))
	}
	return fmt.Sprintf("[%s]", strings.Join(slices.Compact(words), ", "))
}

const draftText = `# A draft for the MCP server {{.Connector}}. Read each definition below, since a model will.
# Then set the record's status to approved, and run: countersign policy publish
schema_version: 1
{{if .Profiles}}
profiles: # each reaches only the tools that it lists
{{- range .Profiles}}
  - id: {{q .ID}}
    allowed_tools: {{ids .Tools}}
{{- end}}
{{end}}
connectors:
  - id: {{q .Connector}}
    status: pending # approved, once a person has reviewed this file
    connector_kind: mcp
    allowed_scopes: [{{q .Connector}}]
    {{- template "profile" .}}
{{- if .Writes}}
    approval_required_for: [every write]
    write_operations: {{names .Writes}}
{{- end}}
{{- if .Denied}}
    denied_operations: {{names .Denied}}
{{- end}}
{{if or .Reads .Writes}}
gatedPermissions:
{{- if .Reads}}
  - id: {{q (print .Connector "-read")}}
    version: 1
    capabilities: {{ids .Reads}}
    {{- template "subject" .}}
    gate: {mode: accountable-human, decisions: standing} # one approval admits many calls
{{- end}}
{{- if .Writes}}
  - id: {{q (print .Connector "-write")}}
    version: 1
    capabilities: {{ids .Writes}}
    {{- template "subject" .}}
    gate: {mode: accountable-human, decisions: exact} # a person approves each call
{{- end}}

tools:
{{- template "tools" (group . "read" .Reads)}}
{{- template "tools" (group . "irreversible" .Writes)}}
{{end}}
{{- if or .Prompts .Resources}}
# Prompts and resources do not pass. To admit one, add it to the tools and bind it.
{{- range .Prompts}}
{{- range .Says}}
# # {{.}}
{{- end}}
# - {id: {{q .ID}}, class: read, tags: [untrusted-input], target: {kind: mcp, connector: {{q $.Connector}}, prompt: {{q .Name}}, pin: "{{.Pin}}"}}
{{- end}}
{{- if .Resources}}
# - {id: {{q (print .Connector "-resources")}}, class: read, tags: [untrusted-input], target: {kind: mcp, connector: {{q .Connector}}, resources: true}}
{{- end}}
{{end}}

{{- define "profile"}}
{{- if .Profile}}
    allowed_profiles: [{{q .Profile}}]
{{- end}}
{{- end}}

{{- define "subject"}}
{{- if .Paths}}
    subject:
{{- range $argument, $pattern := .Paths}}
      {{q $argument}}: {{q $pattern}}
{{- end}}
{{- end}}
{{- end}}

{{- define "tools"}}
{{- range .Tools}}
{{- range .Says}}
  # {{.}}
{{- end}}
  - id: {{q .ID}}
    class: {{$.Class}}
    tags: [untrusted-input, sensitive-access]
    category: mcp
    allowed_scopes: [{{q $.Connector}}]
    {{- template "profile" $}}
{{- if ne $.Class "read"}}
    risk_tier: high
    approval_required_for: [every write]
{{- end}}
{{- if $.Paths}}
    fields:
{{- range $argument, $_ := $.Paths}}
      {{q $argument}}: {path: true}
{{- end}}
{{- end}}
    target:
      kind: mcp
      connector: {{q $.Connector}}
      tool: {{q .Name}}
      pin: {{.Pin}}
{{- end}}
{{- end}}`
