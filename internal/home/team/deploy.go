package team

import (
	"bytes"
	"embed"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"text/template"

	"github.com/countersign/countersign/internal/text/textfile"
	"github.com/countersign/countersign/internal/transport/secure"
)

//go:embed templates
var templates embed.FS

// A deployed service is what the templates know of one.
type deployed struct {
	Name, Host, Port string
	Credential       string // the name of its file, if it needs one
	OwnTLS           bool
}

// Public reports whether the host is meant to be reached from outside Compose.
func (d deployed) Public() bool { return strings.Contains(d.Host, ".") }

// LowPort reports whether listening takes a privilege.
func (d deployed) LowPort() bool {
	port, _ := strconv.Atoi(d.Port)
	return port < 1024
}

// NoCompose returns why a plan cannot run under Compose, or "" if it can.
func (p *Plan) NoCompose() string {
	var hosts []string
	for _, service := range services {
		host, _ := p.address(service)
		if host = strings.ToLower(host); secure.Loopback(host) || net.ParseIP(host) != nil || slices.Contains(hosts, host) {
			return "each container needs a host name of its own, as in --gateway https://gateway:7421"
		}
		hosts = append(hosts, host)
	}
	if slices.ContainsFunc(p.Repos, filepath.IsAbs) {
		return "a container cannot reach a repository by its path"
	}
	return ""
}

// writeDeployment writes the systemd units, and the Compose file if the plan suits one.
func (p *Plan) writeDeployment(out string) error {
	t, err := template.ParseFS(templates, "templates/*")
	if err != nil {
		return err
	}
	write := func(path, name string, data any) error {
		var text bytes.Buffer
		if err := t.ExecuteTemplate(&text, name, data); err != nil {
			return err
		}
		return textfile.Create(filepath.Join(out, path), text.Bytes(), 0o644)
	}
	if err := textfile.Create(filepath.Join(out, ".gitignore"), []byte("*\n"), 0o600); err != nil {
		return err
	}
	if err := os.Mkdir(filepath.Join(out, "systemd"), 0o700); err != nil {
		return err
	}
	paths := slices.DeleteFunc(slices.Clone(p.Repos), func(repo string) bool { return !filepath.IsAbs(repo) })
	all := map[string]any{"ssh": slices.ContainsFunc(p.Repos, overSSH)}
	for _, service := range services {
		d := deployed{Name: service, OwnTLS: p.OwnTLS && p.url(service).Scheme == "https"}
		d.Host, d.Port = p.address(service)
		if len(paths) < len(p.Repos) {
			d.Credential = map[string]string{Gateway: "write-credential", Probe: "read-credential"}[service]
		}
		all[service] = d
		unit := struct {
			deployed
			Writes []string
		}{deployed: d}
		for _, path := range paths {
			if service == Gateway {
				unit.Writes = append(unit.Writes, `"`+unitEscapes.Replace(path)+`"`)
			}
		}
		if err := write("systemd/countersign-"+service+".service", "unit", unit); err != nil {
			return err
		}
	}
	if err := write("systemd/countersign.conf", "sysusers", services); err != nil {
		return err
	}
	if p.NoCompose() != "" {
		return nil
	}
	return write("compose.yaml", "compose", all)
}

// unitEscapes keeps a quoted path one word of a unit. A repository's name has no control character.
var unitEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "%", "%%")
