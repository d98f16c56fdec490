package kms_test

import (
	"bytes"
	"crypto/ed25519"
	"encoding/base64"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home/kms"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

// A reference names a program on PATH and no path, and reads back as it was saved.
func FuzzReference(f *testing.F) {
	f.Add(" hashivault://key?pin=1234\r\n")
	f.Add(`../bin/sh://x`)
	f.Fuzz(func(t *testing.T, text string) {
		r, err := kms.Parse(text)
		if err != nil {
			return
		}
		if strings.ContainsAny(r.Plugin(), "/\\: \t\n\x00") {
			t.Errorf("the plugin is %q", r.Plugin())
		}
		if again, err := kms.Parse(string(r) + "\n"); err != nil || again != r {
			t.Errorf("%q became %q: %v", r, again, err)
		}
	})
}

// Whatever a plugin prints, only the key's signature on the message is returned.
func FuzzPluginReply(f *testing.F) {
	testenv.Program(f, "sh")
	bin := f.TempDir()
	if err := os.WriteFile(filepath.Join(bin, "sigstore-kms-echo"), []byte("#!/bin/sh\nexec cat \"$0.reply\"\n"), 0o700); err != nil {
		f.Fatal(err)
	}
	f.Setenv("PATH", bin+string(os.PathListSeparator)+os.Getenv("PATH"))
	private, message := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)), []byte("a statement")
	key := &kms.Key{Reference: "echo://key", Public: testenv.Must(format.NewKey(private.Public()))}
	genuine := ed25519.Sign(private, message)
	good := `{"signMessage":{"signature":"` + base64.StdEncoding.EncodeToString(genuine) + `"}}`
	for _, reply := range []string{good, `null`, `{"errorMessage":"denied\u001b[2J"}`, `{"publicKey":{"publicKeyPEM":"AA=="}}`} {
		f.Add(reply)
	}
	f.Fuzz(func(t *testing.T, reply string) {
		if err := os.WriteFile(filepath.Join(bin, "sigstore-kms-echo.reply"), []byte(reply), 0o600); err != nil {
			t.Fatal(err)
		}
		signature, err := key.Sign(message)
		if err == nil && !bytes.Equal(signature, genuine) {
			t.Errorf("it returned %x", signature)
		}
		if err != nil && (reply == good || attest.ReasonOf(err) != attest.Unavailable || strings.ContainsFunc(err.Error(), unicode.IsControl)) {
			t.Errorf("%q", err)
		}
		if fetched, err := key.Fetch(t.Context()); err == nil && len(fetched.Public.Public) == 0 {
			t.Error("it fetched an empty key")
		}
	})
}
