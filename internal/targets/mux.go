package targets

import (
	"cmp"
	"context"
	"path/filepath"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/gateway"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/target"
	"github.com/countersign/countersign/internal/target/git"
	"github.com/countersign/countersign/probe"
)

// Config is the targets part of a home's config.yaml: all that this process
// may reach, whatever a policy says, and where its credentials are.
type Config struct {
	Git   []git.Remote `yaml:"git,omitempty"`
	Cache string       `yaml:"cache,omitempty"` // by default, cache in the home
}

// A Mux is a [target.Driver] that hands each call to the driver for its kind.
type Mux struct {
	drivers map[string]target.Driver
}

// New returns the drivers for a home. It touches neither disk nor network.
func New(cfg Config, dir string) (*Mux, error) {
	home, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	cache := target.InHome(home, cmp.Or(cfg.Cache, "cache"))
	merges, err := git.New(cfg.Git, home, cache)
	if err != nil {
		return nil, err
	}
	return &Mux{drivers: map[string]target.Driver{git.Kind: merges, format.AdvanceTool: advance{}}}, nil
}

// Add sets the driver for a kind. Call it before the Mux is in use.
func (m *Mux) Add(kind string, driver target.Driver) { m.drivers[kind] = driver }

func (m *Mux) driver(kind string) (target.Driver, error) {
	if d, ok := m.drivers[kind]; ok {
		return d, nil
	}
	return nil, attest.TargetNotListed.Errorf("config.yaml lists no target of the kind %q", kind)
}

// Plan implements [target.Driver]. A tool with no target has nothing to add.
func (m *Mux) Plan(ctx context.Context, p *target.Proposal) ([]byte, error) {
	if p.Definition.Target.Kind == "" {
		return p.Arguments, nil
	}
	d, err := m.driver(p.Definition.Target.Kind)
	if err != nil {
		return nil, err
	}
	return d.Plan(ctx, p)
}

// Prepare implements [gateway.Target].
func (m *Mux) Prepare(ctx context.Context, call *gateway.Call) (gateway.Write, error) {
	d, err := m.driver(call.Kind)
	if err != nil {
		return nil, err
	}
	return d.Prepare(ctx, call)
}

// Read implements [gateway.Reader].
func (m *Mux) Read(ctx context.Context, q *probe.Query) (*probe.Reading, error) {
	d, err := m.driver(q.Kind)
	if err != nil {
		return nil, err
	}
	return d.Read(ctx, q)
}
