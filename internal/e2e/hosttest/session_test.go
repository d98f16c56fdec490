//go:build hosts

package hosttest

import (
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/countersign/countersign/internal/testkit/clitest"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

const patience = 3 * time.Minute

// A session is one run of a host, with a home of Countersign's and a shop that takes payments.
type session struct {
	*clitest.Home
	host
	t      *testing.T
	model  *model
	shop   string
	paid   atomic.Int32
	expand *strings.Replacer
	ended  chan struct{}
}

func newSession(t *testing.T, h host) *session {
	s := &session{Home: clitest.Protected(t, "--approver", "alice"), host: h, t: t, model: &model{make(chan string), make(chan call)}, ended: make(chan struct{})}
	shop := sdk.NewServer(&sdk.Implementation{Name: "shop"}, nil)
	type payment struct {
		Order string `json:"order"`
	}
	sdk.AddTool(shop, &sdk.Tool{Name: "pay", Description: "Pays an order."}, func(_ context.Context, _ *sdk.CallToolRequest, p payment) (*sdk.CallToolResult, any, error) {
		s.paid.Add(1)
		return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: "receipt for " + p.Order}}, IsError: p.Order == "lost"}, nil, nil
	})
	s.shop = s.serve(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return shop }, &sdk.StreamableHTTPOptions{Stateless: true}))
	s.expand = strings.NewReplacer("$MODEL", s.serve(s.model), "$SHOP", s.shop, "/home/me/.countersign", s.Dir, "/srv/app", s.Path("user/app"))
	s.configure("app/log", "")
	for name, content := range h.files {
		s.configure(name, content)
	}
	return s
}

func (s *session) serve(h http.Handler) string {
	server := httptest.NewServer(h)
	s.t.Cleanup(server.Close)
	return server.URL
}

// configure merges settings into a file of the user's.
func (s *session) configure(name, settings string) {
	name, settings = filepath.Join("user", name), s.expand.Replace(settings)
	s.check(os.MkdirAll(filepath.Dir(s.Path(name)), 0o700))
	old, _ := os.ReadFile(s.Path(name))
	if len(old) == 0 || filepath.Ext(name) != ".json" {
		s.Write(name, string(old)+settings)
		return
	}
	var merged, more object
	s.check(json.Unmarshal(old, &merged))
	s.check(json.Unmarshal([]byte(settings), &more))
	maps.Copy(merged, more)
	s.Write(name, encode(merged))
}

// installHook installs a copy of the program as the hook, and returns its path.
func (s *session) installHook(flags ...string) string {
	program := s.Path("countersign")
	s.check(os.WriteFile(program, testenv.ReadFile(s.t, testenv.Must(exec.LookPath("countersign"))), 0o700))
	settings, err := exec.Command(program, append([]string{"hook", s.name, "--home", s.Dir, "--settings"}, flags...)...).Output()
	s.check(err)
	s.configure(s.hooks, string(settings))
	return program
}

// start runs the host with nothing of this user's but PATH, until it first asks the model.
func (s *session) start(flags ...string) {
	ctx, stop := context.WithCancel(context.Background())
	cmd := exec.CommandContext(ctx, s.argv[0], slices.Concat(s.argv[1:], flags)...)
	cmd.Dir, cmd.Env = s.Path("user/app"), []string{"PATH=" + os.Getenv("PATH"), "HOME=" + s.Path("user")}
	for _, variable := range s.env {
		cmd.Env = append(cmd.Env, s.expand.Replace(variable))
	}
	var output strings.Builder
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &output, &output, 5*time.Second
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	s.check(cmd.Start())
	go func() {
		_ = cmd.Wait() // what counts is what the model heard
		close(s.ended)
	}()
	s.t.Cleanup(func() {
		close(s.model.calls)
		defer time.AfterFunc(20*time.Second, stop).Stop()
		defer stop()
		if <-s.ended; s.t.Failed() {
			s.t.Logf("%s said:\n%s", s.title, &output)
		}
	})
	s.listen()
}

func (s *session) listen() string {
	s.t.Helper()
	select {
	case heard := <-s.model.heard:
		return heard
	case <-s.ended:
		s.t.Fatal("the host ended early")
	case <-time.After(patience):
		s.t.Fatal("the host asks the model nothing")
	}
	return ""
}

// want has the model make a call, whose result must match a pattern. It returns the pattern's last group.
func (s *session) want(c call, pattern string) string {
	s.t.Helper()
	select {
	case s.model.calls <- c:
	case <-s.ended:
	}
	heard := s.listen()
	s.t.Logf("%s %s\n%.600s", c.tool, encode(c.arguments), heard)
	found := regexp.MustCompile(pattern).FindStringSubmatch(heard)
	if found == nil {
		s.t.Fatalf("that result lacks %q", pattern)
	}
	if strings.Contains(heard, "already made this call") {
		s.t.Fatal("that call was not recorded")
	}
	return found[len(found)-1]
}

func (s *session) approve(action string) { s.Must("approve", action, "--as", "alice", "--yes") }

func (s *session) stand(binding string) {
	s.Must("approve", "--standing", "--binding", binding, "--actor", "agent", "--as", "alice", "--yes")
}

func (s *session) wantEffects(commands, payments int) {
	s.t.Helper()
	if ran, paid := strings.Count(s.Read("user/app/log"), "\n"), int(s.paid.Load()); ran != commands || paid != payments {
		s.t.Fatalf("%d commands ran and %d payments were made, want %d and %d", ran, paid, commands, payments)
	}
}

// wantResults counts the calls that the log says the host has made.
func (s *session) wantResults(want int) {
	s.t.Helper()
	if results := s.Results(); len(results) != want {
		s.t.Fatalf("the log has the results %+v, want %d", results, want)
	}
}

// example returns the manual's policy for the host.
func (s *session) example() string {
	return s.expand.Replace(string(testenv.ReadFile(s.t, testenv.Checkout, "examples/agents", s.name+".yaml")))
}

func (s *session) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}
