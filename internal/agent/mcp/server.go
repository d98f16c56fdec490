// Package mcp is the MCP server that an agent talks to. It offers what the
// actor can reach, and makes an action of every call.
package mcp

import (
	"context"
	"encoding/json" // the SDK's types are written for it
	"errors"
	"io"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/agent"
	"github.com/countersign/countersign/internal/format"
)

// DefaultRefresh is the default of [Server.Refresh].
const DefaultRefresh = 5 * time.Second

const instructions = `Every call here is checked against a signed policy. A call that needs a person's approval and has not got it says so: ` +
	`tell the user, and repeat the call with exactly the same arguments once they have approved. Do not try to get around a refusal.`

// A Server serves one agent.
type Server struct {
	Agent *agent.Agent
	// Connector, if set, keeps to what this one MCP server offers.
	Connector string
	// Refresh is how often to look for a change in what is offered.
	Refresh time.Duration
	// Wait is how long a call waits for its decision.
	Wait time.Duration
	// Warn tells the operator why something is not offered.
	Warn func(message string)

	server  *sdk.Server
	offered sync.Map // the actions whose link the user has been offered
	mu      sync.Mutex
	last    *menu // that the client has had, or been told of
}

// Serve speaks MCP, in either era of the protocol, until the input ends.
func (s *Server) Serve(ctx context.Context, in io.Reader, out io.Writer) error {
	s.server = sdk.NewServer(&sdk.Implementation{Name: "countersign", Version: "1"}, &sdk.ServerOptions{
		Instructions: instructions,
		Capabilities: &sdk.ServerCapabilities{
			Tools:     &sdk.ToolCapabilities{ListChanged: true},
			Prompts:   &sdk.PromptCapabilities{ListChanged: true},
			Resources: &sdk.ResourceCapabilities{ListChanged: true},
		},
	})
	s.server.AddReceivingMiddleware(s.answer)
	ctx, cancel := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer cancel()
	watcher.Go(func() { s.watch(ctx) })
	// Room for the largest arguments however they are escaped, so that they are refused by name.
	err := s.server.Run(ctx, &sdk.IOTransport{Reader: io.NopCloser(in), Writer: nopCloser{out}, MaxLineLength: 8 * format.MaxArguments})
	if ctx.Err() != nil || errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

type nopCloser struct{ io.Writer }

func (nopCloser) Close() error { return nil }

// answer takes every list and call from the SDK, whose own registry could only
// be as fresh as the last look at the policy.
func (s *Server) answer(next sdk.MethodHandler) sdk.MethodHandler {
	return func(ctx context.Context, method string, req sdk.Request) (sdk.Result, error) {
		switch req := req.(type) {
		case *sdk.CallToolRequest:
			r := newRequest(s, req, req.Params.InputResponses)
			return r.reply(r.callTool(ctx, req.Params), nil)
		case *sdk.GetPromptRequest:
			r := newRequest(s, req, req.Params.InputResponses)
			return r.reply(r.fetch(ctx, asPrompt, req.Params.Name, req.Params.Arguments))
		case *sdk.ReadResourceRequest:
			r := newRequest(s, req, req.Params.InputResponses)
			return r.reply(r.readResource(ctx, req.Params.URI))
		case *sdk.ListToolsRequest, *sdk.ListPromptsRequest, *sdk.ListResourcesRequest:
			return s.list(ctx, req)
		}
		return next(ctx, method, req)
	}
}

// private says that a result is for this actor and for now.
var private = sdk.Cacheable{CacheScope: "private"}

func (s *Server) list(ctx context.Context, req sdk.Request) (sdk.Result, error) {
	m, err := s.look(ctx)
	if err != nil {
		return nil, protocolError(err)
	}
	switch req.(type) {
	case *sdk.ListPromptsRequest:
		return &sdk.ListPromptsResult{Prompts: m.prompts, Cacheable: private}, nil
	case *sdk.ListResourcesRequest:
		return &sdk.ListResourcesResult{Resources: m.resources, Cacheable: private}, nil
	}
	return &sdk.ListToolsResult{Tools: m.tools, Cacheable: private}, nil
}

// codeNotRun is the JSON-RPC error for what was refused, waits or failed. It
// lies outside the range that the protocol keeps for itself.
const codeNotRun = 1000

func protocolError(err error) error {
	data, _ := json.Marshal(standing{Reason: attest.ReasonOf(err)}) // it holds only text
	return &jsonrpc.Error{Code: codeNotRun, Message: explain(err), Data: data}
}

func (s *Server) watch(ctx context.Context) {
	ticker := time.NewTicker(s.Refresh)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			_, _ = s.look(ctx) // the client hears of a fault when it next asks
			s.Agent.Sweep()
		}
	}
}

// look works out what is offered now, and tells the client if that has changed.
func (s *Server) look(ctx context.Context) (*menu, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	m, err := s.menu(ctx)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	for warning := range m.warnings {
		if s.last == nil || !s.last.warnings[warning] {
			s.Warn(warning)
		}
	}
	if s.last != nil {
		s.announce(s.last, m)
	}
	s.last = m
	return m, err
}

// announce sends list_changed. The SDK does that, for either era, only when its
// own registry changes; no request ever reaches these entries.
func (s *Server) announce(before, after *menu) {
	differ := func(a, b any) bool {
		x, _ := json.Marshal(a)
		y, _ := json.Marshal(b)
		return string(x) != string(y)
	}
	if differ(before.tools, after.tools) {
		s.server.AddTool(&sdk.Tool{Name: "changed", InputSchema: map[string]any{"type": "object"}}, nil)
	}
	if differ(before.prompts, after.prompts) {
		s.server.AddPrompt(&sdk.Prompt{Name: "changed"}, nil)
	}
	if differ(before.resources, after.resources) {
		s.server.AddResource(&sdk.Resource{URI: "countersign:changed"}, nil)
	}
}
