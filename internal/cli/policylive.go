package cli

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
)

// liveServers says where to learn which tools MCP servers really offer.
type liveServers struct {
	connector string
	argv      []string // of that connector's server
	lists     []string // ID=FILE
}

// liveTools returns the names of the tools that each connector offers.
func (a *app) liveTools(s liveServers) (map[string][]string, error) {
	if (s.connector == "") != (len(s.argv) == 0) {
		return nil, errors.New("--connector ID and a server's command after -- go together")
	}
	live := map[string][]string{}
	for _, pair := range s.lists {
		id, path, ok := strings.Cut(pair, "=")
		if !ok {
			return nil, fmt.Errorf("--tools takes ID=FILE, and got %q", pair)
		}
		names, err := a.savedTools(path)
		if err != nil {
			return nil, err
		}
		live[id] = append(live[id], names...)
	}
	if s.connector != "" {
		names, err := a.servedTools(s.argv)
		if err != nil {
			return nil, attest.Unavailable.Errorf("the server of %s did not list its tools: %v", s.connector, err)
		}
		live[s.connector] = append(live[s.connector], names...)
	}
	return live, nil
}

// savedTools reads a reply to tools/list, with or without its JSON-RPC wrapper.
func (a *app) savedTools(path string) (names []string, err error) {
	data, err := a.read(path, format.MaxArguments)
	if err != nil {
		return nil, err
	}
	type reply struct {
		Result *reply `json:"result"`
		Tools  []struct {
			Name string `json:"name"`
		} `json:"tools"`
		NextCursor *string `json:"nextCursor"`
	}
	var r reply
	if err := json.Unmarshal(data, &r); err != nil {
		return nil, fmt.Errorf("%s is not a reply to tools/list: %w", path, err)
	}
	if r.Result != nil {
		r = *r.Result
	}
	if r.Tools == nil || r.NextCursor != nil {
		return nil, fmt.Errorf("%s is not a whole reply to tools/list: it needs every page's tools, and no nextCursor", path)
	}
	for _, tool := range r.Tools {
		names = append(names, tool.Name)
	}
	return names, nil
}

func (a *app) servedTools(argv []string) (names []string, err error) {
	ctx, cancel := context.WithTimeout(a.ctx, time.Minute)
	defer cancel()
	server := exec.CommandContext(ctx, argv[0], argv[1:]...)
	server.Stderr = a.Stderr
	session, err := mcp.NewClient(&mcp.Implementation{Name: "countersign"}, nil).Connect(ctx, &mcp.CommandTransport{Command: server}, nil)
	if err != nil {
		return nil, err
	}
	defer session.Close()
	for tool, err := range session.Tools(ctx, nil) {
		if err != nil {
			return nil, err
		}
		names = append(names, tool.Name)
	}
	return names, nil
}
