package service

import (
	"crypto/tls"
	"testing"
	"time"

	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home"
	"github.com/countersign/countersign/internal/transport/wire"
)

func TestPlainHTTPStaysOnThisMachine(t *testing.T) {
	const url = "https://gateway.example"
	for _, c := range []struct {
		host    string
		tls, ok bool
		config  home.Serve
	}{
		{host: "127.0.0.1", ok: true},
		{host: "::1", ok: true},
		{host: "localhost", ok: true},
		{host: "", config: home.Serve{URL: url}},
		{host: "0.0.0.0", config: home.Serve{URL: url}},
		{host: "gateway.example"},
		{host: "gateway.example", tls: true, ok: true},
		{host: "0.0.0.0", tls: true}, // and no URL to announce
		{host: "0.0.0.0", tls: true, config: home.Serve{URL: url}, ok: true},
		{host: "0.0.0.0", config: home.Serve{Proxied: true, URL: url}, ok: true},
		{host: "0.0.0.0", config: home.Serve{Proxied: true, URL: "http://gateway.example"}},
	} {
		s := &Server{config: c.config}
		if c.tls {
			s.tls = new(tls.Config)
		}
		if err := s.checkExposure(wire.Gateway, c.host); (err == nil) != c.ok {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

func TestANonceIsKeptForAsLongAsItsRequestCouldPass(t *testing.T) {
	start := format.At(time.Now())
	for offset := format.Time(0); offset < 300; offset += 7 {
		var n nonces
		n.first("key", "earlier", start)
		n.first("key", "nonce", start+offset)
		for now := start + offset; now < (start + offset).Add(2*format.Skew); now++ {
			n.first("key", format.Nonce(), now)
		}
		if n.first("key", "nonce", (start + offset).Add(2*format.Skew)) {
			t.Fatalf("a nonce from second %d was forgotten", offset)
		}
	}
}
