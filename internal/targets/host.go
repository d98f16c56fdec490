package targets

import (
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/transport/secure"
)

// ParseURL accepts the addresses to which a credential may go: HTTPS, or HTTP
// that stays on this machine. The host comes back in its one spelling.
func ParseURL(address string) (*url.URL, error) {
	u, err := url.Parse(address)
	switch {
	case err != nil || u.Hostname() == "":
		// The text is not repeated, since it may hold a password.
		return nil, attest.BadInput.Errorf("an address is not a URL such as https://host/path")
	case u.User != nil:
		return nil, attest.BadInput.Errorf("the address of %s holds a user or a password: take it out, and name the credential under targets in config.yaml", u.Host)
	case u.Scheme != "https" && (u.Scheme != "http" || !secure.Loopback(u.Hostname())):
		return nil, attest.BadInput.Errorf("%s://%s is not protected in transit: use https", u.Scheme, u.Host)
	}
	u.Host = strings.ToLower(u.Host)
	if u.Scheme == "https" {
		u.Host = strings.TrimSuffix(u.Host, ":443")
	}
	return u, nil
}

// Environment returns those of this process's variables that any program needs
// to start, and the named ones. The rest may hold other targets' credentials.
func Environment(names ...string) []string {
	env := []string{}
	for _, name := range append([]string{"PATH", "TMPDIR", "SystemRoot", "TEMP", "PATHEXT"}, names...) {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	return env
}

// Scratch makes a private folder in the cache, which the caller removes.
func Scratch(cache string) (string, error) {
	parent := filepath.Join(cache, "scratch")
	Sweep(parent, "")
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return "", attest.Unavailable.Errorf("%v: set targets.cache in config.yaml to a folder that can be written", err)
	}
	return os.MkdirTemp(parent, "")
}

// Sweep removes what killed processes left in dir under a prefix. No live
// operation is a day old.
func Sweep(dir, prefix string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), prefix) {
			continue
		}
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > 24*time.Hour {
			_ = os.RemoveAll(filepath.Join(dir, entry.Name())) // the next sweep tries again
		}
	}
}
