package clitest

import (
	"crypto"
	"encoding/pem"
	"slices"
	"testing"

	"github.com/youmark/pkcs8"

	"github.com/countersign/countersign/internal/home/keyfile"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

const passphrase = "clitest"

// Protected returns a home that may serve an agent. The root's and the approvers'
// keys have a passphrase, which every command is given but mcp and hook. They are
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
	opened := h.Open()
	defer opened.Close()
	cheap := &pkcs8.Opts{Cipher: pkcs8.AES256CBC, KDFOpts: pkcs8.PBKDF2Opts{SaltSize: 8, IterationCount: 1, HMACHash: crypto.SHA256}}
	for _, k := range opened.Exposed(testenv.Must(opened.Ceremony(h.t.Context()))) {
		der := testenv.Must(pkcs8.MarshalPrivateKey(keyfile.Usable(k.Path, nil), []byte(passphrase), cheap))
		h.Write("home/keys/"+k.Name+".key", string(pem.EncodeToMemory(&pem.Block{Type: "ENCRYPTED PRIVATE KEY", Bytes: der})))
	}
	h.Passphrase = passphrase
}

// passphraseFor returns the passphrase that a command finds in its environment.
func (h *Home) passphraseFor(args []string) string {
	if slices.Contains(args, "mcp") || slices.Contains(args, "hook") {
		return ""
	}
	return h.Passphrase
}
