//go:build unix

// Package giteatest starts a real Gitea on loopback.
package giteatest

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/countersign/countersign/internal/targets"
	"github.com/countersign/countersign/internal/testkit/targettest"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

// PageSize is small, so that a client that does not page misses things.
const PageSize = 2

const settings = `
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = %d
ROOT_URL = %s/
DISABLE_SSH = true
OFFLINE_MODE = true
[api]
MAX_RESPONSE_ITEMS = %d
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
[oauth2]
ENABLED = false
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Error
`

// A Server has one user, acme.
type Server struct {
	URL   string
	Admin string // a token with every scope

	t            testing.TB
	program, dir string
	process      *syscall.SysProcAttr
}

// Start runs a server until the test ends, or skips the test if Gitea is absent.
func Start(t testing.TB) *Server {
	s := &Server{t: t, program: testenv.Program(t, "gitea"), process: &syscall.SysProcAttr{Setpgid: true}}
	s.dir = testenv.Must(os.MkdirTemp("", "gitea")) // another account cannot enter t.TempDir
	t.Cleanup(func() { os.RemoveAll(s.dir) })
	l := testenv.Must(net.Listen("tcp", "127.0.0.1:0"))
	defer l.Close()
	s.URL = "http://" + l.Addr().String()
	targettest.WriteFile(t, filepath.Join(s.dir, "app.ini"), fmt.Sprintf(settings, l.Addr().(*net.TCPAddr).Port, s.URL, PageSize))
	if os.Geteuid() == 0 { // which Gitea refuses
		const nobody = 65534
		s.process.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
		s.run(exec.Command("chown", "-R", fmt.Sprint(nobody), s.dir))
	}
	s.run(s.gitea("migrate"))
	s.run(s.gitea("admin", "user", "create", "--username=acme", "--random-password", "--email=acme@example.com", "--must-change-password=false"))
	s.Admin = s.Token("all")
	l.Close()
	web := s.gitea("web")
	if err := web.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = syscall.Kill(-web.Process.Pid, syscall.SIGKILL)
		_ = web.Wait()
	})
	for deadline := time.Now().Add(3 * time.Minute); ; time.Sleep(100 * time.Millisecond) {
		if resp, err := http.Get(s.URL + "/api/healthz"); err == nil {
			resp.Body.Close()
			return s
		} else if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

func (s *Server) gitea(args ...string) *exec.Cmd {
	cmd := exec.Command(s.program, append(args, "--config", filepath.Join(s.dir, "app.ini"), "--work-path", s.dir)...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = s.dir, append(targets.Environment(), "HOME="+s.dir), s.process
	return cmd
}

func (s *Server) run(cmd *exec.Cmd) string {
	s.t.Helper()
	out, err := cmd.CombinedOutput()
	if err != nil {
		s.t.Fatalf("%v: %v\n%s", cmd.Args, err, out)
	}
	return strings.TrimSpace(string(out))
}

// Token returns a new token of acme's.
func (s *Server) Token(scopes string) string {
	return s.run(s.gitea("admin", "user", "generate-access-token", "--username=acme", "--raw", "--token-name="+scopes, "--scopes="+scopes))
}

// Call makes a request of the API that must succeed, and reads its JSON into reply unless that is nil.
func (s *Server) Call(method, path, body string, reply any) {
	s.t.Helper()
	req := testenv.Must(http.NewRequest(method, s.URL+"/api/v1"+path, strings.NewReader(body)))
	req.Header = http.Header{"Authorization": {"token " + s.Admin}, "Content-Type": {"application/json"}}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		s.t.Fatal(err)
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	if err == nil && reply != nil {
		err = json.Unmarshal(data, reply)
	}
	if err != nil || resp.StatusCode/100 != 2 {
		s.t.Fatalf("%s %s: %s %s (%v)", method, path, resp.Status, data, err)
	}
}
