package upstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/gofrs/flock"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/targets"
	"github.com/countersign/countersign/internal/text/textfile"
)

// loginsDir is where a home keeps each server's login.
const loginsDir = "logins"

// oauthTimeout limits each request to an authorization server.
const oauthTimeout = 20 * time.Second

// A login is what signing in to a server gave, and all that it takes to renew
// that. It is read at each use, since other processes share it.
type login struct {
	Server   string `json:"server"`   // the only address that gets the access token
	Resource string `json:"resource"` // as the authorization server knows that

	TokenURL     string `json:"token_url"`
	ClientID     string `json:"client_id"`
	ClientSecret string `json:"client_secret,omitempty"`
	BasicAuth    bool   `json:"basic_auth,omitzero"` // how the client names itself; otherwise in the form

	AccessToken  string    `json:"access_token"`
	RefreshToken string    `json:"refresh_token,omitempty"`
	RenewAt      time.Time `json:"renew_at,omitzero"`
}

// take keeps a new token, which is due shortly before it expires.
func (g *login) take(t *oauth2.Token) {
	g.AccessToken, g.RefreshToken, g.RenewAt = t.AccessToken, cmp.Or(t.RefreshToken, g.RefreshToken), time.Time{}
	if !t.Expiry.IsZero() {
		g.RenewAt = t.Expiry.Add(-min(time.Minute, time.Until(t.Expiry)/2))
	}
}

func (g *login) due() bool { return !g.RenewAt.IsZero() && time.Now().After(g.RenewAt) }

func (g *login) secrets() targets.Secrets {
	return targets.Secrets{g.AccessToken, g.RefreshToken, g.ClientSecret}
}

func (l *link) loginPath() string {
	return filepath.Join(l.folders.Home, loginsDir, url.QueryEscape(l.Name)+".json")
}

// loadLogin returns an empty login if nobody has signed in to the server's present address.
func (l *link) loadLogin() (*login, error) {
	data, err := textfile.Read(l.loginPath(), format.MaxPayload)
	if errors.Is(err, fs.ErrNotExist) {
		return new(login), nil
	}
	if err != nil {
		return nil, err
	}
	g := new(login)
	if json.Unmarshal(data, g) != nil { // the error might quote a token
		return nil, l.signInAgain(fmt.Errorf("%s is damaged", l.loginPath()))
	}
	if g.Server != l.URL {
		return new(login), nil
	}
	return g, nil
}

// saveLogin is for the holder of the lock.
func (l *link) saveLogin(g *login) error {
	data, err := json.Marshal(g)
	if err != nil {
		return err
	}
	return textfile.Replace(l.loginPath(), data, 0o600)
}

// lockLogin waits until no other caller, in any process, is changing the login.
func (l *link) lockLogin(ctx context.Context) (*flock.Flock, error) {
	if err := os.MkdirAll(filepath.Dir(l.loginPath()), 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(l.loginPath() + ".lock")
	if _, err := lock.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		return nil, fmt.Errorf("cannot lock %s: %w", l.loginPath(), err)
	}
	return lock, nil
}

// renewLogin returns a login in place of a stale one. A refresh token may work
// only once, and a second use may end the login, so it is spent under the lock,
// and only if nobody else has renewed meanwhile.
func (l *link) renewLogin(ctx context.Context, stale *login) (*login, error) {
	lock, err := l.lockLogin(ctx)
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	g, err := l.loadLogin()
	if err != nil || g.AccessToken != stale.AccessToken || g.RefreshToken != stale.RefreshToken {
		return g, err
	}
	// If the next token could not be kept, this one is better left unspent.
	if err := l.saveLogin(g); err != nil {
		return nil, fmt.Errorf("cannot renew the login: %w", err)
	}
	// For the same reason the answer is awaited, even if the caller has gone.
	token, err := l.refresh(context.WithoutCancel(ctx), g)
	if err != nil {
		return nil, err
	}
	g.take(token)
	return g, l.saveLogin(g)
}

func (l *link) refresh(ctx context.Context, g *login) (*oauth2.Token, error) {
	client, err := l.oauthClient()
	if err != nil {
		return nil, err
	}
	// Only this Config lets a refresh name its resource, as MCP requires. With
	// its style left open, it would send a failed request again in the other.
	grant := clientcredentials.Config{
		ClientID: g.ClientID, ClientSecret: g.ClientSecret, TokenURL: g.TokenURL, AuthStyle: oauth2.AuthStyleInParams,
		EndpointParams: url.Values{"grant_type": {"refresh_token"}, "refresh_token": {g.RefreshToken}, "resource": {g.Resource}},
	}
	if g.BasicAuth {
		grant.AuthStyle = oauth2.AuthStyleInHeader
	}
	token, err := grant.Token(context.WithValue(ctx, oauth2.HTTPClient, client))
	if err == nil {
		return token, nil
	}
	refusal, answered := errors.AsType[*oauth2.RetrieveError](err)
	if !answered {
		return nil, fmt.Errorf("cannot renew the login: %s", g.secrets().Quote(err.Error()))
	}
	// The rest of the answer is left out, since it might hold a token that is not known here.
	status := refusal.Response.StatusCode
	err = fmt.Errorf("cannot renew the login: the authorization server answered %d %s", status, g.secrets().Quote(refusal.ErrorCode))
	if status >= http.StatusInternalServerError || status == http.StatusTooManyRequests {
		return nil, err
	}
	return nil, l.signInAgain(err)
}

// oauthClient returns the client for the addresses that a server names.
func (l *link) oauthClient() (*http.Client, error) {
	client, err := targets.Client(targets.InHome(l.folders.Home, l.CA), oauthTimeout)
	if err != nil {
		return nil, err
	}
	client.Transport = protected{client.Transport, l}
	return client, nil
}

// A protected transport goes only where [link.checkNamed] allows.
type protected struct {
	next http.RoundTripper
	link *link
}

func (p protected) RoundTrip(r *http.Request) (*http.Response, error) {
	if err := p.link.checkNamed(r.URL.String()); err != nil {
		return nil, err
	}
	return p.next.RoundTrip(r)
}

// checkNamed checks an address that the server named. Plain HTTP is for
// loopback, and only a server that is reached so itself may point there.
func (l *link) checkNamed(address string) error {
	named, err := targets.ParseURL(address)
	if err != nil {
		return err
	}
	if own, err := targets.ParseURL(l.URL); err != nil || own.Scheme == "https" && named.Scheme != "https" {
		return fmt.Errorf("the server names %s, which is not https", named.Host)
	}
	return nil
}
