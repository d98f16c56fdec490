package keyfile_test

import (
	"bytes"
	"crypto"
	"crypto/rand"
	"crypto/x509"
	"reflect"
	"slices"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home/keyfile"
	"github.com/countersign/countersign/internal/testkit/keytest"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

func publicKeys() (all []format.Key) {
	for _, key := range []crypto.Signer{keytest.Ed25519("a"), keytest.P256("a")} {
		all = append(all, keytest.Plain(key).Key, keytest.SSH(key).Key, keytest.FIDO(key, 0).Key, keytest.WebAuthn(key, 0).Key)
	}
	return all
}

func TestPublicKeysRoundTrip(t *testing.T) {
	for _, want := range publicKeys() {
		for _, data := range asSaved(testenv.Must(keyfile.MarshalPublic(want))) {
			if got, err := keyfile.ParsePublic(data); err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("%q: got %+v, %v", data, got, err)
			}
		}
	}
}

func TestParsePublicRefuses(t *testing.T) {
	key := keytest.Ed25519("a")
	line, block := testenv.Must(keyfile.MarshalPublic(keytest.SSH(key).Key)), testenv.Must(keyfile.MarshalPublic(keytest.Plain(key).Key))
	passkey := testenv.Must(keyfile.MarshalPublic(keytest.WebAuthn(key, 0).Key))
	authority := testenv.Must(ssh.NewSignerFromKey(key))
	cert := &ssh.Certificate{Key: authority.PublicKey(), CertType: ssh.UserCert, ValidPrincipals: []string{"alice"}}
	if err := cert.SignCert(rand.Reader, authority); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		data []byte
		want string
	}{
		{nil, "no public key found"},
		{line[:40], "no public key found"},
		{slices.Concat(line, line, block), "3 public keys"},
		{slices.Concat(block, armor("PRIVATE KEY", testenv.Must(x509.MarshalPKCS8PrivateKey(key)))), "this is a private key"},
		{ssh.MarshalAuthorizedKey(cert), "SSH certificate"},
		{armor("PUBLIC KEY", []byte("x")), "damaged"},
		{armor("RSA PUBLIC KEY", []byte("x")), "RSA"},
		{bytes.ReplaceAll(passkey, []byte("Origin:"), []byte("From:")), "Origin"},
		{bytes.ReplaceAll(passkey, []byte(" V1 "), []byte(" V2 ")), "newer format"},
	} {
		_, err := keyfile.ParsePublic(c.data)
		wantError(t, err, c.want)
	}
}

func TestMarshalPublicRefusesWhatItWouldChange(t *testing.T) {
	passkey := keytest.New(format.SchemeWebAuthn, "a").Key
	passkey.Credential += "\nOrigin: https://other.example"
	for _, key := range []format.Key{{}, {Scheme: format.SchemeSSH}, {Scheme: format.SchemeEd25519, Public: passkey.Public}, passkey} {
		if text, err := keyfile.MarshalPublic(key); err == nil {
			t.Errorf("wrote %s", text)
		}
	}
}

func FuzzPublic(f *testing.F) {
	for _, key := range publicKeys() {
		f.Add(testenv.Must(keyfile.MarshalPublic(key)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if key, err := keyfile.ParsePublic(data); err == nil {
			if _, err := key.Parse(); err != nil {
				t.Errorf("%q gives a key that cannot verify: %v", data, err)
			}
		}
	})
}
