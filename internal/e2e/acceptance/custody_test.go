package acceptance

import (
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh/agent"

	"github.com/countersign/countersign/internal/home/keyfile"
	"github.com/countersign/countersign/internal/testkit/clitest"
	"github.com/countersign/countersign/internal/testkit/testenv"
	"github.com/countersign/countersign/verify"
)

func wantCustody(t *testing.T, h *clitest.Home, repo *clitest.Repo, branch, want string) {
	t.Helper()
	id := h.Must(repo.Merge(branch)...)
	h.Must("approve", id, "--as", "alice", "--yes")
	h.Must("run", id, "-o", h.Path(branch+".jsonl"))
	var report verify.Report
	if exit := h.JSON(&report, "verify", h.Path(branch+".jsonl"), "--root", h.Root); exit != 0 || string(report.Custody) != want {
		t.Fatalf("exit %d and custody %q, want %q", exit, report.Custody, want)
	}
}

func untilOf(t *testing.T, h *clitest.Home, name string) time.Duration {
	t.Helper()
	var keys []struct {
		Principal string    `json:"principal"`
		NotAfter  time.Time `json:"notAfter"`
	}
	h.JSON(&keys, "key", "list")
	for _, k := range keys {
		if k.Principal == name {
			return k.NotAfter.Sub(h.Now())
		}
	}
	t.Fatalf("%s is not listed", name)
	return 0
}

func TestProtectingASharedHome(t *testing.T) {
	t.Parallel()
	const day = 24 * time.Hour
	repo := clitest.NewRepo(t)
	h := clitest.Init(t, "--approver", "alice", "--repo", repo.Dir)
	wantCustody(t, h, repo, "feature", "shared")
	repo.Branch("other", "other.txt", "more\n")
	h.Must("export", "--dir", h.Path("export"))
	h.Says(0, []string{"audit", h.Path("export"), "--root", h.Root, "--html", h.Path("audit.html")}, "valid\n  shared custody")
	if !strings.Contains(h.Read("audit.html"), "shared custody") {
		t.Error("the audit's page is silent on custody")
	}
	h.Says(1, []string{"mcp"}, "as the root", "key protect")
	h.Says(2, []string{"hook", "claude-code", "--settings"}, "key protect")

	plain := h.Read("home/keys/alice.key")
	h.Says(2, []string{"key", "protect"}, "a passphrase is needed")
	h.Passphrase = "correct horse"
	h.Says(2, []string{"key", "protect", "gateway"}, "not a key of the root")
	h.Must("key", "protect", "root")
	h.Says(1, []string{"mcp"}, "as alice", "key protect")
	h.Must("key", "protect")
	h.Says(0, []string{"key", "protect"}, "nothing to change")
	h.Must("mcp")
	h.Write("home/keys/spare", plain)
	h.Says(1, []string{"mcp"}, "as alice", "spare")

	h.Passphrase = ""
	h.Advance(100 * day)
	if r := h.Run("key", "list"); strings.Contains(r.Stdout, "expired") || !strings.Contains(r.Stdout, "custody once-shared") || strings.Contains(r.Stdout, "custody shared") {
		t.Errorf("after 100 days: %+v", r)
	}
	h.Advance(untilOf(t, h, "agent") - 20*day)
	h.Says(0, repo.Merge("other"), "certified only until", "key renew")
	h.Passphrase = "correct horse"
	if h.Must("key", "renew"); untilOf(t, h, "agent") < 179*day {
		t.Error("renewal did not date the certificates ahead")
	}
	wantCustody(t, h, repo, "other", "once-shared")
}

func TestAHomeThatWasAlwaysProtected(t *testing.T) {
	t.Parallel()
	repo, h := clitest.NewRepo(t), clitest.New(t)
	h.Passphrase = "correct horse"
	h.Root = h.Must("init", "--encrypt", "--approver", "alice", "--repo", repo.Dir)
	wantCustody(t, h, repo, "feature", "protected")
	repo.Branch("other", "other.txt", "more\n")
	if untilOf(t, h, "gateway") < 179*24*time.Hour {
		t.Error("the certificates are not dated ahead")
	}
	h.Must("key", "new", "bob", "--role", "approver")
	h.Must("mcp")
	h.Must("key", "new", "alice-2", "--principal", "alice", "--replace", "--encrypt=false")
	wantCustody(t, h, repo, "other", "shared")
}

func TestNoAgentIsServedWithThePassphraseOrTheKeyAtHand(t *testing.T) {
	h := clitest.Protected(t, "--approver", "alice")
	h.Must("mcp")
	t.Setenv("COUNTERSIGN_PASSPHRASE", h.Passphrase)
	h.Says(1, []string{"mcp"}, "COUNTERSIGN_PASSPHRASE opens", "key protect")
	t.Setenv("COUNTERSIGN_PASSPHRASE", "")

	ring := agent.NewKeyring()
	dir := testenv.Must(os.MkdirTemp("", "agent")) // t.TempDir can be too long for a socket
	defer os.RemoveAll(dir)
	listener := testenv.Must(net.Listen("unix", dir+"/socket"))
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_ = agent.ServeAgent(ring, conn) // it ends when the client hangs up
			conn.Close()
		}
	}()
	t.Setenv("SSH_AUTH_SOCK", dir+"/socket")
	h.Must("mcp")
	if err := ring.Add(agent.AddedKey{PrivateKey: keyfile.Usable(h.Path("home/keys/alice.key"), []byte(h.Passphrase))}); err != nil {
		t.Fatal(err)
	}
	h.Says(1, []string{"mcp"}, "as alice", "ssh-agent holds")
}

func TestNewTermsKeepRenewalsAndNameWhatTheyEnd(t *testing.T) {
	t.Parallel()
	const day = 24 * time.Hour
	s := clitest.NewShop(t)
	s.Must("key", "renew", "--until", s.Now().Add(80*day).UTC().Format(time.DateOnly))
	s.Approved()
	said := s.Says(0, []string{"key", "certify", "alice", "--group", "security"}, "alice's approval of an action")
	if strings.Contains(said, "bob's") {
		t.Errorf("bob's approval stands:\n%s", said)
	}
	for _, group := range []string{"finance", "security"} {
		if said := s.Says(0, []string{"key", "certify", "alice", "--group", group}); strings.Contains(said, "Ends") || untilOf(t, s.Home, "alice") < 79*day {
			t.Errorf("alice is certified for %v, after:\n%s", untilOf(t, s.Home, "alice"), said)
		}
	}
	s.Must("key", "certify", "alice", "--group", "guests", "--for", "1d")
	s.Must("key", "certify", "alice", "--from", s.Now().Add(9*day).UTC().Format(time.DateOnly))
	if until := untilOf(t, s.Home, "alice"); until > day {
		t.Errorf("the list gives %v, past revoked certificates and a gap", until)
	}
}
