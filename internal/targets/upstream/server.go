package upstream

import (
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/targets"
	"github.com/countersign/countersign/internal/targets/launch"
)

// A Server is an MCP server that this process may reach: a program that speaks
// on its standard input and output, or an address that speaks streamable HTTP.
type Server struct {
	Name    string        `yaml:"name"`              // the connector's id in the policy
	Timeout time.Duration `yaml:"timeout,omitempty"` // of one call

	Command        []string `yaml:"command,omitempty"`
	Dir            string   `yaml:"dir,omitempty"` // by default, the working folder, or else an empty one
	launch.Options `yaml:",inline"`

	URL    string         `yaml:"url,omitempty"`
	Token  targets.Secret `yaml:"token,omitempty"`
	Header string         `yaml:"header,omitempty"` // that takes the token as it is; by default it is a bearer token
	CA     string         `yaml:"ca,omitempty"`     // a PEM file, in place of the system's authorities
	OAuth  OAuth          `yaml:"oauth,omitempty"`
}

const (
	defaultTimeout = 5 * time.Minute
	// startTimeout allows for a server that installs itself when it first starts.
	startTimeout = 2 * time.Minute
	listTimeout  = 30 * time.Second

	// lastHandshake is the newest version of the protocol that begins with initialize.
	lastHandshake = "2025-11-25"
)

// discoverTimeout is how long a server may ignore server/discover before it is
// taken for an older one.
var discoverTimeout = 10 * time.Second

func (s *Server) check() error {
	if s.Name == "" || (len(s.Command) > 0) == (s.URL != "") {
		return attest.BadInput.Errorf("each MCP server needs a name, and either a command or a url")
	}
	if s.OAuth.ClientID == "" && !s.OAuth.ClientSecret.IsZero() {
		return attest.BadInput.Errorf("the MCP server %s has an oauth.client_secret, and no client_id", s.Name)
	}
	if s.URL == "" {
		return nil
	}
	_, err := targets.ParseURL(s.URL)
	return err
}

// Servers are the [targets.Section] for MCP.
type Servers []Server

// Kind implements [targets.Section].
func (Servers) Kind() targets.Kind { return targets.Kind{Name: Kind, Define: Define, Needs: needs} }

// Open implements [targets.Section].
func (s Servers) Open(f targets.Folders) (targets.Driver, error) { return New(s, f) }
