package keyfile_test

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/youmark/pkcs8"
	"golang.org/x/crypto/ssh"
	"golang.org/x/text/encoding/unicode"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home/keyfile"
	"github.com/countersign/countersign/internal/testkit/keytest"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

const secret = "correct-horse"

func typed(passphrase string) func() ([]byte, error) {
	return func() ([]byte, error) { return []byte(passphrase), nil }
}

func idOf(key crypto.Signer) attest.ID { return testenv.Must(format.NewKey(key.Public())).ID() }

func save(t testing.TB, data []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "key")
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func armor(blockType string, data []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: blockType, Bytes: data})
}

// run runs a command line, in which an empty pair of quotes is an empty word.
func run(t *testing.T, dir, line string) {
	t.Helper()
	words := strings.Fields(line)
	for i := range words {
		words[i] = strings.Trim(words[i], `"`)
	}
	cmd := exec.CommandContext(t.Context(), testenv.Program(t, words[0]), words[1:]...)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", line, err, out)
	}
}

// asSaved returns a file as editors and shells may leave it.
func asSaved(data []byte) [][]byte {
	crlf := bytes.ReplaceAll(data, []byte("\n"), []byte("\r\n"))
	return [][]byte{
		data,
		bytes.TrimSpace(data),
		slices.Concat([]byte("\ufeff"), crlf),
		slices.Concat([]byte("\n# a comment\n"), data, []byte("\n\n")),
		testenv.Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(crlf)),
	}
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

// wantKey reads a key file, which has the passphrase secret if it is encrypted.
func wantKey(t *testing.T, path string, encrypted bool, want attest.ID) {
	t.Helper()
	asked := 0
	key, err := keyfile.Read(path, func() ([]byte, error) { asked++; return []byte(secret), nil })
	if err != nil || idOf(key) != want {
		t.Fatalf("it is not the key that was saved: %v", err)
	}
	if asked > 1 || (asked == 1) != encrypted {
		t.Errorf("asked %d times for the passphrase", asked)
	}
	if encrypted {
		if _, err := keyfile.Read(path, typed("wrong")); !errors.Is(err, keyfile.ErrPassphrase) {
			t.Errorf("under a wrong passphrase: %v", err)
		}
	}
}

func TestWriteAndRead(t *testing.T) {
	for scheme, passphrase := range map[string]string{format.SchemeEd25519: secret, format.SchemeP256: ""} {
		key, path := testenv.Must(keyfile.Generate(scheme)), filepath.Join(t.TempDir(), "key")
		if got := testenv.Must(format.NewKey(key.Public())).Scheme; got != scheme {
			t.Errorf("generated %s for %s", got, scheme)
		}
		if err := keyfile.Write(path, key, []byte(passphrase)); err != nil {
			t.Fatal(err)
		}
		if mode := testenv.Must(os.Stat(path)).Mode(); mode != 0o600 && runtime.GOOS != "windows" {
			t.Errorf("the mode is %s", mode)
		}
		if err := keyfile.Write(path, testenv.Must(keyfile.Generate(scheme)), nil); !errors.Is(err, fs.ErrExist) {
			t.Errorf("writing over it: %v", err)
		}
		wantKey(t, path, passphrase != "", idOf(key))
	}
	_, err := keyfile.Generate("rsa")
	wantError(t, err, "choose ed25519 or ecdsa-p256")
}

func TestKeysFromOtherPrograms(t *testing.T) {
	const keygen, public = "ssh-keygen -q -a 1 -f key ", "; openssl pkey -in key -passin pass:" + secret + " -pubout -out key.pub"
	for _, script := range []string{
		keygen + `-t ed25519 -N ""`,
		keygen + `-t ed25519 -N ` + secret,
		keygen + `-t ecdsa -N ""`,
		keygen + `-t ecdsa -N ` + secret,
		keygen + `-t ecdsa -m PEM -N ` + secret,
		keygen + `-t ecdsa -m PKCS8 -N ` + secret,
		"openssl genpkey -algorithm ed25519 -out key" + public,
		"openssl genpkey -algorithm ed25519 -aes256 -pass pass:" + secret + " -out key" + public,
		"openssl ecparam -name prime256v1 -genkey -out key" + public,
		"openssl ecparam -name prime256v1 -genkey -out sec1; openssl pkcs8 -topk8 -scrypt -in sec1 -passout pass:" + secret + " -out key" + public,
	} {
		t.Run(script, func(t *testing.T) {
			if strings.Contains(script, "openssl") {
				needOpenSSL(t)
			}
			dir := t.TempDir()
			for line := range strings.SplitSeq(script, ";") {
				run(t, dir, line)
			}
			want := testenv.Must(keyfile.ReadPublic(dir + "/key.pub")).ID()
			for _, data := range asSaved(testenv.ReadFile(t, dir, "key")) {
				wantKey(t, save(t, data), strings.Contains(strings.TrimSuffix(script, public), secret), want)
			}
		})
	}
}

// macOS ships LibreSSL under this name, which lacks Ed25519 and scrypt.
func needOpenSSL(t *testing.T) {
	if out, _ := exec.CommandContext(t.Context(), testenv.Program(t, "openssl"), "version").Output(); !bytes.HasPrefix(out, []byte("OpenSSL")) {
		testenv.Absent(t, "OpenSSL")
	}
}

// This old form has no check but its padding, which one wrong passphrase in 256 passes.
func TestEveryWrongPassphraseIsCalledOne(t *testing.T) {
	dir := t.TempDir()
	run(t, dir, "ssh-keygen -q -f key -t ecdsa -m PEM -N "+secret)
	for i := range 3000 {
		if _, err := keyfile.Read(dir+"/key", typed(fmt.Sprint(i))); !errors.Is(err, keyfile.ErrPassphrase) {
			t.Fatal(err)
		}
	}
}

func TestCosign(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	for _, passphrase := range []string{"", secret} {
		t.Setenv("COSIGN_PASSWORD", passphrase)
		dir := t.TempDir()
		run(t, dir, "cosign generate-key-pair")
		wantKey(t, dir+"/cosign.key", passphrase != "", testenv.Must(keyfile.ReadPublic(dir+"/cosign.pub")).ID())
	}
	dir, key := t.TempDir(), keytest.P256("a")
	if err := keyfile.Write(dir+"/ours", key, []byte(secret)); err != nil {
		t.Fatal(err)
	}
	t.Setenv("COSIGN_PASSWORD", secret)
	run(t, dir, "cosign public-key --key ours --outfile ours.pub")
	if testenv.Must(keyfile.ReadPublic(dir+"/ours.pub")).ID() != idOf(key) {
		t.Error("cosign reads another key from our file")
	}
}

func TestOtherAlgorithmsAreNamed(t *testing.T) {
	for options, want := range map[string]string{
		`-t rsa -b 1024 -N ` + secret:   "RSA keys are not supported",
		`-t rsa -b 1024 -m PEM -N ""`:   "RSA keys are not supported",
		`-t rsa -b 1024 -m PKCS8 -N ""`: "RSA keys are not supported",
		`-t ecdsa -b 384 -N ` + secret:  "this kind of key is not supported",
	} {
		dir := t.TempDir()
		run(t, dir, "ssh-keygen -q -a 1 -f key "+options)
		_, err := keyfile.Read(dir+"/key", nil)
		wantError(t, err, want)
		_, err = keyfile.ReadPublic(dir + "/key.pub")
		wantError(t, err, want)
	}
}

// fidoHandle returns a file as "ssh-keygen -t ed25519-sk" writes it, as far as it is read.
func fidoHandle() []byte {
	return armor("OPENSSH PRIVATE KEY", append([]byte("openssh-key-v1\x00"), ssh.Marshal(struct {
		Cipher, KDF, Options string
		Count                uint32
		Public, Private      []byte
	}{"none", "none", "", 1, keytest.Token(keytest.Ed25519("a"), 0).PublicKey().Marshal(), nil})...))
}

func TestReadRefuses(t *testing.T) {
	key := keytest.Ed25519("a")
	good := armor("PRIVATE KEY", testenv.Must(x509.MarshalPKCS8PrivateKey(key)))
	p384 := testenv.Must(ecdsa.GenerateKey(elliptic.P384(), rand.Reader))
	sealed := testenv.Must(pkcs8.MarshalPrivateKey(key, []byte(secret), nil))
	// The ciphertext is the last 64 bytes. Make it 63, and the two lengths that cover it too.
	short := bytes.Clone(sealed[:len(sealed)-1])
	short[2]--
	short[len(short)-64]--
	for _, c := range []struct {
		data []byte
		want string
	}{
		{nil, "no private key found"},
		{good[:len(good)/2], "to its END line"},
		{slices.Concat(good, good), "2 private keys"},
		{testenv.Must(keyfile.MarshalPublic(keytest.Plain(key).Key)), "this is a public key"},
		{testenv.Must(keyfile.MarshalPublic(keytest.SSH(key).Key)), "this is a public key"},
		{fidoHandle(), `FIDO token: load it with "ssh-add"`},
		{armor("PRIVATE KEY", testenv.Must(x509.MarshalPKCS8PrivateKey(p384))), "this kind of key is not supported"},
		{armor("PRIVATE KEY", []byte("x")), "damaged"},
		{armor("EC PRIVATE KEY", []byte("x")), "damaged"},
		{armor("OPENSSH PRIVATE KEY", []byte("x")), "damaged"},
		{armor("ENCRYPTED SIGSTORE PRIVATE KEY", []byte("x")), "damaged"},
		{armor("ENCRYPTED PRIVATE KEY", short), "full blocks"},
		{make([]byte, format.MaxKeyFile+1), "limit of 1 MiB"},
	} {
		path := save(t, c.data)
		_, err := keyfile.Read(path, typed(secret))
		wantError(t, err, c.want)
		wantError(t, err, path)
	}

	path := save(t, armor("ENCRYPTED PRIVATE KEY", sealed))
	_, err := keyfile.Read(path, nil)
	wantError(t, err, "no passphrase was given")
	_, err = keyfile.Read(path, typed(""))
	wantError(t, err, "wrong passphrase")
	_, err = keyfile.Read(path, func() ([]byte, error) { return nil, errors.New("no terminal") })
	wantError(t, err, "no terminal")
}

func TestThePublicHalfComesFromTheSeed(t *testing.T) {
	key := keytest.Ed25519("a")
	spliced := append(key[:32:32], keytest.Ed25519("b")[32:]...)
	wantKey(t, save(t, pem.EncodeToMemory(testenv.Must(ssh.MarshalPrivateKey(spliced, "")))), false, idOf(key))
}

func FuzzPrivate(f *testing.F) {
	for _, key := range []crypto.Signer{keytest.Ed25519("a"), keytest.P256("a")} {
		f.Add("PRIVATE KEY", testenv.Must(x509.MarshalPKCS8PrivateKey(key)))
		f.Add("OPENSSH PRIVATE KEY", testenv.Must(ssh.MarshalPrivateKey(key, "")).Bytes)
	}
	f.Add("EC PRIVATE KEY", testenv.Must(x509.MarshalECPrivateKey(keytest.P256("a"))))
	f.Fuzz(func(t *testing.T, blockType string, data []byte) {
		if key, err := keyfile.Read(save(t, armor(blockType, data)), nil); err == nil {
			if _, err := testenv.Must(keyfile.Signer(key, "")).Sign(data); err != nil {
				t.Errorf("a key that was read cannot sign: %v", err)
			}
		}
	})
}
