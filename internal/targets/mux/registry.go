// Package mux puts the drivers together: which kinds of target there are, and
// which targets one process may reach.
package mux

import (
	"reflect"

	"github.com/countersign/countersign/internal/targets"
	"github.com/countersign/countersign/internal/targets/declared"
	"github.com/countersign/countersign/internal/targets/forge"
	"github.com/countersign/countersign/internal/targets/git"
	"github.com/countersign/countersign/internal/targets/oci"
	"github.com/countersign/countersign/internal/targets/upstream"
)

// Config is the targets part of a home's config.yaml: all that this process
// may reach, whatever a policy says, and where its credentials are.
//
// It is also the registry. Each field that is a [targets.Section] is a kind of
// target, and no other list of them exists.
type Config struct {
	Git      git.Remotes       `yaml:"git,omitempty"`
	GitHub   forge.GitHub      `yaml:"github,omitempty"`
	Gitea    forge.Gitea       `yaml:"gitea,omitempty"`
	OCI      oci.Registries    `yaml:"oci,omitempty"`
	HTTP     declared.Hosts    `yaml:"http,omitempty"`
	Commands declared.Programs `yaml:"commands,omitempty"`
	MCP      upstream.Servers  `yaml:"mcp,omitempty"`

	Artifacts []string `yaml:"artifacts,omitempty"` // the folders from which a gateway may read one
	Workdir   string   `yaml:"workdir,omitempty"`   // where commands run and relative path fields start
	Cache     string   `yaml:"cache,omitempty"`     // by default, cache in the home
}

// sections returns one for each kind. A change of stage needs no configuration.
func (c Config) sections() (all []targets.Section) {
	for _, field := range reflect.ValueOf(c).Fields() {
		if s, ok := reflect.TypeAssert[targets.Section](field); ok {
			all = append(all, s)
		}
	}
	return append(all, advance{})
}

// Kinds returns every kind of target.
func Kinds() (kinds targets.Kinds) {
	for _, s := range (Config{}).sections() {
		kinds = append(kinds, s.Kind())
	}
	return kinds
}
