package oci

import (
	"net/http"
	"net/http/httptest"
	"testing"
)

// A recorder is a network that reaches nothing.
type recorder struct{ sent *http.Request }

func (r *recorder) RoundTrip(req *http.Request) (*http.Response, error) {
	r.sent = req
	header := http.Header{"Www-Authenticate": {`Bearer realm="https://auth.` + req.URL.Host + `/token"`}}
	return &http.Response{StatusCode: http.StatusUnauthorized, Header: header, Body: http.NoBody}, nil
}

func TestCredentialsGoOnlyToTheRegistryAndItsTokenService(t *testing.T) {
	t.Parallel()
	network := new(recorder)
	guard := &transport{next: network, registry: "https://registry.test"}
	for _, step := range [][2]string{
		{"https://auth.registry.test", "bare"}, // it has yet to be named
		{"https://registry.test", "whole"},
		{"https://auth.registry.test", "whole"},
		{"https://registry.test:8443", "bare"},
		{"https://storage.test", "bare"},
		{"https://auth.storage.test", "bare"},
		{"http://auth.registry.test", "unsent"},
		{"http://localhost", "unsent"},
	} {
		req := httptest.NewRequest(http.MethodGet, step[0], nil)
		req.SetBasicAuth("user", "password")
		network.sent = nil
		if resp, err := guard.RoundTrip(req); err == nil {
			resp.Body.Close()
		}
		got := "unsent"
		if network.sent != nil {
			got = map[bool]string{true: "bare", false: "whole"}[network.sent.Header.Get("Authorization") == ""]
		}
		if got != step[1] {
			t.Errorf("a request to %s went %s, want %s", step[0], got, step[1])
		}
	}
}
