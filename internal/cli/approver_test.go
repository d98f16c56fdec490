//go:build unix

package cli_test

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/testkit/clitest"
	"github.com/countersign/countersign/internal/testkit/keytest"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

// A desk is a home with a merge that waits.
type desk struct {
	*clitest.Home
	t      *testing.T
	action string
}

// newDesk adds these lines to the starter policy's gate.
func newDesk(t *testing.T, gate string) *desk {
	repo := clitest.NewRepo(t)
	d := &desk{Home: clitest.Init(t, "--approver", "alice", "--repo", repo.Dir), t: t}
	if gate != "" {
		d.Publish(strings.Replace(d.Read("home/policy.yaml"), "  version: 1", "  version: 2", 1) + "    " + gate + "\n")
	}
	d.action = strings.TrimSpace(d.Run(repo.Merge("feature")...).Stdout)
	return d
}

func (d *desk) exec(name string, args ...string) string {
	d.t.Helper()
	cmd := exec.CommandContext(d.t.Context(), testenv.Program(d.t, name), args...)
	var stderr strings.Builder
	cmd.Dir, cmd.Stderr = d.Path(""), &stderr
	out, err := cmd.Output()
	if err != nil {
		d.t.Fatalf("%s %q: %v\n%s", name, args, err, &stderr)
	}
	return string(out)
}

func (d *desk) certify(name, public string) {
	d.Must("key", "certify", name, "--role", "approver", "--key", d.Write(name+".pub", public))
}

func (d *desk) keygen(name, kind string) {
	d.exec("ssh-keygen", "-q", "-N", "", "-t", kind, "-f", name)
	d.certify(name, d.Read(name+".pub"))
}

// socket points SSH_AUTH_SOCK at a fresh path. One under t.TempDir can be too long.
func (d *desk) socket() string {
	dir, err := os.MkdirTemp("", "agent")
	if err != nil {
		d.t.Fatal(err)
	}
	d.t.Cleanup(func() { os.RemoveAll(dir) })
	d.t.Setenv("SSH_AUTH_SOCK", dir+"/socket")
	return dir + "/socket"
}

func (d *desk) startAgent(args ...string) {
	cmd := exec.CommandContext(d.t.Context(), testenv.Program(d.t, "ssh-agent"), append(args, "-D", "-a", d.socket())...)
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		d.t.Fatal(err)
	}
	d.t.Cleanup(func() { _ = cmd.Wait() }) // it was killed when the test's context ended
	if _, err := bufio.NewReader(out).ReadString('\n'); err != nil {
		d.t.Fatalf("ssh-agent did not start: %v", err)
	}
}

// wantValid runs the action, and verifies its packet with no home.
func (d *desk) wantValid(approver string) {
	d.t.Helper()
	d.Must("run", d.action, "-o", d.Path("packet.intoto.jsonl"))
	if out := clitest.New(d.t).Must("verify", d.Path("packet.intoto.jsonl"), "--root", d.Root); !strings.Contains(out, approver) {
		d.t.Errorf("the packet does not name %s:\n%s", approver, out)
	}
}

func TestApproveThroughSSHAgent(t *testing.T) {
	d := newDesk(t, "")
	d.keygen("dana", "ed25519")
	d.startAgent()
	d.Fails(2, attest.BadInput, "approve", d.action, "--as", "dana", "--yes")
	d.exec("ssh-add", "dana")
	d.Must("approve", d.action, "--as", "dana", "--yes")
	d.wantValid("dana")
}

func TestApproveWithSoftHSM(t *testing.T) {
	module, err := filepath.EvalSymlinks(testenv.Program(t, "libsofthsm2.so", "/usr/lib/softhsm/libsofthsm2.so", "/usr/*/lib/softhsm/libsofthsm2.so"))
	if err != nil {
		t.Fatal(err)
	}
	d := newDesk(t, "")
	t.Setenv("SOFTHSM2_CONF", d.Write("softhsm.conf", "directories.tokendir = "+t.TempDir()+"\n"))
	d.exec("softhsm2-util", "--init-token", "--free", "--label", "test", "--pin", "1234", "--so-pin", "123456")
	d.exec("pkcs11-tool", "--module", module, "--login", "--pin", "1234", "--keypairgen", "--key-type", "EC:prime256v1", "--id", "01")
	d.certify("dana", d.exec("ssh-keygen", "-D", module))
	d.startAgent("-P", module)
	t.Setenv("SSH_ASKPASS", d.Write("askpass", "#!/bin/sh\necho 1234\n"))
	t.Setenv("SSH_ASKPASS_REQUIRE", "force")
	d.exec("chmod", "+x", "askpass")
	d.exec("ssh-add", "-s", module)
	d.Must("approve", d.action, "--key", d.Path("dana.pub"), "--yes")
	d.wantValid("dana")
}

func TestApproveWithSSHKeygenElsewhere(t *testing.T) {
	d := newDesk(t, "")
	d.keygen("dana", "ecdsa")
	d.keygen("erin", "ed25519")
	file := d.Path("decision")
	d.Fails(2, attest.BadInput, "approve", d.action, "--draft", file)
	d.Fails(2, attest.NotFound, "approve", d.action, "--as", "alice", "--draft", file)
	if r := d.Run("approve", d.action, "--as", "dana", "--draft", file); r.Exit != 0 || !strings.Contains(r.Stderr, "| +a feature") {
		t.Fatalf("%+v", r)
	}
	draft := d.Read("decision")
	sign := func(key, namespace, text string) string {
		copied := d.Write(fmt.Sprint(key, namespace, len(text)), text)
		d.exec("ssh-keygen", "-Y", "sign", "-n", namespace, "-f", key, copied)
		return copied + ".sig"
	}
	if got := d.Fails(2, attest.BadInput, "submit", file); !strings.Contains(got, "ssh-keygen -Y sign") {
		t.Error(got)
	}
	d.Fails(2, attest.BadInput, "submit", file, sign("dana", "git", draft))
	d.Fails(1, attest.SignatureInvalid, "submit", file, sign("erin", "countersign", draft))
	d.Fails(1, attest.SignatureInvalid, "submit", file, sign("dana", "countersign", draft+"\n"))
	good := sign("dana", "countersign", draft)
	d.Fails(2, attest.BadInput, "submit", d.Write("edited", strings.Replace(draft, "admit", "hold", 1)), good)
	d.Fails(3, attest.ApprovalMissing, "run", d.action)

	d.Write("decision", "\ufeff"+draft+"\r\n")
	d.Write("decision.sig", strings.ReplaceAll(d.Read(filepath.Base(good)), "\n", "\r\n"))
	d.Must("submit", file+".sig")
	d.wantValid("dana")
}

// A fidoAgent holds one FIDO key, which a real agent cannot without the hardware.
type fidoAgent struct {
	agent.Agent
	token ssh.Signer
}

func (a fidoAgent) List() ([]*agent.Key, error) {
	return []*agent.Key{{Format: a.token.PublicKey().Type(), Blob: a.token.PublicKey().Marshal()}}, nil
}

func (a fidoAgent) Sign(_ ssh.PublicKey, data []byte) (*ssh.Signature, error) {
	return a.token.Sign(nil, data)
}

func (d *desk) plugIn(flags byte) ssh.Signer {
	token := keytest.Token(keytest.Ed25519("token"), flags)
	listener, err := net.Listen("unix", d.socket())
	if err != nil {
		d.t.Fatal(err)
	}
	d.t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_ = agent.ServeAgent(fidoAgent{token: token}, conn) // it ends when the client hangs up
			conn.Close()
		}
	}()
	return token
}

func TestApproveWithPresence(t *testing.T) {
	d := newDesk(t, "presence: verified")
	approve := []string{"approve", d.action, "--as", "alice", "--yes"}
	token := d.plugIn(keytest.Touched)
	if got := d.Fails(1, attest.PresenceRequired, approve...); !strings.Contains(got, "ed25519-sk") {
		t.Error(got)
	}
	d.Must("hold", d.action, "--as", "alice") // stopping something never needs the token

	d.certify("alice", string(ssh.MarshalAuthorizedKey(token.PublicKey())))
	d.Fails(1, attest.PresenceRequired, approve...)
	d.plugIn(keytest.Touched | keytest.Verified)
	d.Must(approve...)
	d.wantValid("alice")
}

func TestShowSaysWhatAnApproverNeeds(t *testing.T) {
	repo := clitest.NewRepo(t)
	repo.Branch("sly", "sly.txt", "clear\x1b[2J zero\u200bwidth \u202eflip\n"+strings.Repeat("long ", 4000)+"END\n")
	h := clitest.Init(t, "--approver", "alice", "--approver", "bob", "--threshold", "2", "--repo", repo.Dir)
	id := strings.TrimSpace(h.Run(repo.Merge("sly")...).Stdout)
	h.Must("approve", id, "--as", "alice", "--yes", "--reason", "fine\nState  ready")
	out := h.Must("show", id)
	for _, want := range []string{
		"Merge sly into main", "Target       " + repo.Dir, "(irreversible)", "Limits ", "Expires ", "Needs        2 approvals",
		`saying "fine\nState  ready"`, "May sign     bob\n", "refuse: ", "hold: ", "narrower: ", "zero<U+200B>width", "Hidden characters", "long END\n",
	} {
		if !strings.Contains(out, want) {
			t.Errorf("it lacks %q", want)
		}
	}
	repo.Branch("flip", "flip.txt", "\u202e\n")
	if flip := h.Must("show", strings.TrimSpace(h.Run(repo.Merge("flip")...).Stdout)); !strings.Contains(flip, "Hidden characters") {
		t.Errorf("an override alone brings no warning:\n%s", flip)
	}
	if strings.ContainsAny(out, "\x1b\u202e\u200b") || t.Failed() {
		t.Errorf("it shows:\n%s", strings.ReplaceAll(out, "long ", ""))
	}
}
