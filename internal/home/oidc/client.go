package oidc

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/targets"
	"github.com/countersign/countersign/internal/transport/secure"
)

// patience is for one request. Two of them fit in the time that a trade may take.
const patience = 10 * time.Second

// client returns one that follows no redirect, and takes only a 200 of a bounded size.
func (c Config) client(home string) (*http.Client, error) {
	client, err := targets.Client(targets.InHome(home, c.CA), patience)
	if err != nil {
		return nil, err
	}
	client.Transport = transport{c, home, client.Transport}
	return client, nil
}

type transport struct {
	Config
	home string
	next http.RoundTripper
}

func (t transport) RoundTrip(r *http.Request) (*http.Response, error) {
	listed := sameOrigin(r.URL, t.URL) || sameOrigin(r.URL, t.Keys)
	if r.URL.Scheme != "https" && (!listed || !secure.Loopback(r.URL.Hostname())) {
		return nil, errors.New("the address is not https")
	}
	if listed && !t.Token.IsZero() {
		token, err := t.Token.Read(t.home)
		if err != nil {
			return nil, errors.New("the token that config.yaml names for it cannot be read")
		}
		r = r.Clone(r.Context())
		r.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := t.next.RoundTrip(r)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		response.Body.Close()
		return nil, fmt.Errorf("it answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	response.Body = http.MaxBytesReader(nil, response.Body, format.MaxPayload)
	return response, nil
}

func sameOrigin(u *url.URL, text string) bool {
	other, err := url.Parse(text)
	return err == nil && other.Scheme == u.Scheme && other.Host == u.Host
}
