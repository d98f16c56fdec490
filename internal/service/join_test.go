package service_test

import (
	"bufio"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/testkit/clitest"
	"github.com/countersign/countersign/internal/testkit/keytest"
	"github.com/countersign/countersign/internal/testkit/servicetest"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

// pasted runs the line that join printed.
func pasted(h *clitest.Home, line string) {
	words, key, _ := strings.Cut(strings.TrimSpace(line), "'")
	h.Must(append(strings.Fields(words)[1:], strings.TrimSuffix(key, "'"))...)
}

func TestJoin(t *testing.T) {
	t.Parallel()
	admin, laptop := clitest.Init(t), clitest.New(t)
	url := servicetest.Serve(t, admin, "authority").URL
	laptop.Fails(1, attest.RootMismatch, "join", url, "--root", clitest.Init(t).Root)
	if left := testenv.Must(os.ReadDir(laptop.Dir)); len(left) > 0 {
		t.Fatalf("a failed join left %v", left)
	}
	join := []string{"join", url + "/", "--root", admin.Root}
	line := laptop.Must(append(join, "--as", "dana")...)
	if again := laptop.Must(join...); again != line {
		t.Errorf("joining again printed %q, and before %q", again, line)
	}
	laptop.Fails(1, attest.Forbidden, "pending")
	laptop.Fails(3, attest.ApprovalMissing, append(join, "--wait", "--timeout", "1ms")...)
	admin.Fails(2, attest.BadInput, join...)
	contains(t, laptop.Fails(2, attest.BadInput, "serve", "authority", "--listen", "127.0.0.1:0"), "ledger")

	waiting := laptop.Command(append(join, "--wait")...)
	talk := bufio.NewReader(testenv.Must(waiting.StderrPipe()))
	check(t, waiting.Start())
	contains(t, testenv.Must(talk.ReadString('\n')), "no current certificate")
	pasted(admin, line)
	check(t, waiting.Wait())
	contains(t, laptop.Must(append(join, "--json")...), `"certified":true`)
	contains(t, laptop.Must("key", "list"), "dana")

	laptop.Advance(5 * time.Minute)
	contains(t, laptop.Fails(1, attest.SignatureInvalid, "pending"), "clock")
	contains(t, laptop.Run("doctor").Stdout, "fail  clock")
}

// rootKeeper moves the root's key to a joined home that has no certified key.
func rootKeeper(t *testing.T, team *servicetest.Team) *clitest.Home {
	keeper := clitest.New(t)
	keeper.Must("join", team.Authority.URL, "--root", team.Admin.Root, "--as", "keeper")
	for _, file := range []string{"home/keys/root.key", "home/keys/root.pub"} {
		check(t, os.Rename(team.Admin.Path(file), keeper.Path(file)))
	}
	return keeper
}

func TestTheRootAloneRevivesAnExpiredDeployment(t *testing.T) {
	t.Parallel()
	admin := clitest.New(t)
	admin.Advance(-40 * 24 * time.Hour)
	admin.Root = admin.Must("init")
	admin.Advance(40 * 24 * time.Hour)
	keys := admin.Path("home/keys")
	check(t, os.Rename(filepath.Join(keys, "root.key"), admin.Path("root.key"))) // or else it would renew by itself
	s := servicetest.Serve(t, admin, "authority")
	contains(t, get(t, s.URL+"/readyz"), "503")
	contains(t, admin.Run("doctor").Stdout, "fail  keys")

	keeper := clitest.New(t)
	keeper.Must("join", s.URL, "--root", admin.Root, "--as", "keeper")
	check(t, os.Rename(admin.Path("root.key"), keeper.Path("home/keys/root.key")))
	check(t, os.Rename(filepath.Join(keys, "root.pub"), keeper.Path("home/keys/root.pub")))
	keeper.Must("key", "renew")
	eventually(t, "the authority is ready", func() bool { return strings.HasPrefix(get(t, s.URL+"/readyz"), "200") })
}

func TestAServedRootRenewsByItself(t *testing.T) {
	t.Parallel()
	admin := clitest.New(t)
	admin.Advance(-10 * 24 * time.Hour)
	admin.Must("init")
	contains(t, get(t, servicetest.Serve(t, admin, "authority").URL+"/readyz"), "200")
}

// A token is an ssh-agent with one FIDO key, that counts the touches.
type token struct {
	agent.Agent
	key     ssh.Signer
	touches atomic.Int64
}

func (k *token) List() ([]*agent.Key, error) {
	return []*agent.Key{{Format: k.key.PublicKey().Type(), Blob: k.key.PublicKey().Marshal()}}, nil
}

func (k *token) Sign(_ ssh.PublicKey, data []byte) (*ssh.Signature, error) {
	k.touches.Add(1)
	return k.key.Sign(nil, data)
}

func TestATokenIsTouchedOnceAnHourAndForEachDecision(t *testing.T) {
	dir := testenv.Must(os.MkdirTemp("", "agent")) // a socket's path must be short
	defer os.RemoveAll(dir)
	socket := testenv.Must(new(net.ListenConfig).Listen(t.Context(), "unix", filepath.Join(dir, "socket")))
	defer socket.Close()
	t.Setenv("SSH_AUTH_SOCK", socket.Addr().String())
	fido := &token{key: keytest.Token(keytest.Ed25519("dana"), keytest.Touched)}
	go func() {
		for conn, err := socket.Accept(); err == nil; conn, err = socket.Accept() {
			_ = agent.ServeAgent(fido, conn)
			conn.Close()
		}
	}()
	team, _ := refunds(t)
	laptop := clitest.New(t)
	public := laptop.Write("id.pub", string(ssh.MarshalAuthorizedKey(fido.key.PublicKey())))
	pasted(team.Admin, laptop.Must("join", team.Authority.URL, "--root", team.Admin.Root, "--as", "dana", "--key", public))
	id := team.Agent.Must(servicetest.Refund("ord_1")...)
	contains(t, laptop.Must("pending"), id[7:19])
	contains(t, laptop.Must("show", id), servicetest.Note)
	laptop.Must("approve", id, "--yes")
	laptop.Must("run", id)
	if n := fido.touches.Load(); n != 2 {
		t.Errorf("%d touches, want one for the session and one for the decision", n)
	}
	contains(t, laptop.Must("doctor"), "one role: approver")
}

func TestDoctor(t *testing.T) {
	t.Parallel()
	team, _ := refunds(t)
	contains(t, team.Agent.Must("doctor"), "one role: actor", "ok  gateway", "ok  clock", "is certified until")
	contains(t, team.Gateway.Home.Must("doctor"), "one role: gateway", "ok  probe", "accepts a connection")
	contains(t, team.Admin.Must("doctor"), "holds them all", "approver, authority, root")
	contains(t, team.Admin.Must("doctor", "--policy", "../policy/testdata/whole.yaml"), "a sandbox enforces it", "only asked to keep to it")

	team.Probe.Kill()
	team.Agent.Must("doctor") // an agent is not meant to reach the probe
	if r := team.Gateway.Home.Run("doctor"); r.Exit != 6 {
		t.Errorf("a gateway with no probe: %+v", r)
	}
	check(t, os.Remove(team.Probe.Home.Path("token")))
	contains(t, team.Probe.Home.Run("doctor").Stdout, "cannot read a credential")
	check(t, os.Chmod(team.Agent.Path("home/keys/agent.key"), 0o644))
	if r := team.Agent.Run("doctor"); r.Exit != 1 || !strings.Contains(r.Stdout, "agent.key has mode 0644") {
		t.Errorf("a key that others can read: %+v", r)
	}

	embedded := clitest.Init(t, "--repo", clitest.NewRepo(t).Dir)
	embedded.Advance(6 * 24 * time.Hour)
	contains(t, embedded.Must("doctor"), "actor, authority, gateway, probe, root", "certified only until", "can be read", "runs inside")
}
