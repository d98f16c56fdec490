package oci

import (
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/targets"
)

var realmParameter = regexp.MustCompile(`(?i)\brealm="([^"]*)"`)

// A transport carries every request of a repository. It lets credentials go
// only to the registry and to the token service that the registry names.
type transport struct {
	next     http.RoundTripper
	registry string // as an origin

	mu       sync.Mutex
	realm    string          // the token service's origin
	accepted string          // the last Authorization that the registry took
	secrets  targets.Secrets // all that has been sent
}

// origin returns the scheme and host of an address that is protected in transit.
func origin(u *url.URL) (string, error) {
	u, err := targets.ParseURL(u.String())
	if err != nil {
		return "", err
	}
	return u.Scheme + "://" + u.Host, nil
}

func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	to, err := origin(req.URL)
	if err == nil && req.URL.Scheme != "https" && strings.HasPrefix(t.registry, "https:") {
		err = attest.BadInput.Errorf("the registry leads on to %s, which is not protected in transit", to)
	}
	if err != nil {
		if req.Body != nil {
			_ = req.Body.Close()
		}
		return nil, err
	}
	if !t.trusts(to) {
		req = req.Clone(req.Context())
		req.Header.Del("Authorization")
	}
	authorization := req.Header.Get("Authorization")
	t.hide(authorization)
	resp, err := t.next.RoundTrip(req)
	if err == nil && to == t.registry {
		t.learn(authorization, resp)
	}
	return resp, err
}

func (t *transport) trusts(origin string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return origin == t.registry || origin == t.realm
}

// learn notes what the registry made of a request's Authorization.
func (t *transport) learn(authorization string, resp *http.Response) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if resp.StatusCode != http.StatusUnauthorized {
		if authorization != "" {
			t.accepted = authorization
		}
		return
	}
	if found := realmParameter.FindStringSubmatch(resp.Header.Get("Www-Authenticate")); found != nil {
		if u, err := url.Parse(found[1]); err == nil {
			t.realm, _ = origin(u) // a realm that is only a name is no service
		}
	}
}

func (t *transport) authorization() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.accepted
}

// hide keeps credentials out of all that quote returns.
func (t *transport) hide(credentials ...string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, c := range credentials {
		if c != "" {
			t.secrets = append(t.secrets, targets.Token(c)...)
		}
	}
}

func (t *transport) quote(text string) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.secrets.Quote(text)
}
