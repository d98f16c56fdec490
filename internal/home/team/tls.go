package team

import (
	"crypto"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"slices"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home"
	"github.com/countersign/countersign/internal/home/keyfile"
	"github.com/countersign/countersign/internal/text/textfile"
	"github.com/countersign/countersign/internal/transport/secure"
)

// The files of a home's TLS.
const (
	caFile      = "ca.pem"
	tlsKeyFile  = "tls.key"
	tlsCertFile = "tls.crt"
)

// tlsLife is long because nothing can renew a certificate: see [Plan.issue].
const tlsLife = 10 * 365 * 24 * time.Hour

func validity(name string, now time.Time) *x509.Certificate {
	return &x509.Certificate{Subject: pkix.Name{CommonName: name}, NotBefore: now.Add(-24 * time.Hour), NotAfter: now.Add(tlsLife), BasicConstraintsValid: true}
}

func selfSigned(c *x509.Certificate) (crypto.Signer, []byte, error) {
	key, err := keyfile.Generate(format.SchemeP256)
	if err != nil {
		return nil, nil, err
	}
	der, err := x509.CreateCertificate(rand.Reader, c, c, key.Public(), key)
	return key, der, err
}

// throwaway returns a certificate that vouches for nothing.
func throwaway(now time.Time) (tls.Certificate, error) {
	key, der, err := selfSigned(validity("Countersign, being set up", now))
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, err
}

// issue certifies each service's TLS key for the host in the plan. The key that
// signs is never stored, so its certificate vouches for these and no others.
func (p *Plan) issue(applications map[string]*application, now time.Time) (*welcome, error) {
	if !slices.ContainsFunc(services, p.issues) {
		return &welcome{CA: p.CA}, nil
	}
	ca := validity("Countersign team "+p.Root.Short(), now)
	ca.IsCA, ca.MaxPathLenZero, ca.KeyUsage = true, true, x509.KeyUsageCertSign
	key, der, err := selfSigned(ca)
	if err != nil {
		return nil, err
	}
	if ca, err = x509.ParseCertificate(der); err != nil {
		return nil, err
	}
	encode := func(der []byte) []byte { return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}) }
	w := &welcome{CA: encode(der), Certificates: map[string][]byte{}}
	for _, service := range services {
		if !p.issues(service) {
			continue
		}
		public, err := x509.ParsePKIXPublicKey(applications[service].TLS)
		if err != nil {
			return nil, attest.BadInput.Errorf("the %s presented no TLS key that can be read", service)
		}
		c := validity("Countersign "+service, now)
		c.KeyUsage, c.ExtKeyUsage = x509.KeyUsageDigitalSignature, []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
		if host, _ := p.address(service); net.ParseIP(host) != nil {
			c.IPAddresses = []net.IP{net.ParseIP(host)}
		} else {
			c.DNSNames = []string{host}
		}
		if der, err = x509.CreateCertificate(rand.Reader, c, ca, public, key); err != nil {
			return nil, err
		}
		w.Certificates[service] = encode(der)
	}
	return w, nil
}

// install saves what a welcome has for a home.
func (w *welcome) install(h *home.Home, seat string) error {
	for name, data := range map[string][]byte{caFile: w.CA, tlsCertFile: w.Certificates[seat]} {
		if len(data) == 0 {
			continue
		}
		if err := textfile.Replace(h.Path(name), data, 0o644); err != nil {
			return err
		}
	}
	return nil
}

// ReadCA returns the certificates in a PEM file, and leaves out any key that lies beside them.
func ReadCA(path string) (certificates []byte, _ error) {
	if _, err := secure.Trusting(path); err != nil {
		return nil, err
	}
	text, err := textfile.Read(path, format.MaxPayload)
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			certificates = append(certificates, pem.EncodeToMemory(block)...)
		}
	}
	return certificates, err
}
