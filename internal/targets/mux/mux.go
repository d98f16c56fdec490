package mux

import (
	"cmp"
	"context"
	"maps"
	"path/filepath"
	"slices"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/gateway"
	"github.com/countersign/countersign/internal/targets"
	"github.com/countersign/countersign/internal/targets/upstream"
	"github.com/countersign/countersign/probe"
)

// A Mux is a [targets.Driver] that hands each call to the driver for its kind.
// Its owner closes it.
type Mux struct {
	drivers map[string]targets.Driver
	workdir string
}

// New returns the drivers for a home. It touches neither disk nor network.
func New(cfg Config, dir string) (*Mux, error) {
	home, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	f := targets.Folders{Home: home, Cache: targets.InHome(home, cmp.Or(cfg.Cache, "cache")), Work: targets.InHome(home, cfg.Workdir)}
	for _, folder := range cfg.Artifacts {
		f.Artifacts = append(f.Artifacts, targets.InHome(home, folder))
	}
	m := &Mux{workdir: f.Work, drivers: map[string]targets.Driver{}}
	for _, s := range cfg.sections() {
		d, err := s.Open(f)
		if err != nil {
			return nil, attest.BadInput.Errorf("targets in config.yaml: %v", err)
		}
		m.Add(s.Kind().Name, d)
	}
	return m, nil
}

// Close stops what the drivers have kept running.
func (m *Mux) Close() {
	for _, d := range m.drivers {
		if c, ok := d.(interface{ Close() }); ok {
			c.Close()
		}
	}
}

// Check implements [targets.Checker], with the drivers that do.
func (m *Mux) Check(ctx context.Context) (findings []targets.Finding) {
	for _, kind := range slices.Sorted(maps.Keys(m.drivers)) {
		if c, ok := m.drivers[kind].(targets.Checker); ok {
			findings = append(findings, c.Check(ctx)...)
		}
	}
	return findings
}

// Reconciler returns the driver for a kind, or nil if that cannot reconcile.
func (m *Mux) Reconciler(kind string) targets.Reconciler {
	r, _ := m.drivers[kind].(targets.Reconciler)
	return r
}

// MCP returns the driver of MCP servers, which can also say what they offer.
func (m *Mux) MCP() *upstream.Driver { return m.drivers[upstream.Kind].(*upstream.Driver) }

// Add sets the driver for a kind. Call it before the Mux is in use.
func (m *Mux) Add(kind string, driver targets.Driver) { m.drivers[kind] = driver }

func (m *Mux) driver(kind string) (targets.Driver, error) {
	if d, ok := m.drivers[kind]; ok {
		return d, nil
	}
	return nil, attest.TargetNotListed.Errorf("config.yaml lists no target of the kind %q", kind)
}

// Plan implements [targets.Driver]. A tool with no target has nothing to add.
func (m *Mux) Plan(ctx context.Context, p *targets.Proposal) ([]byte, error) {
	if p.Definition.Target.Kind == "" {
		return p.Arguments, nil
	}
	d, err := m.driver(p.Definition.Target.Kind)
	if err != nil {
		return nil, err
	}
	arguments, err := d.Plan(ctx, p)
	if err != nil {
		return nil, err
	}
	return arguments, CheckPaths(m.workdir, p.Definition, arguments) // so that nobody is asked to approve what Prepare would refuse
}

// Prepare implements [gateway.Target].
func (m *Mux) Prepare(ctx context.Context, call *gateway.Call) (gateway.Write, error) {
	d, err := m.driver(call.Kind)
	if err != nil {
		return nil, err
	}
	if err := m.checkPaths(call); err != nil {
		return nil, err
	}
	w, err := d.Prepare(ctx, call)
	if err != nil || len(call.Paths) == 0 {
		return w, err
	}
	if set, ok := w.(gateway.SetWrite); ok {
		return pathSet{pathWrite{w, m, call}, set}, nil
	}
	return pathWrite{w, m, call}, nil
}

// Read implements [gateway.Reader].
func (m *Mux) Read(ctx context.Context, q *probe.Query) (*probe.Reading, error) {
	d, err := m.driver(q.Kind)
	if err != nil {
		return nil, err
	}
	return d.Read(ctx, q)
}
