// Package witnesstest runs real witnesses, as litewitness processes on loopback.
package witnesstest

import (
	"bufio"
	"crypto/ed25519"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/countersign/countersign/internal/core/notes"
	"github.com/countersign/countersign/internal/testkit/testenv"
	"github.com/countersign/countersign/internal/transport/witness"
)

// A Witness is one process, which is killed when the test ends.
type Witness struct {
	witness.Config
	t   testing.TB
	db  string
	cmd *exec.Cmd
}

// Start starts a witness that knows no log.
func Start(t testing.TB, name string) *Witness {
	t.Helper()
	program := testenv.Program(t, "litewitness")
	dir := testenv.Must(os.MkdirTemp("", "w")) // a socket's path must be short
	t.Cleanup(func() { os.RemoveAll(dir) })
	public, private, _ := ed25519.GenerateKey(nil)
	socket := serveKey(t, dir, private)

	free := testenv.Must(net.Listen("tcp", "127.0.0.1:0"))
	address := free.Addr().String()
	free.Close()
	w := &Witness{t: t, db: filepath.Join(dir, "w.db")}
	w.Key, w.URL = notes.Key{Name: name, Type: notes.WitnessKey, Public: [32]byte(public)}.String(), "http://"+address
	w.cmd = exec.Command(program, "-name", name, "-db", w.db, "-ssh-agent", socket, "-listen", address, "-key", ssh.FingerprintSHA256(testenv.Must(ssh.NewPublicKey(public))))
	log := testenv.Must(w.cmd.StderrPipe())
	if err := w.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(w.Kill)
	var said string
	for lines := bufio.NewScanner(log); !strings.Contains(said, "listening"); said += lines.Text() + "\n" {
		if !lines.Scan() {
			t.Fatalf("litewitness ended:\n%s", said)
		}
	}
	go io.Copy(io.Discard, log) //nolint:errcheck // it ends with the process
	testenv.Eventually(t, "the witness listens", func() bool {
		c, err := net.Dial("tcp", address)
		return err == nil && c.Close() == nil
	})
	return w
}

func serveKey(t testing.TB, dir string, private ed25519.PrivateKey) (socket string) {
	keys, socket := agent.NewKeyring(), filepath.Join(dir, "agent")
	if err := keys.Add(agent.AddedKey{PrivateKey: private}); err != nil {
		t.Fatal(err)
	}
	listener := testenv.Must(net.Listen("unix", socket))
	t.Cleanup(func() { listener.Close() })
	go func() {
		for c, err := listener.Accept(); err == nil; c, err = listener.Accept() {
			go agent.ServeAgent(keys, c) //nolint:errcheck // it ends with the connection
		}
	}()
	return socket
}

// Know does what a witness's operator does for a new log.
func (w *Witness) Know(origin, key string) {
	w.t.Helper()
	for _, args := range [][]string{{"add-log", "-db", w.db, "-origin", origin}, {"add-key", "-db", w.db, "-origin", origin, "-key", key}} {
		if output, err := exec.Command(testenv.Program(w.t, "witnessctl"), args...).CombinedOutput(); err != nil {
			w.t.Fatalf("witnessctl %q: %v\n%s", args, err, output)
		}
	}
}

// Kill ends the witness.
func (w *Witness) Kill() {
	_ = w.cmd.Process.Kill() // it may have ended already
	_ = w.cmd.Wait()
}
