package upstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/countersign/countersign/internal/targets"
)

// address readies a server that speaks streamable HTTP.
func (l *link) address(s *session) (mcp.Transport, error) {
	token, err := l.Token.Read(l.folders.Home)
	if err != nil {
		return nil, err
	}
	client, err := targets.Client(targets.InHome(l.folders.Home, l.CA), cmp.Or(l.Timeout, defaultTimeout))
	if err != nil {
		return nil, err
	}
	if token == "" {
		client.Transport = signedIn{client.Transport, s}
	} else {
		s.known = targets.Token(token)
		name, value := targets.TokenHeader(l.Header, token)
		client.Transport = credential{client.Transport, name, value}
	}
	client.Transport = mirror{client.Transport}
	// The SDK's retries only resume the stream of a reply, with GET. It gets no
	// OAuth handler, since with one it sends any request again after a 401.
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

type harmlessKey struct{}

// harmless marks a context whose requests only connect or list, and so may be sent twice.
func harmless(ctx context.Context) context.Context {
	return context.WithValue(ctx, harmlessKey{}, true)
}

// signedIn adds the access token of the server's login, if it has one. Only a
// harmless request renews the token or is sent again. Each call follows a list,
// so it finds a token that has just been accepted.
type signedIn struct {
	next    http.RoundTripper
	session *session
}

func (t signedIn) RoundTrip(r *http.Request) (*http.Response, error) {
	l := t.session.link
	held, err := l.loadLogin()
	if err != nil {
		return nil, err
	}
	renewable := held.RefreshToken != "" && r.Context().Value(harmlessKey{}) != nil
	if renewable && held.due() {
		if held, err = l.renewLogin(r.Context(), held); err != nil {
			return nil, err
		}
		renewable = false
	}
	reply, err := t.send(r, held)
	if errors.Is(err, errUnauthorized) && renewable && r.GetBody != nil {
		if held, err = l.renewLogin(r.Context(), held); err != nil {
			return nil, err
		}
		r = r.Clone(r.Context())
		if r.Body, err = r.GetBody(); err != nil {
			return nil, err
		}
		reply, err = t.send(r, held)
	}
	if errors.Is(err, errUnauthorized) {
		return nil, l.signInAgain(err)
	}
	return reply, err
}

var errUnauthorized = errors.New("the server answered 401 Unauthorized")

func (t signedIn) send(r *http.Request, held *login) (*http.Response, error) {
	next := t.next
	if held.AccessToken != "" {
		t.session.learn(held.secrets())
		next = credential{next, "Authorization", "Bearer " + held.AccessToken}
	}
	reply, err := next.RoundTrip(r)
	if err == nil && reply.StatusCode == http.StatusUnauthorized {
		_ = reply.Body.Close() // it was only read from
		return nil, errUnauthorized
	}
	return reply, err
}

func (l *link) signInAgain(why error) error {
	return fmt.Errorf("%w: sign in with `countersign mcp login %s`, in the home that lists the server", why, l.Name)
}
