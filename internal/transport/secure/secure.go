// Package secure says when a connection is protected: it stays on this
// machine, or a trusted authority vouches for its far end.
package secure

import (
	"crypto/tls"
	"crypto/x509"
	"net/netip"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/text/textfile"
)

// Loopback reports whether a host is this machine. It resolves no name.
func Loopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && address.IsLoopback()
}

// Trusting returns a client's configuration that trusts the authorities in a
// PEM file and no others. With no file, it trusts the system's.
func Trusting(caFile string) (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if caFile == "" {
		return config, nil
	}
	pem, err := textfile.Read(caFile, format.MaxPayload)
	if err != nil {
		return nil, attest.BadInput.Errorf("cannot read a ca: %v", err)
	}
	config.RootCAs = x509.NewCertPool()
	if !config.RootCAs.AppendCertsFromPEM(pem) {
		return nil, attest.BadInput.Errorf("%s holds no PEM certificate", caFile)
	}
	return config, nil
}
