package targets

import (
	"cmp"
	"net/http"
	"time"

	"github.com/countersign/countersign/internal/transport/secure"
)

// Client returns an HTTP client that sends each request once. If caFile is set,
// it trusts the authorities in that PEM file and no others. With no timeout, a
// transfer may take an hour, but its answer must begin within a minute.
func Client(caFile string, timeout time.Duration) (*http.Client, error) {
	trust, err := secure.Trusting(caFile)
	if err != nil {
		return nil, err
	}
	transport := &http.Transport{
		TLSClientConfig:       trust,
		Proxy:                 http.ProxyFromEnvironment,
		TLSHandshakeTimeout:   20 * time.Second,
		ResponseHeaderTimeout: cmp.Or(timeout, time.Minute),
		// net/http sends a request again if a reused connection fails or an
		// HTTP/2 stream is refused, so it gets neither.
		DisableKeepAlives: true,
		Protocols:         new(http.Protocols),
		// A digest must be of the bytes as they are stored.
		DisableCompression: true,
	}
	transport.Protocols.SetHTTP1(true)
	return &http.Client{
		Transport:     transport,
		Timeout:       cmp.Or(timeout, time.Hour),
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}, nil
}

// TokenHeader returns the header that carries a token: the one that config.yaml
// names, with the token as it is, or else Authorization with a bearer token.
func TokenHeader(header, token string) (name, value string) {
	if header == "" {
		return "Authorization", "Bearer " + token
	}
	return header, token
}
