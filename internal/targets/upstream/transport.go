package upstream

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/countersign/countersign/internal/targets"
	"github.com/countersign/countersign/internal/targets/launch"
)

func (l *link) launch(s *session) (_ mcp.Transport, err error) {
	if s.process, err = l.Ready(l.folders.Home, l.Command[0], cmp.Or(targets.InHome(l.folders.Home, l.Dir), l.folders.Work)); err != nil {
		return nil, err
	}
	cmd := s.process.Command(context.Background(), l.Command[1:]...) // it outlives the call that starts it
	s.secrets, cmd.Stderr, cmd.WaitDelay = s.process.Secrets, &s.stderr, time.Second
	return confined{&mcp.CommandTransport{Command: cmd, TerminateDuration: 2 * time.Second}, s.process}, nil
}

// A confined transport starts its server where that cannot read the home.
type confined struct {
	*mcp.CommandTransport
	process *launch.Process
}

func (t confined) Connect(ctx context.Context) (c mcp.Connection, err error) {
	err = t.process.Confine(t.Command, func() (err error) {
		c, err = t.CommandTransport.Connect(ctx)
		return err
	})
	return c, err
}

func (l *link) address(s *session) (mcp.Transport, error) {
	token, err := l.Token.Read(l.folders.Home)
	if err != nil {
		return nil, err
	}
	client, err := targets.Client(targets.InHome(l.folders.Home, l.CA), cmp.Or(l.Timeout, defaultTimeout))
	if err != nil {
		return nil, err
	}
	if token != "" {
		s.secrets = targets.Token(token)
		name, value := targets.TokenHeader(l.Header, token)
		client.Transport = credential{client.Transport, name, value}
	}
	// The SDK's retries only resume the stream of a reply, with GET.
	return &mcp.StreamableClientTransport{Endpoint: l.URL, HTTPClient: client, DisableStandaloneSSE: true}, nil
}

// A credential adds its header to each request. The client follows no redirect.
type credential struct {
	next         http.RoundTripper
	header, text string
}

func (c credential) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set(c.header, c.text)
	return c.next.RoundTrip(r)
}
