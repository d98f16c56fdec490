package keyfile_test

import (
	"bytes"
	"crypto"
	"os"
	"os/exec"
	"testing"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home/keyfile"
	"github.com/countersign/countersign/internal/testkit/keytest"
	"github.com/countersign/countersign/internal/testkit/testenv"
	"github.com/countersign/countersign/keys"
)

// wantCounts checks a signer as a verifier would, by having it sign a root of its one key.
func wantCounts(t *testing.T, key format.Key, s attest.Signer) {
	t.Helper()
	root := testenv.Must(format.Encode(&format.Root{Keys: []format.Key{key}, Origin: "log", Threshold: 1, Version: 1}))
	e, err := attest.New(format.Bytes(root)).Sign(s)
	if err == nil {
		_, err = keys.OpenRoots(e.ID(), attest.NewSet(e))
	}
	if err != nil || s.KeyID() != key.ID() {
		t.Errorf("a signature in the scheme %s does not count: %v", key.Scheme, err)
	}
}

func TestSigner(t *testing.T) {
	for _, key := range []crypto.Signer{keytest.Ed25519("a"), keytest.P256("a")} {
		plain := keytest.Plain(key).Key
		wantCounts(t, plain, testenv.Must(keyfile.Signer(key, "")))
		wantCounts(t, plain, testenv.Must(keyfile.Signer(key, plain.Scheme)))
		wantCounts(t, keytest.SSH(key).Key, testenv.Must(keyfile.Signer(key, format.SchemeSSH)))
	}
	for _, scheme := range []string{format.SchemeP256, format.SchemeWebAuthn} {
		_, err := keyfile.Signer(keytest.Ed25519("a"), scheme)
		wantError(t, err, "cannot sign in the scheme")
	}
}

// A keygenSigner runs "ssh-keygen -Y sign", as a person on another machine would.
type keygenSigner struct {
	t              *testing.T
	dir, namespace string
}

func (s keygenSigner) KeyID() attest.ID {
	return testenv.Must(keyfile.ReadPublic(s.dir + "/key.pub")).ID()
}

func (s keygenSigner) Sign(message []byte) ([]byte, error) {
	cmd := exec.CommandContext(s.t.Context(), "ssh-keygen", "-q", "-Y", "sign", "-f", "key", "-n", s.namespace)
	cmd.Dir, cmd.Stdin = s.dir, bytes.NewReader(message)
	return keyfile.Dearmor(testenv.Must(cmd.Output()))
}

func TestSSHKeygenSignsForUs(t *testing.T) {
	t.Setenv("SSH_AUTH_SOCK", "")
	for _, keyType := range []string{"ed25519", "ecdsa"} {
		dir := t.TempDir()
		run(t, dir, `ssh-keygen -q -f key -N "" -t `+keyType)
		wantCounts(t, testenv.Must(keyfile.ReadPublic(dir+"/key.pub")), keygenSigner{t, dir, format.SSHNamespace})
		_, err := keygenSigner{t, dir, "file"}.Sign(nil)
		wantError(t, err, `namespace "file": sign again with -n countersign`)
	}
}

func TestSSHKeygenVerifiesOurs(t *testing.T) {
	keygen, message := testenv.Program(t, "ssh-keygen"), []byte("message")
	for _, key := range []crypto.Signer{keytest.Ed25519("a"), keytest.P256("a")} {
		for _, s := range []keytest.Signer{keytest.SSH(key), keytest.FIDO(key, keytest.Touched)} {
			signers := save(t, append([]byte("alice "), testenv.Must(keyfile.MarshalPublic(s.Key))...))
			sig := save(t, armor("SSH SIGNATURE", testenv.Must(s.Sign(message))))
			cmd := exec.CommandContext(t.Context(), keygen, "-Y", "verify", "-f", signers, "-I", "alice", "-n", format.SSHNamespace, "-s", sig)
			cmd.Stdin = bytes.NewReader(message)
			if out, err := cmd.CombinedOutput(); err != nil {
				t.Errorf("%s: %v\n%s", testenv.Must(os.ReadFile(signers)), err, out)
			}
		}
	}
}

func TestDearmor(t *testing.T) {
	sig := testenv.Must(keytest.New(format.SchemeSSH, "a").Sign(nil))
	file := armor("SSH SIGNATURE", sig)
	for _, data := range asSaved(file) {
		if got, err := keyfile.Dearmor(data); !bytes.Equal(got, sig) {
			t.Errorf("%q: %v", data, err)
		}
	}
	for text, want := range map[string]string{
		string(sig):                              "one whole",
		string(file[:100]):                       "one whole",
		string(file) + string(file):              "one whole",
		string(armor("SSH SIGNATURE", sig[:20])): "damaged",
	} {
		_, err := keyfile.Dearmor([]byte(text))
		wantError(t, err, want)
	}
}

func FuzzDearmor(f *testing.F) {
	f.Add(testenv.Must(keytest.New(format.SchemeSSH, "a").Sign(nil)))
	f.Fuzz(func(t *testing.T, sig []byte) {
		if got, err := keyfile.Dearmor(armor("SSH SIGNATURE", sig)); err == nil && !bytes.Equal(got, sig) {
			t.Errorf("%x became %x", sig, got)
		}
	})
}
