package declared

import (
	"cmp"
	"net/url"
	"strings"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/targets"
)

// secretPrefix starts the name of a placeholder that a host's entry in config.yaml fills.
const secretPrefix = "secret:"

// withSecrets returns v, with each secret's value from read.
func (v values) withSecrets(read values) values {
	return func(name string) (string, error) {
		if name, ok := strings.CutPrefix(name, secretPrefix); ok {
			return read(name)
		}
		return v(name)
	}
}

// standIn fills a secret's place where only the shape of a request matters.
func standIn(string) (string, error) { return "1", nil }

// begin fills in a request. Its secrets are those of the host that it goes to,
// so a policy can send none elsewhere.
func (d *HTTP) begin(r *request, v values, reads bool) (*exchange, error) {
	req, err := r.fill(v.withSecrets(standIn), reads)
	if err != nil {
		return nil, err
	}
	host, err := d.hostOf(req.URL)
	if err != nil {
		return nil, err
	}
	var secrets targets.Secrets
	req, err = r.fill(v.withSecrets(func(name string) (string, error) {
		if host.Secrets[name].IsZero() {
			return "", attest.TargetNotListed.Errorf("config.yaml does not list the secret %s under secrets of %s", name, host.URL)
		}
		value, err := host.Secrets[name].Read(d.folders.Home)
		secrets = append(secrets, targets.Token(value)...)
		return value, err
	}), reads)
	if err != nil {
		return nil, err
	}
	return d.address(req, host, secrets)
}

// follow goes where a read was redirected. No credential of one host goes to another.
func (d *HTTP) follow(from *exchange, r *request, location *url.URL) (_ *exchange, err error) {
	req := from.req.Clone(from.req.Context())
	if req.URL, err = targets.ParseURL(location.String()); err != nil {
		return nil, err
	}
	host, err := d.hostOf(req.URL)
	if err != nil {
		return nil, err
	}
	if host.URL != from.host.URL {
		req.Header.Del(cmp.Or(from.host.Header, "Authorization"))
		for name, template := range r.Headers {
			if strings.Contains(template, "${"+secretPrefix) {
				req.Header.Del(name)
			}
		}
		req.Body, req.ContentLength = nil, 0
	}
	return d.address(req, host, from.secrets)
}
