package upstream

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/targets"
)

// OAuth is for an authorization server that needs more than its own metadata says.
type OAuth struct {
	ClientID     string         `yaml:"client_id,omitempty"` // by default, a client is registered
	ClientSecret targets.Secret `yaml:"client_secret,omitempty"`
	Scopes       []string       `yaml:"scopes,omitempty"` // by default, those that the server asks for
	Port         uint16         `yaml:"port,omitempty"`   // of the redirect; by default, any that is free
}

const loginTimeout = 10 * time.Minute

// A Person signs in with a browser, on this machine or another.
type Person struct {
	Say   func(format string, args ...any)
	Types io.Reader // where a browser elsewhere ended up
}

// Login has a person sign in to a server, and keeps the tokens in the home. If
// it fails, an earlier login stays as it was.
func (d *Driver) Login(ctx context.Context, connector string, p Person) error {
	l, err := d.link(connector)
	if err != nil {
		return err
	}
	if l.URL == "" || !l.Token.IsZero() {
		return attest.BadInput.Errorf("only a server with a url and no token in config.yaml is signed in to, and %s is not one", l.Name)
	}
	ctx, cancel := context.WithTimeout(ctx, loginTimeout)
	defer cancel()
	g := &login{Server: l.URL}
	if g.ClientSecret, err = l.OAuth.ClientSecret.Read(l.folders.Home); err != nil {
		return err
	}
	if err := l.authorize(ctx, g, p); err != nil {
		return attest.Unavailable.Errorf("cannot sign in to %s: %s", l.Name, g.secrets().Quote(err.Error()))
	}
	lock, err := l.lockLogin(ctx)
	if err != nil {
		return err
	}
	defer lock.Close()
	return l.saveLogin(g)
}

// authorize fills in a login. The SDK finds the authorization server, registers
// a client, and checks the state and the issuer of the answer.
func (l *link) authorize(ctx context.Context, g *login, p Person) error {
	client, err := l.oauthClient()
	if err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:"+strconv.Itoa(int(l.OAuth.Port)))
	if err != nil {
		return err
	}
	defer listener.Close()
	config := l.OAuth.config("http://"+listener.Addr().String()+"/callback", g.ClientSecret)
	config.Client = client
	asked := false
	config.AuthorizationCodeFetcher = func(ctx context.Context, args *auth.AuthorizationArgs) (*auth.AuthorizationResult, error) {
		if err := l.checkNamed(args.URL); err != nil {
			return nil, err
		}
		asked, g.Resource = true, queryOf(args.URL).Get("resource")
		return p.visit(ctx, args.URL, listener)
	}
	config.NewTokenSource = func(_ context.Context, c *oauth2.Config, t *oauth2.Token) (oauth2.TokenSource, error) {
		g.TokenURL, g.ClientID, g.ClientSecret = c.Endpoint.TokenURL, c.ClientID, c.ClientSecret
		g.BasicAuth = c.ClientSecret != "" && c.Endpoint.AuthStyle != oauth2.AuthStyleInParams
		g.take(t)
		return oauth2.StaticTokenSource(t), nil
	}
	handler, err := auth.NewAuthorizationCodeHandler(config)
	if err != nil {
		return err
	}
	request, challenge, err := l.challenge(ctx, client)
	if err != nil {
		return err
	}
	defer challenge.Body.Close()
	if err = handler.Authorize(ctx, request, challenge); err != nil && !asked && l.OAuth.ClientID == "" {
		return fmt.Errorf("%w (if the server takes OAuth but registers no client, give oauth.client_id in config.yaml)", err)
	}
	if err == nil && g.RefreshToken == "" {
		p.Say("The server gave no refresh token, so you must sign in again when this login expires.")
	}
	return err
}

func (o OAuth) config(redirect, secret string) *auth.AuthorizationCodeHandlerConfig {
	c := &auth.AuthorizationCodeHandlerConfig{RedirectURL: redirect, RequestRefreshToken: true, AcceptUnadvertisedIss: true}
	if len(o.Scopes) > 0 {
		c.ScopeFilter = func([]string) []string { return o.Scopes }
	}
	if o.ClientID == "" {
		c.DynamicClientRegistrationConfig = &auth.DynamicClientRegistrationConfig{Metadata: &oauthex.ClientRegistrationMetadata{
			ClientName: "Countersign", RedirectURIs: []string{redirect}, TokenEndpointAuthMethod: "none",
			GrantTypes: []string{"authorization_code", "refresh_token"}, ResponseTypes: []string{"code"},
		}}
		return c
	}
	c.PreregisteredClient = &oauthex.ClientCredentials{ClientID: o.ClientID}
	if secret != "" {
		c.PreregisteredClient.ClientSecretAuth = &oauthex.ClientSecretAuth{ClientSecret: secret}
	}
	return c
}

// challenge asks with no token, to learn where to sign in. Some servers refuse
// only calls, so any answer counts as a 401: the well-known addresses then say where.
func (l *link) challenge(ctx context.Context, client *http.Client) (*http.Request, *http.Response, error) {
	r, err := http.NewRequestWithContext(ctx, http.MethodPost, l.URL, strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"tools/list"}`))
	if err != nil {
		return nil, nil, err
	}
	r.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	reply, err := client.Do(r)
	if err != nil {
		return nil, nil, err
	}
	reply.StatusCode = http.StatusUnauthorized
	return r, reply, nil
}

// visit sends the person to a link, and waits for the redirect that answers it:
// at the listener, or pasted. One with another state is turned away.
func (p Person) visit(ctx context.Context, link string, listener net.Listener) (*auth.AuthorizationResult, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	state, redirects, pasted := queryOf(link).Get("state"), make(chan url.Values, 1), make(chan string)
	accept := func(address string) bool {
		answer := queryOf(address)
		if answer.Get("state") != state {
			return false
		}
		select {
		case redirects <- answer:
		default: // the first counts
		}
		return true
	}
	server := &http.Server{ReadHeaderTimeout: oauthTimeout, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !accept(r.RequestURI) {
			http.Error(w, "This is not the sign-in that Countersign is waiting for.", http.StatusBadRequest)
			return
		}
		const page = "Countersign has the answer. The terminal says how it went.\n"
		w.Header().Set("Content-Length", strconv.Itoa(len(page)))
		_, _ = io.WriteString(w, page) // the person may have closed the page
	})}
	go server.Serve(listener) //nolint:errcheck // if it fails, pasting still works
	defer func() {
		// A browser may hold a spare connection open, which is not worth waiting for.
		brief, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_ = server.Shutdown(brief)
	}()

	p.Say("Open this link in a browser, and sign in:\n\n  %s\n\n"+
		"A browser on another machine ends at a page of 127.0.0.1 that does not load. Paste that page's address here:", link)
	go func() {
		for lines := bufio.NewScanner(p.Types); lines.Scan(); {
			select {
			case pasted <- strings.TrimSpace(lines.Text()):
			case <-ctx.Done():
				return
			}
		}
	}()
	for {
		select {
		case line := <-pasted:
			if line != "" && !accept(line) {
				p.Say("That is not the address that this sign-in ends at. Paste all of it, with its code and state:")
			}
		case answer := <-redirects:
			if answer.Get("code") == "" {
				return nil, fmt.Errorf("the authorization server answered %s %s", cmp.Or(answer.Get("error"), "with no code"), answer.Get("error_description"))
			}
			return &auth.AuthorizationResult{Code: answer.Get("code"), State: answer.Get("state"), Iss: answer.Get("iss")}, nil
		case <-ctx.Done():
			return nil, errors.New("it was interrupted, or nobody signed in within ten minutes")
		}
	}
}

// queryOf returns the query of an address, or an empty one if it is no address.
func queryOf(address string) url.Values {
	address, _, _ = strings.Cut(address, "#")
	_, query, _ := strings.Cut(address, "?")
	values, _ := url.ParseQuery(query) // what is well formed is kept
	return values
}
