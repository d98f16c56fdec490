package oci

import (
	"context"
	"strings"
	"time"

	"oras.land/oras-go/v2/registry"
	"oras.land/oras-go/v2/registry/remote/auth"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/targets"
)

// A Registry is a registry, or a part of one, that this process may reach.
type Registry struct {
	URL      string         `yaml:"url"` // and every repository below it
	Username string         `yaml:"username,omitempty"`
	Token    targets.Secret `yaml:"token,omitempty"`
	CA       string         `yaml:"ca,omitempty"` // a PEM file, in place of the system's authorities
	Timeout  time.Duration  `yaml:"timeout,omitempty"`
}

// Registries are the [targets.Section] for images.
type Registries []Registry

// Kind implements [targets.Section].
func (Registries) Kind() targets.Kind {
	return targets.Kind{
		Name:           format.ImageKind,
		Define:         define,
		AlwaysObserved: true,
		Planned:        []string{"content", "replaces"},
		Outdated:       []attest.Reason{TagMoved},
		Spellings:      map[string]func(string) (string, error){"image": Normalize},
	}
}

// Open implements [targets.Section].
func (rs Registries) Open(f targets.Folders) (targets.Driver, error) {
	d := &driver{folders: f}
	for _, r := range rs {
		u, err := targets.ParseURL(r.URL)
		if err != nil {
			return nil, err
		}
		if (r.Username == "") != r.Token.IsZero() {
			return nil, attest.BadInput.Errorf("the registry %s needs both a username and a token, or neither", u.Host)
		}
		d.listed = append(d.listed, listing{r, u.Host + strings.TrimSuffix(u.Path, "/") + "/", u.Scheme == "http"})
	}
	return d, nil
}

// A listing is a Registry whose address has been read.
type listing struct {
	Registry
	prefix    string // of the names that it covers
	plainHTTP bool
}

// repository connects to an image with the listing that is the closest fit.
func (d *driver) repository(image string) (*repository, error) {
	ref, err := parseReference(image)
	if err != nil {
		return nil, err
	}
	var best listing
	for _, l := range d.listed {
		if strings.HasPrefix(ref.String()+"/", l.prefix) && len(l.prefix) > len(best.prefix) {
			best = l
		}
	}
	if best.prefix == "" {
		return nil, attest.TargetNotListed.Errorf("config.yaml does not list %s under targets.oci", ref)
	}
	return best.connect(ref, d.folders.Home)
}

func (l listing) connect(ref registry.Reference, home string) (*repository, error) {
	token, err := l.Token.Read(home)
	if err != nil {
		return nil, err
	}
	return connect(ref, access{l.plainHTTP, targets.InHome(home, l.CA), l.Timeout, auth.Credential{Username: l.Username, Password: token}})
}

// Check implements [targets.Checker].
func (d *driver) Check(ctx context.Context) (findings []targets.Finding) {
	for _, l := range d.listed {
		host, _, _ := strings.Cut(l.prefix, "/")
		r, err := l.connect(registry.Reference{Registry: host}, d.folders.Home)
		if err == nil {
			err = r.ping(ctx)
		}
		findings = append(findings, targets.Finding{Name: strings.TrimSuffix(l.prefix, "/"), Claim: "answers as a registry", Err: err})
	}
	return findings
}
