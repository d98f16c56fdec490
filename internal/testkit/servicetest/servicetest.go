// Package servicetest starts the three services as real processes, each with a
// home of its own. A package that uses it needs [clitest.Main] as its TestMain.
package servicetest

import (
	"bufio"
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/countersign/countersign/internal/home"
	"github.com/countersign/countersign/internal/testkit/clitest"
)

// A Team is a deployment.
type Team struct {
	// Admin is the home that init made. It keeps the root, the approvers that
	// init generated, and the ledger, which Authority serves.
	Admin *clitest.Home
	// Agent has joined, and holds the key of the actor "agent" alone.
	Agent                     *clitest.Home
	Authority, Gateway, Probe *Service

	t testing.TB
}

// Start serves a home that init made. It moves the roles of the gateway, the
// probe and the agent to new homes, and gives the first two admin's targets.
func Start(t testing.TB, admin *clitest.Home) *Team {
	t.Helper()
	team := New(t, admin)
	targets := admin.Open().Config.Targets
	for _, s := range []*Service{team.Probe, team.Gateway} {
		Configure(t, s.Home, func(c *home.Config) { c.Targets = targets })
		s.Start()
	}
	return team
}

// New is [Start], but leaves the gateway and the probe to be configured and started.
func New(t testing.TB, admin *clitest.Home) *Team {
	t.Helper()
	team := &Team{Admin: admin, Authority: Serve(t, admin, "authority"), t: t}
	for _, name := range []string{"gateway", "probe", "agent"} {
		if err := os.Remove(filepath.Join(admin.Dir, home.KeysDir, name+".key")); err != nil {
			t.Fatal(err)
		}
	}
	team.Agent = team.Join("agent", "actor")
	team.Gateway = &Service{Home: team.Join("gateway", "gateway"), Args: []string{"gateway"}, t: t}
	team.Probe = &Service{Home: team.Join("probe", "probe"), Args: []string{"probe"}, t: t}
	return team
}

// Join returns a new home whose key is certified with these flags.
func (team *Team) Join(name, role string, flags ...string) *clitest.Home {
	team.t.Helper()
	h := clitest.New(team.t)
	h.Root = team.Admin.Root
	var joined struct {
		Public string `json:"public"`
	}
	if exit := h.JSON(&joined, "join", team.Authority.URL, "--root", h.Root, "--as", name, "--role", role); exit != 0 {
		team.t.Fatalf("join exited with %d", exit)
	}
	team.Admin.Must(append([]string{"key", "certify", name, "--role", role, "--key", joined.Public}, flags...)...)
	return h
}

// Configure edits a home's config.yaml.
func Configure(t testing.TB, h *clitest.Home, edit func(*home.Config)) {
	t.Helper()
	config := h.Open().Config
	edit(&config)
	data, err := yaml.Marshal(config)
	if err != nil {
		t.Fatal(err)
	}
	h.Write(filepath.Join("home", home.ConfigFile), string(data))
}

// A Service is a `countersign serve` process.
type Service struct {
	Home *clitest.Home
	Args []string // after "serve"
	Env  []string // besides the test's own
	URL  string

	t   testing.TB
	cmd *exec.Cmd
	log string
}

// Serve starts a service on a free port. It is killed when the test ends.
func Serve(t testing.TB, h *clitest.Home, args ...string) *Service {
	t.Helper()
	s := &Service{Home: h, Args: args, t: t}
	s.Start()
	return s
}

// Start starts the service, on the port that it had if it has run before, and
// returns when it has made its first attempt to be ready.
func (s *Service) Start() {
	s.t.Helper()
	_, address, _ := strings.Cut(s.URL, "://")
	s.cmd = s.Home.Command(slices.Concat([]string{"serve"}, s.Args[:1], []string{"--listen", cmp.Or(address, "127.0.0.1:0")}, s.Args[1:])...)
	if s.log == "" {
		s.log = filepath.Join(s.t.TempDir(), "log")
		s.t.Cleanup(func() {
			if s.Kill(); s.t.Failed() {
				s.t.Logf("the log of serve %s:\n%s", s.Args[0], s.Log())
			}
		})
	}
	log, err := os.OpenFile(s.log, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		s.t.Fatal(err)
	}
	defer log.Close()
	s.cmd.Stderr, s.cmd.Env = log, append(s.cmd.Env, s.Env...)
	stdout, err := s.cmd.StdoutPipe()
	if err == nil {
		err = s.cmd.Start()
	}
	if err != nil {
		s.t.Fatal(err)
	}
	line, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		s.t.Fatalf("serve %s did not start: %v", s.Args[0], err)
	}
	s.URL = strings.TrimSpace(line)
}

// Kill ends the service with SIGKILL.
func (s *Service) Kill() { s.end(os.Kill) }

// Stop ends the service with SIGTERM, and returns its exit code.
func (s *Service) Stop() int { return s.end(syscall.SIGTERM) }

func (s *Service) end(signal os.Signal) int {
	if s.cmd.Process != nil && s.cmd.ProcessState == nil {
		_ = s.cmd.Process.Signal(signal) // it may have ended by itself
		_ = s.cmd.Wait()
	}
	return s.cmd.ProcessState.ExitCode()
}

// Log returns what the service has logged, in all its runs.
func (s *Service) Log() string {
	data, _ := os.ReadFile(s.log)
	return string(data)
}

// Pid returns the id of the service's process.
func (s *Service) Pid() int { return s.cmd.Process.Pid }
