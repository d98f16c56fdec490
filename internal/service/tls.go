package service

import (
	"context"
	"crypto/tls"
	"sync/atomic"

	"github.com/countersign/countersign/attest"
)

// tlsConfig returns nil for a service with no certificate. It reads the files
// again at each tick, and keeps the last good pair while they are half replaced.
func (s *Server) tlsConfig() (*tls.Config, error) {
	c := s.config
	if (c.TLSCert == "") != (c.TLSKey == "") {
		return nil, attest.BadInput.Errorf("TLS needs both a certificate and its key")
	} else if c.TLSCert == "" {
		return nil, nil //nolint:nilnil // no TLS
	}
	var current atomic.Pointer[tls.Certificate]
	load := func() error {
		pair, err := tls.LoadX509KeyPair(s.Home.Path(c.TLSCert), s.Home.Path(c.TLSKey))
		if err == nil {
			current.Store(&pair)
		}
		return err
	}
	if err := load(); err != nil {
		return nil, attest.BadInput.Errorf("the TLS certificate %s and its key %s: %v", c.TLSCert, c.TLSKey, err)
	}
	s.Go(func(ctx context.Context) {
		var last error
		every(ctx, tick, func(context.Context) {
			err := load()
			if err != nil && last == nil {
				s.Log.Warn("the TLS certificate cannot be read, so the last one stays", "error", err)
			}
			last = err
		})
	})
	return &tls.Config{
		MinVersion:     tls.VersionTLS12,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return current.Load(), nil },
	}, nil
}
