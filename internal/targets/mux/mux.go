package mux

import (
	"cmp"
	"context"
	"maps"
	"path/filepath"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/gateway"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/targets"
	"github.com/countersign/countersign/internal/targets/declared"
	"github.com/countersign/countersign/internal/targets/git"
	"github.com/countersign/countersign/internal/targets/github"
	"github.com/countersign/countersign/internal/targets/upstream"
	"github.com/countersign/countersign/probe"
)

// Config is the targets part of a home's config.yaml: all that this process
// may reach, whatever a policy says, and where its credentials are.
type Config struct {
	Git      []git.Remote       `yaml:"git,omitempty"`
	GitHub   []github.Repo      `yaml:"github,omitempty"`
	HTTP     []declared.Host    `yaml:"http,omitempty"`
	Commands []declared.Program `yaml:"commands,omitempty"`
	MCP      []upstream.Server  `yaml:"mcp,omitempty"`

	Artifacts []string `yaml:"artifacts,omitempty"` // the folders from which a gateway may read one
	Workdir   string   `yaml:"workdir,omitempty"`   // where commands run and relative path fields start
	Cache     string   `yaml:"cache,omitempty"`     // by default, cache in the home
}

// A Mux is a [targets.Driver] that hands each call to the driver for its kind.
type Mux struct {
	MCP *upstream.Driver // which its owner closes

	drivers map[string]targets.Driver
	workdir string
}

// New returns the drivers for a home. It touches neither disk nor network.
func New(cfg Config, dir string) (*Mux, error) {
	home, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	f := declared.Folders{Home: home, Cache: targets.InHome(home, cmp.Or(cfg.Cache, "cache")), Work: targets.InHome(home, cfg.Workdir)}
	for _, folder := range cfg.Artifacts {
		f.Artifacts = append(f.Artifacts, targets.InHome(home, folder))
	}
	merges, errGit := git.New(cfg.Git, home, f.Cache)
	pulls, errGitHub := github.New(cfg.GitHub, home, f.Cache)
	requests, errHTTP := declared.NewHTTP(cfg.HTTP, f)
	servers, errMCP := upstream.New(cfg.MCP, f)
	if err := cmp.Or(errGit, errGitHub, errHTTP, errMCP); err != nil {
		return nil, attest.BadInput.Errorf("targets in config.yaml: %v", err)
	}
	return &Mux{MCP: servers, workdir: f.Work, drivers: map[string]targets.Driver{
		git.Kind:             merges,
		github.Kind:          pulls,
		declared.KindHTTP:    requests,
		declared.KindCommand: &declared.Command{Programs: cfg.Commands, Folders: f},
		upstream.Kind:        servers,
		format.AdvanceTool:   advance{},
	}}, nil
}

// Check reads each listed repository and MCP server once, and returns by its address what
// went wrong, or nil.
func (m *Mux) Check(ctx context.Context) map[string]error {
	results := map[string]error{}
	for _, d := range m.drivers {
		if c, ok := d.(interface {
			Check(context.Context) map[string]error
		}); ok {
			maps.Copy(results, c.Check(ctx))
		}
	}
	return results
}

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
