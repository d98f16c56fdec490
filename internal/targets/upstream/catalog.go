package upstream

import (
	"context"
	"iter"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
)

// ToolWithdrawn is the reason for a tool or prompt that is no longer the one
// that was onboarded.
const ToolWithdrawn attest.Reason = "tool_withdrawn"

// An Entry is a tool, a prompt or a resource, as far as a model gets to read
// it. Annotations, icons and _meta are the server's unchecked word, and are
// left out.
type Entry struct {
	Name       string         // a resource's is its URI
	Definition jsontext.Value // in RFC 8785 form, but with its numbers as the server wrote them
}

// Pin returns the digest by which a policy fixes an entry.
func (e Entry) Pin() attest.ID {
	canonical := e.Definition.Clone()
	_ = canonical.Canonicalize() // only its numbers are left to do, which cannot fail
	return format.Sum(canonical)
}

// A Catalog is what a server offers.
type Catalog struct {
	Tools, Prompts, Resources []Entry
}

// ToolNames returns the names of the tools.
func (c *Catalog) ToolNames() []string {
	names := []string{}
	for _, e := range c.Tools {
		names = append(names, e.Name)
	}
	return names
}

func (s *session) tools(ctx context.Context) ([]Entry, error) {
	if s.capabilities().Tools == nil {
		return nil, nil
	}
	return entries(s.Tools(ctx, nil), func(t *mcp.Tool) (string, any) {
		return t.Name, &mcp.Tool{Name: t.Name, Title: t.Title, Description: t.Description, InputSchema: t.InputSchema, OutputSchema: t.OutputSchema}
	})
}

func (s *session) prompts(ctx context.Context) ([]Entry, error) {
	if s.capabilities().Prompts == nil {
		return nil, nil
	}
	return entries(s.Prompts(ctx, nil), func(p *mcp.Prompt) (string, any) {
		return p.Name, &mcp.Prompt{Name: p.Name, Title: p.Title, Description: p.Description, Arguments: p.Arguments}
	})
}

func (s *session) resources(ctx context.Context) ([]Entry, error) {
	if s.capabilities().Resources == nil {
		return nil, nil
	}
	return entries(s.Resources(ctx, nil), func(r *mcp.Resource) (string, any) {
		return r.URI, &mcp.Resource{URI: r.URI, Name: r.Name, MIMEType: r.MIMEType} // nothing pins a description
	})
}

func (s *session) capabilities() *mcp.ServerCapabilities {
	if c := s.InitializeResult().Capabilities; c != nil {
		return c
	}
	return new(mcp.ServerCapabilities)
}

func entries[T any](pages iter.Seq2[*T, error], keep func(*T) (string, any)) (all []Entry, _ error) {
	for item, err := range pages {
		if err != nil {
			return nil, err
		}
		if len(all) == format.MaxCatalog {
			return nil, format.OverLimit("the server's list", format.MaxCatalog, "entries")
		}
		if item == nil {
			continue
		}
		name, kept := keep(item)
		e := Entry{Name: name}
		if e.Definition, err = marshal(kept); err != nil {
			return nil, err
		}
		if err := e.Definition.Canonicalize(jsontext.CanonicalizeRawInts(false), jsontext.CanonicalizeRawFloats(false)); err != nil {
			return nil, err
		}
		all = append(all, e)
	}
	return all, nil
}

// offered returns what s declares, if the server still has it as it was pinned.
func (s *Spec) offered(all []Entry) ([]Entry, error) {
	if s.Resources {
		return all, nil
	}
	name := s.Tool + s.Prompt
	found := slices.DeleteFunc(slices.Clone(all), func(e Entry) bool { return e.Name != name })
	switch {
	case len(found) != 1:
		return nil, ToolWithdrawn.Errorf("the server %s no longer offers one %.128q", s.Connector, name)
	case found[0].Pin() != s.Pin:
		return nil, ToolWithdrawn.Errorf("the schema or description of %.128q at %s is not the one that was onboarded: review it with `countersign mcp draft %[2]s`, and publish its new pin", name, s.Connector)
	}
	return found, nil
}

// list asks a server for the kind of thing that s declares.
func (l *link) list(ctx context.Context, s *Spec) (_ *session, all []Entry, _ error) {
	session, err := l.look(ctx, func(ctx context.Context, session *session) (err error) {
		switch {
		case s.Resources:
			all, err = session.resources(ctx)
		case s.Prompt != "":
			all, err = session.prompts(ctx)
		default:
			all, err = session.tools(ctx)
		}
		return err
	})
	return session, all, err
}

// Catalog asks a server for its tools, prompts and resources.
func (d *Driver) Catalog(ctx context.Context, connector string) (*Catalog, error) {
	l, err := d.link(connector)
	if err != nil {
		return nil, err
	}
	c := new(Catalog)
	_, err = l.look(ctx, func(ctx context.Context, s *session) (err error) {
		if c.Tools, err = s.tools(ctx); err != nil {
			return err
		}
		if c.Prompts, err = s.prompts(ctx); err != nil {
			return err
		}
		c.Resources, err = s.resources(ctx)
		return err
	})
	return c, err
}

// Describer returns a function that says what a server offers under a
// declaration. However often that is called, it asks for each list once.
func (d *Driver) Describer(ctx context.Context) func(*Spec) ([]Entry, error) {
	type question struct {
		connector         string
		prompt, resources bool
	}
	lists, faults := map[question][]Entry{}, map[question]error{}
	return func(s *Spec) ([]Entry, error) {
		l, err := d.link(s.Connector)
		if err != nil {
			return nil, err
		}
		q := question{s.Connector, s.Prompt != "", s.Resources}
		if _, asked := lists[q]; !asked {
			_, lists[q], faults[q] = l.list(ctx, s)
		}
		if faults[q] != nil {
			return nil, faults[q]
		}
		return s.offered(lists[q])
	}
}
