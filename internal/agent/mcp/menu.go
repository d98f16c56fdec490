package mcp

import (
	"context"
	"fmt"
	"maps"
	"slices"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/targets/mux"
	"github.com/countersign/countersign/internal/targets/upstream"
)

// A menu is what the actor is offered at one moment, under the policy's names.
type menu struct {
	tools     []*sdk.Tool
	prompts   []*sdk.Prompt
	resources []*sdk.Resource
	warnings  map[string]bool
}

// The ways in which MCP carries a tool of the policy.
type way int

const (
	notServed way = iota
	asTool
	asPrompt
	asResource
)

func (s *Server) way(tool format.Tool) way {
	switch spec := upstream.SpecOf(tool); {
	case tool.Gateway == "", s.Connector != "" && (spec == nil || spec.Connector != s.Connector):
		return notServed
	case spec != nil && spec.Resources:
		return asResource
	case spec != nil && spec.Prompt != "":
		return asPrompt
	}
	return asTool
}

// Gateways returns, for each connector of the bindings in force, the gateway that reaches it.
func (s *Server) Gateways(ctx context.Context) (map[string]string, error) {
	view, err := s.Agent.Directory.Sync(ctx)
	if err != nil {
		return nil, err
	}
	gateways := map[string]string{}
	for _, b := range view.InForce() {
		for _, tool := range b.Body.Tools {
			if spec := upstream.SpecOf(tool); spec != nil {
				gateways[spec.Connector] = tool.Gateway
			}
		}
	}
	return gateways, nil
}

// menu is empty, with no error, for an actor who is refused everything.
func (s *Server) menu(ctx context.Context) (*menu, error) {
	m := &menu{[]*sdk.Tool{}, []*sdk.Prompt{}, []*sdk.Resource{}, map[string]bool{}}
	reach, err := s.Agent.Reach(ctx)
	if err != nil {
		if m.warnings["nothing is offered: "+explain(err)] = true; attest.KindOf(err) == attest.Refused {
			err = nil
		}
		return m, err
	}
	asked, offers := map[string]bool{}, map[string]api.Offer{}
	for _, name := range slices.Sorted(maps.Keys(reach)) {
		tool := reach[name]
		switch {
		case s.way(tool) == notServed:
			continue
		case tool.Target.Kind != upstream.Kind:
			m.addTool(name, tool, &sdk.Tool{Description: tool.Consequence})
			continue
		case !asked[tool.Gateway]:
			asked[tool.Gateway] = true
			if err := s.ask(ctx, tool.Gateway, offers); err != nil {
				m.warnings[fmt.Sprintf("the tools of %s are not offered: %s", tool.Gateway, explain(err))] = true
			}
		}
		if err := m.add(name, tool, s.way(tool), offers[name]); err != nil {
			m.warnings["withdrawn: "+explain(err)] = true
		}
	}
	return m, nil
}

func (s *Server) ask(ctx context.Context, principal string, into map[string]api.Offer) error {
	g, err := s.Agent.Gateway(ctx, principal)
	if err != nil {
		return err
	}
	offers, err := g.Offers(ctx, &api.OffersRequest{Work: s.Agent.Work, Actor: s.Agent.Key.KeyID()})
	for _, offer := range offers {
		into[offer.Tool] = offer
	}
	return err
}

func (m *menu) add(name string, tool format.Tool, way way, offer api.Offer) error {
	if offer.Withdrawn != nil {
		return offer.Withdrawn
	}
	for _, definition := range offer.Definitions {
		var err error
		switch t, p, r := new(sdk.Tool), new(sdk.Prompt), new(sdk.Resource); way {
		case asResource:
			if err = decode(definition, r); err == nil {
				m.resources = append(m.resources, r)
			}
		case asPrompt:
			if err = decode(definition, p); err == nil {
				p.Name, m.prompts = name, append(m.prompts, p)
			}
		default:
			if err = decode(definition, t); err == nil {
				m.addTool(name, tool, t)
			}
		}
		if err != nil {
			return fmt.Errorf("the gateway's definition of %s: %w", name, err)
		}
	}
	return nil
}

// addTool gives a tool the policy's name, the arguments that the policy needs,
// and the one annotation that the policy vouches for.
func (m *menu) addTool(name string, tool format.Tool, t *sdk.Tool) {
	reads := tool.Class == format.ClassRead
	t.Name, t.Annotations = name, &sdk.ToolAnnotations{ReadOnlyHint: reads}
	own, _ := t.InputSchema.(map[string]any)
	schema := mux.Schema(tool, own)
	if t.InputSchema = schema; !reads {
		properties, _ := schema["properties"].(map[string]any)
		if properties == nil {
			properties = map[string]any{}
		}
		properties[againArgument] = map[string]any{"type": "string", "description": "Leave this out, unless a result of this tool told you to set it."}
		schema["properties"] = properties
	}
	m.tools = append(m.tools, t)
}
