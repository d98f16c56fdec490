package targets

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/text/textfile"
)

// Client returns an HTTP client that sends each request once. If caFile is set,
// it trusts the authorities in that PEM file and no others. With no timeout, a
// transfer may take an hour, but its answer must begin within a minute.
func Client(caFile string, timeout time.Duration) (*http.Client, error) {
	transport := &http.Transport{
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
	if caFile != "" {
		pem, err := textfile.Read(caFile, format.MaxPayload)
		if err != nil {
			return nil, attest.BadInput.Errorf("cannot read a target's ca: %v", err)
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
		if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(pem) {
			return nil, attest.BadInput.Errorf("%s holds no PEM certificate", caFile)
		}
	}
	return &http.Client{
		Transport:     transport,
		Timeout:       cmp.Or(timeout, time.Hour),
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}, nil
}
