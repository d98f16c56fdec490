package main

import (
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/countersign/countersign/internal/testkit/testenv"
)

// modules is all the code outside the standard library that the program may hold.
var modules = []string{
	"github.com/countersign/countersign",
	"github.com/go-json-experiment/json",
	"github.com/gofrs/flock", // locks the file of --state
	"github.com/inconshreveable/mousetrap",
	"github.com/secure-systems-lab/go-securesystemslib",
	"github.com/shibumi/go-pathspec",
	"github.com/spf13/cobra",
	"github.com/spf13/pflag",
	"github.com/transparency-dev/merkle",
	"golang.org/x/crypto",
	"golang.org/x/mod",
	"golang.org/x/sys",
	"golang.org/x/term",
	"golang.org/x/text",
}

func goCommand(t *testing.T, args ...string) string {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), "go", args...).Output()
	if err != nil {
		t.Fatalf("go %q: %v", args, err)
	}
	return string(out)
}

func TestItImportsNoDatabasePolicyEngineOrClient(t *testing.T) {
	banned := []string{"database/sql", "net/http", "crypto/tls", "os/exec", "plugin"}
	listed := goCommand(t, "list", "-deps", "-f", "{{.ImportPath}} {{with .Module}}{{.Path}}{{end}}", ".")
	if !strings.Contains(listed, "countersign/verify ") {
		t.Fatalf("the list of packages lacks the verifier:\n%s", listed)
	}
	for line := range strings.Lines(listed) {
		pkg, module, _ := strings.Cut(strings.TrimSpace(line), " ")
		if slices.Contains(banned, pkg) || module != "" && !slices.Contains(modules, module) {
			t.Errorf("it imports %s", pkg)
		}
	}
}

// Package net stays among the imports, since flags, SSH keys and certificates
// can hold an IP address. The linker must keep none of what opens a connection.
func TestItLinksNothingThatOpensASocket(t *testing.T) {
	if testing.Short() || testenv.Race || runtime.GOOS != "linux" {
		t.Skip("it builds the program, and knows the names of Linux's calls")
	}
	program := filepath.Join(t.TempDir(), "countersign-verify")
	goCommand(t, "build", "-o", program, ".")
	symbols := strings.Fields(goCommand(t, "tool", "nm", program))
	if !slices.Contains(symbols, "syscall.openat") {
		t.Fatal("the symbols do not show even the call that opens a file")
	}
	for _, name := range []string{"syscall.socket", "syscall.connect", "syscall.forkExec", "golang.org/x/sys/unix.socket", "net.socket"} {
		if slices.Contains(symbols, name) {
			t.Errorf("it links %s", name)
		}
	}
}
