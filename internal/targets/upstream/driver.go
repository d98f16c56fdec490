package upstream

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json" // the SDK's types are written for it
	"errors"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/gateway"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/targets"
	"github.com/countersign/countersign/probe"
)

// A Driver is the [targets.Driver] for MCP servers. It starts each when it is
// first needed, and keeps it until Close.
type Driver struct {
	// Log takes a server's stray output. Set it before the driver is in use.
	Log   *slog.Logger
	links map[string]*link
}

// New returns a driver that reaches these servers and no others.
func New(servers []Server, folders targets.Folders) (*Driver, error) {
	d := &Driver{Log: slog.New(slog.DiscardHandler), links: map[string]*link{}}
	for _, s := range servers {
		if err := s.check(); err != nil {
			return nil, err
		}
		if d.links[s.Name] != nil {
			return nil, attest.BadInput.Errorf("the MCP server %s is listed twice", s.Name)
		}
		d.links[s.Name] = &link{Server: s, driver: d, folders: folders}
	}
	return d, nil
}

// Close ends every session, and stops the servers that it launched.
func (d *Driver) Close() {
	for _, l := range d.links {
		l.close()
	}
}

// Check implements [targets.Checker]. It asks each server for its tools.
func (d *Driver) Check(ctx context.Context) (findings []targets.Finding) {
	for _, name := range slices.Sorted(maps.Keys(d.links)) {
		_, _, err := d.links[name].list(ctx, new(Spec))
		findings = append(findings, targets.Finding{Name: "MCP server " + name, Claim: "can be read", Err: err})
	}
	return findings
}

func (d *Driver) link(connector string) (*link, error) {
	if l := d.links[connector]; l != nil {
		return l, nil
	}
	return nil, attest.TargetNotListed.Errorf("config.yaml does not list the server %q under targets.mcp", connector)
}

// ready returns a request to a server that has just shown what s declares, unchanged.
func (d *Driver) ready(ctx context.Context, s *Spec, arguments []byte) (*request, error) {
	l, err := d.link(s.Connector)
	if err != nil {
		return nil, err
	}
	session, all, err := l.list(ctx, s)
	if err != nil {
		return nil, err
	}
	offered, err := s.offered(all)
	if err != nil {
		return nil, err
	}
	r := &request{session: session, spec: s, arguments: arguments}
	if s.Tool != "" && l.URL != "" {
		r.headers, err = paramHeaders(offered[0], arguments)
	}
	return r, err
}

// Plan implements [targets.Driver]. It adds the digests, and sees that nobody is
// asked to approve a write by a tool that is withdrawn.
func (d *Driver) Plan(ctx context.Context, p *targets.Proposal) ([]byte, error) {
	s, err := parse(p.Definition.Target.Spec)
	if err != nil {
		return nil, err
	}
	committed, sent, err := s.complete(p.Arguments, saltFor(p))
	if err == nil && p.Definition.Class != format.ClassRead {
		_, err = d.ready(ctx, s, sent)
	}
	return committed, err
}

// Prepare implements [gateway.Target].
func (d *Driver) Prepare(ctx context.Context, call *gateway.Call) (gateway.Write, error) {
	s, err := parse(call.Spec)
	if err != nil {
		return nil, err
	}
	committed, sent, err := s.complete(call.Arguments, saltOf(call.Arguments))
	if err != nil {
		return nil, err
	}
	if !bytes.Equal(committed, call.Arguments) {
		return nil, attest.ArgumentsMismatch.Errorf("a digest among the arguments is not that of its text")
	}
	r, err := d.ready(ctx, s, sent)
	if err != nil {
		return nil, err
	}
	return r, nil
}

// A request is one call, ready to go.
type request struct {
	session   *session
	spec      *Spec
	arguments []byte
	headers   http.Header // that mirror arguments
}

func (*request) Close() {}

// Send reports the server's result as its reply.
func (r *request) Send(ctx context.Context) gateway.Result {
	reply, err := r.send(ctx)
	secrets, result := r.session.secrets(), gateway.Result{Dispatch: gateway.DispatchUnknown}
	if err == nil {
		result.Reply, err = redact(reply, secrets)
	}
	switch called, _ := reply.(*mcp.CallToolResult); {
	case err != nil:
		result.Message = secrets.Quote(err.Error())
	case called == nil || !called.IsError:
		result.Dispatch = gateway.Acknowledged
	case r.spec.ErrorsReject || mentions(textOf(called), r.spec.Rejected):
		result.Dispatch, result.Reason, result.Message = gateway.Rejected, attest.TargetRefused, secrets.Quote(textOf(called))
	default:
		// A tool can fail after it wrote, so only the policy can call its error a no.
		result.Message = secrets.Quote(textOf(called))
	}
	if r.session.renew(result.Message) {
		result.Message += " (the server is started again for the next call, so that it can read files that are new beside the home)"
	}
	return result
}

var errWantsInput = errors.New("the server asked for more input, which no decision covers")

func (r *request) send(ctx context.Context) (any, error) {
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(r.session.link.Timeout, defaultTimeout))
	defer cancel()
	if r.spec.Tool != "" {
		reply, err := r.session.CallTool(withParams(ctx, r.headers), &mcp.CallToolParams{Name: r.spec.Tool, Arguments: json.RawMessage(r.arguments)})
		if err != nil {
			return nil, err
		}
		if reply.NeedsInput() {
			return nil, errWantsInput
		}
		return &mcp.CallToolResult{Content: reply.Content, StructuredContent: reply.StructuredContent, IsError: reply.IsError}, nil
	}
	texts, err := textArguments(r.arguments)
	if err != nil {
		return nil, err
	}
	if r.spec.Prompt != "" {
		reply, err := r.session.GetPrompt(ctx, &mcp.GetPromptParams{Name: r.spec.Prompt, Arguments: texts})
		if err != nil {
			return nil, err
		}
		if reply.NeedsInput() {
			return nil, errWantsInput
		}
		return &mcp.GetPromptResult{Description: reply.Description, Messages: reply.Messages}, nil
	}
	reply, err := r.session.ReadResource(ctx, &mcp.ReadResourceParams{URI: texts[URIField]})
	if err != nil {
		return nil, err
	}
	if reply.NeedsInput() {
		return nil, errWantsInput
	}
	return &mcp.ReadResourceResult{Contents: reply.Contents}, nil
}

// Read implements [gateway.Reader].
func (d *Driver) Read(ctx context.Context, q *probe.Query) (*probe.Reading, error) {
	s, err := parse(q.Spec)
	if err != nil {
		return nil, err
	}
	if s.Read == nil {
		return nil, attest.BadInput.Errorf("%s declares no read", q.Tool)
	}
	plain, salt, err := s.unsalt(q)
	if err != nil {
		return nil, err
	}
	reader := &Spec{Connector: cmp.Or(s.Read.Connector, s.Connector), Tool: s.Read.Tool, Pin: s.Read.Pin}
	arguments, err := s.Read.Fill(plain)
	if err != nil {
		return nil, err
	}
	called, session, err := d.ask(ctx, reader, arguments)
	if err == nil && called.IsError && session.renew(textOf(called)) {
		called, session, err = d.ask(ctx, reader, arguments)
	}
	if err != nil {
		return nil, err
	}
	text, secrets := textOf(called), session.secrets()
	if !called.IsError {
		reading, err := s.Read.Pick(plain, text, secrets)
		if err != nil {
			return nil, err
		}
		salt(reading)
		return reading, nil
	}
	// A server reports a missing file and its own failure in the same way.
	if mentions(text, s.Read.Absent) {
		return &probe.Reading{Raw: []byte(secrets.Redact(text))}, nil
	}
	return nil, attest.Unavailable.Errorf("%s answered the probe with an error that the read does not list under absent: %s", s.Read.Tool, secrets.Quote(text))
}

// ask makes a probe's call.
func (d *Driver) ask(ctx context.Context, s *Spec, arguments []byte) (*mcp.CallToolResult, *session, error) {
	r, err := d.ready(ctx, s, arguments)
	if err != nil {
		return nil, nil, err
	}
	reply, err := r.send(ctx)
	if err != nil {
		return nil, nil, r.session.unreachable(err)
	}
	return reply.(*mcp.CallToolResult), r.session, nil
}

// textOf returns a result's text, or its structured content if it has no text.
func textOf(result *mcp.CallToolResult) string {
	var texts []string
	for _, c := range result.Content {
		if text, ok := c.(*mcp.TextContent); ok {
			texts = append(texts, text.Text)
		}
	}
	if texts == nil && result.StructuredContent != nil {
		data, _ := marshal(result.StructuredContent) // it was read from JSON
		return string(data)
	}
	return strings.Join(texts, "\n")
}

// redact encodes a reply without the credentials. It goes string by string,
// so that the reply stays JSON and its images and blobs stay base64.
func redact(reply any, secrets targets.Secrets) ([]byte, error) {
	data, err := marshal(reply)
	if err != nil || len(secrets) == 0 {
		return data, err
	}
	var out bytes.Buffer
	e := jsontext.NewEncoder(&out)
	err = format.Walk(data, func(d *jsontext.Decoder, t jsontext.Token) error {
		if t.Kind() != '"' {
			return e.WriteToken(t)
		}
		text := t.String()
		clean := secrets.Redact(text)
		if member := d.StackPointer().LastToken(); clean != text && (member == "data" || member == "blob") {
			if raw, err := base64.StdEncoding.DecodeString(text); err == nil && secrets.Redact(string(raw)) != string(raw) {
				clean = base64.StdEncoding.EncodeToString([]byte(secrets.Redact(string(raw))))
			}
		}
		return e.WriteToken(jsontext.String(clean))
	})
	if err != nil {
		return nil, err
	}
	return out.Bytes(), nil
}
