//go:build unix

package keyfile_test

import (
	"bufio"
	"crypto"
	"crypto/rand"
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home/keyfile"
	"github.com/countersign/countersign/internal/testkit/keytest"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

// newSocket points SSH_AUTH_SOCK at a fresh path. One under t.TempDir can be too long.
func newSocket(t *testing.T) string {
	dir := testenv.Must(os.MkdirTemp("", "agent"))
	t.Cleanup(func() { os.RemoveAll(dir) })
	t.Setenv("SSH_AUTH_SOCK", dir+"/socket")
	return dir + "/socket"
}

func startAgent(t *testing.T, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), testenv.Program(t, "ssh-agent"), append(args, "-D", "-a", newSocket(t))...)
	out := testenv.Must(cmd.StdoutPipe())
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() }) // it was killed when the test's context ended
	// It prints its settings once it listens.
	if _, err := bufio.NewReader(out).ReadString('\n'); err != nil {
		t.Fatalf("ssh-agent did not start: %v", err)
	}
}

func wantNotInAgent(t *testing.T, key format.Key, why string) {
	t.Helper()
	_, err := keyfile.AgentSigner(key)
	if wantError(t, err, why); !errors.Is(err, keyfile.ErrNotInAgent) {
		t.Errorf("%v is not ErrNotInAgent", err)
	}
}

func TestNoAgent(t *testing.T) {
	key := keytest.New(format.SchemeSSH, "a").Key
	wantNotInAgent(t, key, newSocket(t))
	t.Setenv("SSH_AUTH_SOCK", "")
	wantNotInAgent(t, key, "SSH_AUTH_SOCK is not set")
	wantNotInAgent(t, keytest.New(format.SchemeWebAuthn, "a").Key, "browser")
}

func TestSSHAgent(t *testing.T) {
	startAgent(t)
	for keyType, plain := range map[string]string{"ed25519": format.SchemeEd25519, "ecdsa": format.SchemeP256} {
		dir := t.TempDir()
		run(t, dir, `ssh-keygen -q -f key -N "" -t `+keyType)
		key := testenv.Must(keyfile.ReadPublic(dir + "/key.pub"))
		wantNotInAgent(t, key, "ssh-add")

		run(t, dir, "ssh-add key")
		s := testenv.Must(keyfile.AgentSigner(key))
		wantCounts(t, key, s)
		key.Scheme = plain
		wantCounts(t, key, testenv.Must(keyfile.AgentSigner(key)))

		run(t, dir, "ssh-add -d key")
		_, err := s.Sign(nil)
		wantError(t, err, "ssh-agent did not sign")
	}
}

func TestAKeyThatTheAgentHoldsOnlyInACertificate(t *testing.T) {
	startAgent(t)
	for _, keyType := range []string{"ed25519", "ecdsa"} {
		dir := t.TempDir()
		for _, line := range []string{
			`ssh-keygen -q -f ca -N "" -t ed25519`, `ssh-keygen -q -f key -N "" -t ` + keyType,
			"ssh-keygen -q -s ca -I me -n me key.pub", "ssh-add key", "ssh-add -k -d key",
		} {
			run(t, dir, line)
		}
		key := testenv.Must(keyfile.ReadPublic(dir + "/key.pub"))
		wantCounts(t, key, testenv.Must(keyfile.AgentSigner(key)))
	}
}

func TestAFIDOKeyInACertificate(t *testing.T) {
	private := keytest.Ed25519("a")
	token := keytest.Token(private, keytest.Touched)
	cert := &ssh.Certificate{Key: token.PublicKey(), CertType: ssh.UserCert, ValidPrincipals: []string{"me"}}
	if err := cert.SignCert(rand.Reader, testenv.Must(ssh.NewSignerFromKey(keytest.Ed25519("ca")))); err != nil {
		t.Fatal(err)
	}
	serveToken(t, testenv.Must(ssh.NewCertSigner(cert, token)))
	key := keytest.FIDO(private, 0).Key
	wantCounts(t, key, testenv.Must(keyfile.AgentSigner(key)))
}

func TestPKCS11TokenThroughTheAgent(t *testing.T) {
	module := testenv.Must(filepath.EvalSymlinks(testenv.Program(t, "libsofthsm2.so", "/usr/lib/softhsm/libsofthsm2.so", "/usr/*/lib/softhsm/libsofthsm2.so")))
	dir := t.TempDir()
	t.Setenv("SOFTHSM2_CONF", save(t, []byte("directories.tokendir = "+dir+"\n")))
	run(t, dir, "softhsm2-util --init-token --free --label test --pin 1234 --so-pin 123456")
	run(t, dir, "pkcs11-tool --module "+module+" --login --pin 1234 --keypairgen --key-type EC:prime256v1 --id 01")
	key := testenv.Must(keyfile.ParsePublic(testenv.Must(exec.CommandContext(t.Context(), testenv.Program(t, "ssh-keygen"), "-D", module).Output())))

	startAgent(t, "-P", module)
	askpass := save(t, []byte("#!/bin/sh\necho 1234\n"))
	t.Setenv("SSH_ASKPASS", testenv.Must(askpass, os.Chmod(askpass, 0o700)))
	t.Setenv("SSH_ASKPASS_REQUIRE", "force")
	run(t, dir, "ssh-add -s "+module)
	wantCounts(t, key, testenv.Must(keyfile.AgentSigner(key)))
}

// A tokenAgent holds one FIDO key, which a real agent cannot without the hardware.
type tokenAgent struct {
	agent.Agent
	token ssh.Signer
}

func (a tokenAgent) List() ([]*agent.Key, error) {
	return []*agent.Key{{Format: a.token.PublicKey().Type(), Blob: a.token.PublicKey().Marshal()}}, nil
}

func (a tokenAgent) Sign(_ ssh.PublicKey, data []byte) (*ssh.Signature, error) {
	return a.token.Sign(nil, data)
}

func serveToken(t *testing.T, token ssh.Signer) {
	listener := testenv.Must(net.Listen("unix", newSocket(t)))
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_ = agent.ServeAgent(tokenAgent{token: token}, conn) // it ends when the client hangs up
			conn.Close()
		}
	}()
}

func TestFIDOTokenThroughTheAgent(t *testing.T) {
	for _, private := range []crypto.Signer{keytest.Ed25519("a"), keytest.P256("a")} {
		key := keytest.FIDO(private, 0).Key
		serveToken(t, keytest.Token(private, keytest.Touched))
		wantCounts(t, key, testenv.Must(keyfile.AgentSigner(key)))

		serveToken(t, keytest.Token(private, 0))
		_, err := testenv.Must(keyfile.AgentSigner(key)).Sign(nil)
		wantError(t, err, "user presence")
	}
}
