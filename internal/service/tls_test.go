package service_test

import (
	"crypto/x509"
	"encoding/pem"
	"math/big"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/testkit/clitest"
	"github.com/countersign/countersign/internal/testkit/keytest"
	"github.com/countersign/countersign/internal/testkit/servicetest"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

// selfSigned writes a certificate for this machine, and returns it.
func selfSigned(h *clitest.Home, seed string) string {
	key := keytest.Ed25519(seed)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	}
	text := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: testenv.Must(x509.CreateCertificate(nil, template, template, key.Public(), key))}))
	h.Write("tls.key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: testenv.Must(x509.MarshalPKCS8PrivateKey(key))})))
	h.Write("tls.crt", text)
	return text
}

func TestTLS(t *testing.T) {
	t.Parallel()
	admin, laptop := clitest.Init(t), clitest.New(t)
	contains(t, admin.Fails(2, attest.BadInput, "serve", "authority", "--listen", "127.0.0.1:0", "--tls-cert", admin.Path("tls.crt")), "both")
	ca := laptop.Write("ca.pem", selfSigned(admin, "first"))
	s := servicetest.Serve(t, admin, "authority", "--tls-cert", "tls.crt", "--tls-key", "tls.key")
	contains(t, s.URL, "https://")
	contains(t, laptop.Fails(6, attest.Unavailable, "join", s.URL, "--root", admin.Root), "certificate")
	pasted(admin, laptop.Must("join", s.URL, "--root", admin.Root, "--as", "dana", "--ca", ca))
	contains(t, laptop.Must("doctor"), "the TLS certificate of")

	admin.Write("tls.key", "half written")
	eventually(t, "the damage is noticed", func() bool { return strings.Contains(s.Log(), "the last one stays") })
	laptop.Must("pending")
	laptop.Write("home/ca.pem", selfSigned(admin, "second"))
	eventually(t, "the new certificate is served", func() bool { return laptop.Run("pending").Exit == 0 })
}
