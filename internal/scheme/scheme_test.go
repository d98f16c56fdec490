package scheme_test

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/pem"
	"slices"
	"strings"
	"testing"

	"github.com/hiddeco/sshsig"
	"golang.org/x/crypto/ssh"
	"pgregory.net/rapid"

	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home/keyfile"
	"github.com/countersign/countersign/internal/scheme"
	"github.com/countersign/countersign/internal/testkit/keytest"
	"github.com/countersign/countersign/internal/testkit/testenv"
	"github.com/countersign/countersign/keys"
)

var message = []byte("message")

// everyWay returns each way in which a seed's two keys can sign.
func everyWay(seed string) (signers []keytest.Signer) {
	for _, key := range []crypto.Signer{keytest.Ed25519(seed), keytest.P256(seed)} {
		signers = append(signers, keytest.Plain(key), keytest.SSH(key), keytest.FIDO(key, keytest.Touched), keytest.WebAuthn(key, keytest.Touched))
	}
	return signers
}

func TestASignatureCountsOnlyForItsKeySchemeAndMessage(t *testing.T) {
	signers := slices.Concat(everyWay("alice"), everyWay("bob"))
	for i, s := range signers {
		sig := testenv.Must(s.Sign(message))
		for j, other := range signers {
			if scheme.Verifier(other.Key, "").Verify(message, sig) != (i == j) {
				t.Errorf("signature %d (%s) under key %d (%s): want %v", i, s.Key.Scheme, j, other.Key.Scheme, i == j)
			}
		}
		v := scheme.Verifier(s.Key, "")
		if v.Verify([]byte("massage"), sig) || v.Verify(message, nil) || v.Verify(message, append(sig, 0)) {
			t.Errorf("signature %d (%s) counts though altered", i, s.Key.Scheme)
		}
	}
}

func TestACutSignatureNeverCounts(t *testing.T) {
	signers := everyWay("alice")
	rapid.Check(t, func(t *rapid.T) {
		s := signers[rapid.IntRange(0, len(signers)-1).Draw(t, "signer")]
		message := rapid.SliceOf(rapid.Byte()).Draw(t, "message")
		sig, v := testenv.Must(s.Sign(message)), scheme.Verifier(s.Key, "")
		if !v.Verify(message, sig) || v.Verify(message, sig[:rapid.IntRange(0, len(sig)-1).Draw(t, "length")]) {
			t.Fatalf("%s: %x", s.Key.Scheme, sig)
		}
	})
}

func TestPresence(t *testing.T) {
	check := func(s keytest.Signer, counts ...string) {
		t.Helper()
		sig := testenv.Must(s.Sign(message))
		for _, presence := range []string{"", "touch", "verified", "misspelt"} {
			if want := slices.Contains(counts, presence); scheme.Verifier(s.Key, presence).Verify(message, sig) != want {
				t.Errorf("%s with presence %q: want %v", s.Key.Scheme, presence, want)
			}
		}
	}
	for _, key := range []crypto.Signer{keytest.Ed25519("a"), keytest.P256("a")} {
		check(keytest.Plain(key), "")
		check(keytest.SSH(key), "")
		for _, token := range []func(crypto.Signer, byte) keytest.Signer{keytest.FIDO, keytest.WebAuthn} {
			check(token(key, 0))
			check(token(key, keytest.Verified))
			check(token(key, keytest.Touched), "", "touch")
			check(token(key, keytest.Touched|keytest.Verified), "", "touch", "verified")
		}
	}
}

func TestFIDOSignsItsFlagsAndApplication(t *testing.T) {
	s := keytest.FIDO(keytest.Ed25519("a"), keytest.Touched)
	sig := testenv.Must(s.Sign(message))
	elsewhere := s.Key
	elsewhere.Application = "ssh:other"
	if scheme.Verifier(elsewhere, "").Verify(message, sig) {
		t.Error("it counts for another application")
	}
	sig[len(sig)-5] |= keytest.Verified // before the four bytes of the counter
	if scheme.Verifier(s.Key, "verified").Verify(message, sig) {
		t.Error("a flag can be raised after signing")
	}
}

func TestSSHNamespaceAndHash(t *testing.T) {
	key := keytest.Ed25519("a")
	v := scheme.Verifier(keytest.SSH(key).Key, "")
	for namespace, want := range map[string]bool{format.SSHNamespace: true, "git": false} {
		for _, hash := range sshsig.SupportedHashAlgorithms() {
			sig := testenv.Must(sshsig.Sign(bytes.NewReader(message), testenv.Must(ssh.NewSignerFromKey(key)), hash, namespace))
			if v.Verify(message, sig.Marshal()) != want {
				t.Errorf("namespace %s with %s: want %v", namespace, hash, want)
			}
			if sig.Version = 2; v.Verify(message, sig.Marshal()) {
				t.Error("an unknown version counts")
			}
		}
	}
}

// These parts are not signed, so only a check refuses them, as ssh-keygen does.
func TestSSHLabelsMustBeRight(t *testing.T) {
	key := keytest.Ed25519("a")
	for _, s := range []keytest.Signer{keytest.SSH(key), keytest.FIDO(key, keytest.Touched)} {
		for name, edit := range map[string]func(*sshsig.Signature){
			"nothing":       func(*sshsig.Signature) {},
			"namespace":     func(s *sshsig.Signature) { s.Namespace = "git" },
			"algorithm":     func(s *sshsig.Signature) { s.Signature.Format = ssh.KeyAlgoECDSA256 },
			"trailing data": func(s *sshsig.Signature) { s.Signature.Rest = append(s.Signature.Rest, 0) },
		} {
			sig := testenv.Must(sshsig.ParseSignature(testenv.Must(s.Sign(message))))
			edit(sig)
			if scheme.Verifier(s.Key, "").Verify(message, sig.Marshal()) != (name == "nothing") {
				t.Errorf("application %q: misjudged after a change to %s", s.Key.Application, name)
			}
		}
	}
}

func TestSSHSIGVectors(t *testing.T) {
	dir := testenv.Vectors(t, "sshsig")
	data := testenv.ReadFile(t, dir, "signed-data")
	for _, name := range []string{"ed25519", "ed25519_sk", "ecdsa", "ecdsa_sk", "ecdsa_sk_webauthn"} {
		key := testenv.Must(keyfile.ParsePublic(testenv.ReadFile(t, dir, name+".pub")))
		block, _ := pem.Decode(testenv.ReadFile(t, dir, name+".sig"))
		if !scheme.VerifySSH(key, "unittest", data, block.Bytes) {
			t.Errorf("%s does not verify", name)
		}
		if scheme.VerifySSH(key, "unittest", message, block.Bytes) || scheme.Verifier(key, "").Verify(data, block.Bytes) {
			t.Errorf("%s verifies for another message or namespace", name)
		}
	}
}

func TestWebAuthn(t *testing.T) {
	key := keytest.P256("a")
	v := scheme.Verifier(keytest.WebAuthn(key, 0).Key, "")
	auth := func(flags byte) []byte { return keytest.AuthenticatorData(keytest.RPID, keytest.Touched|flags) }
	client := func(edit ...string) []byte {
		return []byte(strings.NewReplacer(edit...).Replace(string(keytest.ClientData(message))))
	}
	for name, c := range map[string]struct {
		auth, client []byte
		want         bool
	}{
		"plain":               {auth(0), client(), true},
		"synced":              {auth(keytest.BackupEligible | keytest.BackedUp), client(), true},
		"extensions":          {append(auth(0x80), 0xa0), client(), true},
		"other members":       {auth(0), client(`"crossOrigin":false`, `"more":1`), true},
		"impossible backup":   {auth(keytest.BackedUp), client(), false},
		"short":               {auth(0)[:36], client(), false},
		"other relying party": {keytest.AuthenticatorData("other.example", keytest.Touched), client(), false},
		"enrolment":           {auth(0), client("webauthn.get", "webauthn.create"), false},
		"other origin":        {auth(0), client(keytest.Origin, keytest.Origin+":8443"), false},
		"two origins":         {auth(0), client(`{`, `{"origin":"https://other.example",`), false},
		"in a frame":          {auth(0), client("false", "true"), false},
		"other challenge":     {auth(0), keytest.ClientData(nil), false},
	} {
		if v.Verify(message, keytest.Assert(key, c.auth, c.client)) != c.want {
			t.Errorf("%s: want %v", name, c.want)
		}
	}
}

func TestRawECDSA(t *testing.T) {
	key := keytest.P256("a")
	digest := crypto.SHA256.New()
	digest.Write(message)
	r, s, err := ecdsa.Sign(rand.Reader, key, digest.Sum(nil))
	sig := append(testenv.Must(r, err).FillBytes(make([]byte, 32)), s.FillBytes(make([]byte, 32))...)
	if v := testenv.Must(keys.NewVerifier(key.Public())); !v.Verify(message, sig) || v.Verify(nil, sig) || v.Verify(message, make([]byte, 64)) {
		t.Error("r||s is misjudged")
	}
}

func TestOtherCurvesAreRefused(t *testing.T) {
	key := testenv.Must(ecdsa.GenerateKey(elliptic.P384(), rand.Reader))
	if _, err := keys.NewSigner(key); err == nil {
		t.Error("a P-384 key signs")
	}
	if _, err := keys.NewVerifier(key.Public()); err == nil {
		t.Error("a P-384 key verifies")
	}
}

func FuzzSignature(f *testing.F) {
	signers := everyWay("alice")
	for i, s := range signers {
		f.Add(uint(i), testenv.Must(s.Sign(message)))
	}
	f.Fuzz(func(t *testing.T, i uint, sig []byte) {
		key := signers[i%uint(len(signers))].Key
		if scheme.Verifier(key, "").Verify([]byte("never signed"), sig) || scheme.Verifier(key, "verified").Verify(message, sig) {
			t.Errorf("%x says more than was signed", sig)
		}
	})
}
