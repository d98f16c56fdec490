package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/internal/format"
)

// liveServers says where to learn which tools MCP servers really offer.
type liveServers struct {
	connectors []string
	*launch             // the server of the one connector, unless the home lists it
	lists      []string // ID=FILE
}

// liveTools returns the names of the tools that each connector offers.
func (a *app) liveTools(s liveServers) (map[string][]string, error) {
	if len(s.argv) > 0 && len(s.connectors) != 1 {
		return nil, errors.New("one --connector ID and a server's command after -- go together")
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
	for _, id := range s.connectors {
		catalog, err := a.catalog(id, s.launch)
		if err != nil {
			return nil, fmt.Errorf("the server of %s did not list its tools: %w", id, err)
		}
		live[id] = append(live[id], catalog.ToolNames()...)
	}
	return live, nil
}

// savedTools reads a reply to tools/list, with or without its JSON-RPC wrapper.
func (a *app) savedTools(path string) (names []string, err error) {
	data, err := a.Read(path, format.MaxArguments)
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
