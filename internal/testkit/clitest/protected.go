package clitest

import (
	"context"
	"crypto"
	"encoding/pem"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/youmark/pkcs8"

	"github.com/countersign/countersign/internal/home"
	"github.com/countersign/countersign/internal/home/keyfile"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

const passphrase = "clitest"

// Protected returns a home that may serve an agent. The root's and the approvers'
// keys have a passphrase, which every command is given but an agent's. They are
// encrypted at the lowest cost, where init --encrypt would slow each signature.
func Protected(t testing.TB, args ...string) *Home {
	t.Helper()
	h := Init(t, args...)
	h.Protect()
	return h
}

// Protect does to a home that exists what [Protected] does to a new one.
func (h *Home) Protect() {
	h.t.Helper()
	h.Passphrase = passphrase
	if err := ProtectHome(h.Dir, h.Passphrase, h.Now); err != nil {
		h.t.Fatal(err)
	}
}

// ProtectHome is [Home.Protect] where there is no test, as in an example.
func ProtectHome(dir, passphrase string, now func() time.Time) error {
	opened := testenv.Must(home.Open(dir, home.Env{Now: now}))
	defer opened.Close()
	cheap := &pkcs8.Opts{Cipher: pkcs8.AES256CBC, KDFOpts: pkcs8.PBKDF2Opts{SaltSize: 8, IterationCount: 1, HMACHash: crypto.SHA256}}
	for _, k := range opened.Exposed(testenv.Must(opened.Ceremony(context.Background()))) {
		der := testenv.Must(pkcs8.MarshalPrivateKey(keyfile.Usable(k.Path, nil), []byte(passphrase), cheap))
		if err := os.WriteFile(k.Path, pem.EncodeToMemory(&pem.Block{Type: "ENCRYPTED PRIVATE KEY", Bytes: der}), 0o600); err != nil {
			return err
		}
	}
	return nil
}

// passphraseFor returns the passphrase that a command finds in its environment.
func (h *Home) passphraseFor(args []string) string {
	if slices.ContainsFunc(args, func(arg string) bool { return slices.Contains([]string{"mcp", "hook", "guard", "call", "--id"}, arg) }) {
		return ""
	}
	return h.Passphrase
}
