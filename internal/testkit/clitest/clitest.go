// Package clitest drives the real commands from tests: in this process, with a
// clock that the test moves, or as processes of their own.
package clitest

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/pprof"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/cli"
	"github.com/countersign/countersign/internal/cli/offline"
	"github.com/countersign/countersign/internal/home"
)

const asCommand = "COUNTERSIGN_TEST_AS_COMMAND"

// Main is the TestMain of a package that uses [Home.Command]. It makes the test
// binary double as countersign, which saves building that.
func Main(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		os.Exit(profiled(cli.Main))
	}
	os.Exit(m.Run())
}

// profiled runs a command. If COUNTERSIGN_TEST_PROFILES names a folder, a service leaves its processor profile there.
func profiled(main func() int) int {
	dir, serve := os.Getenv("COUNTERSIGN_TEST_PROFILES"), slices.Index(os.Args, "serve")
	if dir == "" || serve < 0 {
		return main()
	}
	f, err := os.Create(filepath.Join(dir, os.Args[serve+1]+".prof"))
	if err != nil || pprof.StartCPUProfile(f) != nil {
		return 2
	}
	defer pprof.StopCPUProfile()
	return main()
}

// A Home is a home's folder, inside a scratch folder for a test's other files.
type Home struct {
	Dir  string
	Root string // the fingerprint, after Init
	// Passphrase is given to each command that serves no agent.
	Passphrase string

	t     testing.TB
	ahead atomic.Int64
}

// New returns a home that has yet to be made.
func New(t testing.TB) *Home {
	t.Helper()
	scratch, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return &Home{Dir: filepath.Join(scratch, "home"), t: t}
}

// Init returns a home made by init with these arguments.
func Init(t testing.TB, args ...string) *Home {
	t.Helper()
	h := New(t)
	h.Root = h.Must(append([]string{"init"}, args...)...)
	return h
}

// Now is the clock of the commands that run in this process.
func (h *Home) Now() time.Time { return time.Now().Add(time.Duration(h.ahead.Load())) }

// Advance moves that clock.
func (h *Home) Advance(d time.Duration) { h.ahead.Add(int64(d)) }

// Path returns a name in the scratch folder.
func (h *Home) Path(name string) string { return filepath.Join(filepath.Dir(h.Dir), name) }

// Write saves a file in the scratch folder, and returns its path.
func (h *Home) Write(name, content string) string {
	h.t.Helper()
	if err := os.WriteFile(h.Path(name), []byte(content), 0o600); err != nil {
		h.t.Fatal(err)
	}
	return h.Path(name)
}

// Read returns a file of the scratch folder.
func (h *Home) Read(name string) string {
	h.t.Helper()
	data, err := os.ReadFile(h.Path(name))
	if err != nil {
		h.t.Fatal(err)
	}
	return string(data)
}

// Publish replaces the home's policy, and publishes it.
func (h *Home) Publish(policy string) {
	h.t.Helper()
	h.Write(filepath.Join("home", home.PolicyFile), policy)
	h.Must("policy", "publish", "--yes")
}

// Open opens the home, for a test that goes below the commands.
func (h *Home) Open() *home.Home {
	h.t.Helper()
	opened, err := home.Open(h.Dir, home.Env{Now: h.Now, Passphrase: func(string) ([]byte, error) { return []byte(h.Passphrase), nil }})
	if err != nil {
		h.t.Fatal(err)
	}
	h.t.Cleanup(func() { opened.Close() })
	return opened
}

// A Result is what a command did.
type Result struct {
	Exit           int
	Stdout, Stderr string
}

// Run runs a command in this process.
func (h *Home) Run(args ...string) Result { return h.Answer("", args...) }

// Answer is [Home.Run] with standard input.
func (h *Home) Answer(stdin string, args ...string) Result {
	var stdout, stderr strings.Builder
	env := cli.Env{Stdin: strings.NewReader(stdin), Stdout: &stdout, Stderr: &stderr, Now: h.Now, Passphrase: h.passphraseFor(args)}
	exit := cli.Run(h.t.Context(), h.with(args), env)
	return Result{exit, stdout.String(), stderr.String()}
}

// Small runs countersign-verify in this process, on the home's clock.
func (h *Home) Small(args ...string) Result {
	var stdout, stderr strings.Builder
	env := cli.Env{Stdin: strings.NewReader(""), Stdout: &stdout, Stderr: &stderr, Now: h.Now}
	exit := offline.Run(h.t.Context(), append([]string{}, args...), env) // given nil, cobra would read the test's own arguments
	return Result{exit, stdout.String(), stderr.String()}
}

func (h *Home) with(args []string) []string { return slices.Concat([]string{"--home", h.Dir}, args) }

// Must runs a command that must exit with 0, and returns its trimmed output.
func (h *Home) Must(args ...string) string {
	h.t.Helper()
	r := h.Run(args...)
	if r.Exit != 0 {
		h.t.Fatalf("%q exited with %d:\n%s%s", args, r.Exit, r.Stderr, r.Stdout)
	}
	return strings.TrimSpace(r.Stdout)
}

// JSON runs a command with --json, decodes its output into v, and returns its exit code.
func (h *Home) JSON(v any, args ...string) int {
	h.t.Helper()
	r := h.Run(append([]string{"--json"}, args...)...)
	if err := json.Unmarshal([]byte(r.Stdout), v); err != nil {
		h.t.Fatalf("%q exited with %d and printed no JSON: %v\n%s%s", args, r.Exit, err, r.Stderr, r.Stdout)
	}
	return r.Exit
}

// Fails runs a command that must end with this exit code and reason, and
// returns its message.
func (h *Home) Fails(exit int, reason attest.Reason, args ...string) string {
	h.t.Helper()
	var got attest.Error
	if code := h.JSON(&got, args...); code != exit || got.Reason != reason {
		h.t.Fatalf("%q exited with %d, %q (%s); want %d, %q", args, code, got.Reason, got.Message, exit, reason)
	}
	return got.Message
}

// Command returns a command as a process of its own, on the real clock. It is
// killed when the test ends.
func (h *Home) Command(args ...string) *exec.Cmd {
	h.t.Helper()
	self, err := os.Executable()
	if err != nil {
		h.t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	h.t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, self, h.with(args)...)
	// The race detector would otherwise sleep for a second at each exit.
	cmd.Dir, cmd.Env = h.Path(""), append(os.Environ(), asCommand+"=1", "GORACE=atexit_sleep_ms=0")
	if given := h.passphraseFor(args); given != "" {
		cmd.Env = append(cmd.Env, "COUNTERSIGN_PASSPHRASE="+given)
	}
	return cmd
}
