//go:build unix

package git

import (
	"fmt"
	"net"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"testing"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/gateway"
	"github.com/countersign/countersign/internal/targets"
	"github.com/countersign/countersign/internal/testkit/giteatest"
	"github.com/countersign/countersign/internal/testkit/targettest"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

func listen(t *testing.T) (net.Listener, int) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { l.Close() })
	return l, l.Addr().(*net.TCPAddr).Port
}

func run(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v\n%s", cmd.Args, err, out)
	}
	return strings.TrimSpace(string(out))
}

func TestSSH(t *testing.T) {
	sshd, keygen := testenv.Program(t, "sshd", "/usr/sbin/sshd"), testenv.Program(t, "ssh-keygen")
	me, err := user.Current()
	if err != nil {
		t.Fatal(err)
	}
	dir, repo := t.TempDir(), targettest.NewRepo(t).Bare()
	read := func(name string) string { return string(testenv.ReadFile(t, dir, name)) }
	write := func(name, content string) string { return targettest.WriteFile(t, filepath.Join(dir, name), content) }
	for _, name := range []string{"host", "gateway", "probe", "stranger"} {
		run(t, exec.Command(keygen, "-q", "-t", "ed25519", "-N", "", "-f", filepath.Join(dir, name)))
	}
	authorized := write("authorized", read("gateway.pub")+fmt.Sprintf(`command="git upload-pack '%s'" `, repo.Dir)+read("probe.pub"))
	config := write("sshd_config", fmt.Sprintf("HostKey %s/host\nAuthorizedKeysFile %s\nStrictModes no\nPasswordAuthentication no\nKexAlgorithms curve25519-sha256\n", dir, authorized))
	if out, err := exec.Command(sshd, "-t", "-f", config).CombinedOutput(); err != nil {
		testenv.Absent(t, fmt.Sprintf("an sshd that can start (%s)", strings.TrimSpace(string(out))))
	}
	l, port := listen(t)
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			socket, _ := conn.(*net.TCPConn).File()
			cmd := exec.Command(sshd, "-i", "-e", "-f", config)
			cmd.Stdin, cmd.Stdout = socket, socket
			_ = cmd.Run() // the client sees any failure
			socket.Close()
			conn.Close()
		}
	}()
	remote := func(key targets.Secret, host string) Remote {
		return Remote{
			Repo: fmt.Sprintf("ssh://%s@127.0.0.1:%d%s", me.Username, port, repo.Dir), SSHKey: key,
			KnownHosts: write("known "+host, fmt.Sprintf("[127.0.0.1]:%d %s", port, read(host+".pub"))),
		}
	}
	t.Setenv("GATEWAY_KEY", strings.TrimSpace(strings.ReplaceAll(read("gateway"), "\n", "\r\n")))
	gatewayKey := targets.Secret{Env: "GATEWAY_KEY"}

	a := propose(t, remote(gatewayKey, "host"))
	w := a.Prepare()
	unknown := remote(gatewayKey, "host")
	unknown.KnownHosts = write("no hosts", "# none yet\n")
	a.Driver = driver(t, unknown)
	targettest.WantReason(t, a.Refusal(), attest.Unavailable)
	a.Driver = driver(t, remote(gatewayKey, "stranger"))
	targettest.WantReason(t, a.Refusal(), attest.Unavailable)
	a.Driver = driver(t, remote(targets.Secret{File: filepath.Join(dir, "stranger")}, "host"))
	targettest.WantReason(t, a.Refusal(), attest.Unavailable)
	a.Driver = driver(t, remote(targets.Secret{File: filepath.Join(dir, "probe")}, "host"))
	if a.Confirmed() {
		t.Fatal("confirmed before the write")
	}
	if a.Send(w, gateway.Acknowledged); !a.Confirmed() || repo.Tip("main") != a.Fields["merge_commit"] {
		t.Error("not merged")
	}
}

func TestGitea(t *testing.T) {
	server := giteatest.Start(t)
	t.Setenv("WRITE_TOKEN", server.Token("write:repository"))
	t.Setenv("READ_TOKEN", server.Token("read:repository"))
	call := func(method, path, body string) { server.Call(method, path, body, nil) }
	call("POST", "/user/repos", `{"name":"app","private":true}`)
	url, local := server.URL+"/acme/app.git", targettest.NewRepo(t)
	local.Git("-c", "http.extraHeader=Authorization: token "+server.Admin, "push", url, "main", "feature")

	a := propose(t, Remote{Repo: url, Token: targets.Secret{Env: "WRITE_TOKEN"}})
	w := a.Prepare()
	a.Driver = driver(t, Remote{Repo: url})
	if err := a.Refusal(); attest.ReasonOf(err) != attest.Unavailable || !strings.Contains(err.Error(), "asks for a credential") {
		t.Errorf("with no token: %v", err)
	}
	a.Driver = driver(t, Remote{Repo: url, Token: targets.Secret{Env: "READ_TOKEN"}})
	if a.Send(a.Prepare(), gateway.DispatchUnknown); a.Confirmed() {
		t.Fatal("the probe's token can write")
	}

	call("POST", "/repos/acme/app/branch_protections", `{"rule_name":"main","enable_push":false}`)
	if result := a.Send(w, gateway.Rejected); result.Reason != attest.TargetRefused || !strings.Contains(result.Message, "protected") {
		t.Errorf("on a protected branch: %+v", result)
	}
	call("PATCH", "/repos/acme/app/branch_protections/main", `{"enable_push":true,"enable_push_whitelist":true,"push_whitelist_usernames":["acme"]}`)
	if a.Send(w, gateway.Acknowledged); !a.Confirmed() {
		t.Error("not confirmed")
	}
}
