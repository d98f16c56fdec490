package declared

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"net/url"
	"os/exec"
	"strings"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/targets"
)

// Check implements [targets.Checker]. It sends nothing, since any request might have an effect.
func (d *HTTP) Check(ctx context.Context) (findings []targets.Finding) {
	for _, host := range d.hosts {
		findings = append(findings, targets.Finding{Name: strings.TrimSuffix(host.URL, "/"), Claim: "accepts a connection", Err: connect(ctx, host.URL)})
	}
	return findings
}

func connect(ctx context.Context, address string) error {
	u, err := url.Parse(address)
	if err != nil {
		return err
	}
	if proxy, _ := http.ProxyFromEnvironment(&http.Request{URL: u}); proxy != nil {
		u = proxy
	}
	dialer := net.Dialer{Timeout: 10 * time.Second}
	conn, err := dialer.DialContext(ctx, "tcp", net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), u.Scheme)))
	if err != nil {
		return attest.Unavailable.Errorf("it cannot be reached: %v", err)
	}
	return conn.Close()
}

// Check implements [targets.Checker]. It runs no program.
func (d *Command) Check(context.Context) (findings []targets.Finding) {
	for _, p := range d.Programs {
		_, err := exec.LookPath(p.file(d.Folders.Home))
		findings = append(findings, targets.Finding{Name: p.Name, Claim: "is installed", Err: err})
	}
	return findings
}
