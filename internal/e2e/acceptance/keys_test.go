package acceptance

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/testkit/clitest"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

func TestKeysArePrivateAndNeverOverwritten(t *testing.T) {
	m := newTeam(t, "--scheme", "ecdsa-p256")
	files, err := filepath.Glob(m.Path("home/keys/*.key"))
	must(t, err)
	for _, path := range append(files, m.Path("home/ledger.db")) {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
			t.Errorf("%s: %v, %v", path, info.Mode(), err)
		}
	}
	before := m.Read("home/keys/alice.key")
	m.Fails(2, attest.BadInput, "init")
	m.Fails(2, attest.BadInput, "key", "new", "alice")
	m.Fails(2, attest.BadInput, "key", "new", "../alice")
	m.Fails(2, attest.BadInput, "journal", "export", "-o", m.Path("home/keys/alice.key"))
	m.Fails(2, attest.BadInput, "run", m.approved("feature"), "-o", m.Path("home/ledger.db"))
	if len(files) != 10 || m.Read("home/keys/alice.key") != before || m.Read("home/.gitignore") != "*\n" {
		t.Errorf("the home was changed, or has the keys %q", files)
	}
	m.verifies(m.merged("one"))
}

func TestAFailedInitLeavesNothing(t *testing.T) {
	t.Parallel()
	h := clitest.New(t)
	h.Must("key", "new", "k", "--file", h.Path("k.key"))
	h.Fails(2, attest.BadInput, "init", "--approver", "alice", "--threshold", "2")
	h.Fails(1, attest.KeyReused, "init", "--approver", "alice="+h.Path("k.pub"), "--approver", "bob="+h.Path("k.pub"))
	h.Must("init", "--approver", "alice="+h.Path("k.pub"))
}

func TestAnApproversOwnSSHKey(t *testing.T) {
	key := filepath.Join(t.TempDir(), "id_ed25519")
	must(t, exec.CommandContext(t.Context(), testenv.Program(t, "ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", key).Run())
	m := newTeam(t, "--approver", "carol="+key+".pub")
	id := m.propose("feature")
	m.Fails(1, attest.Forbidden, "approve", id, "--as", "alice", "--key", key, "--yes")
	m.approve(id, "carol", "--key", key)
	m.approve(id, "bob")
	m.Must("run", id, "-o", m.Path("packet.jsonl"))
	m.verifies(m.Path("packet.jsonl"))
}

func TestEncryptedKeys(t *testing.T) {
	t.Setenv("COUNTERSIGN_PASSPHRASE", "correct horse")
	repo := clitest.NewRepo(t)
	h := clitest.Init(t, "--approver", "alice", "--repo", repo.Dir, "--encrypt")
	contains(t, h.Read("home/keys/root.key")+h.Read("home/keys/alice.key"), "ENCRYPTED")
	t.Setenv("COUNTERSIGN_PASSPHRASE", "battery staple")
	id := h.Must(repo.Merge("feature")...)
	contains(t, h.Fails(2, attest.BadInput, "approve", id, "--as", "alice", "--yes"), "passphrase")
	t.Setenv("COUNTERSIGN_PASSPHRASE", "correct horse")
	h.Must("approve", id, "--as", "alice", "--yes")
	h.Must("run", id)
}

func TestAnOfflineRootOfTwoInThree(t *testing.T) {
	t.Parallel()
	repo, offline := clitest.NewRepo(t), clitest.New(t)
	m := &team{clitest.New(t), t, repo}
	init := []string{"init", "--approver", "alice", "--approver", "bob", "--repo", repo.Dir, "--root-threshold", "2"}
	for _, name := range []string{"a", "b", "c", "d"} {
		offline.Must("key", "new", name, "--file", offline.Path(name+".key"))
		if name != "d" {
			init = append(init, "--root-key", offline.Path(name+".pub"))
		}
	}
	sign := func(file string, names ...string) {
		t.Helper()
		for _, name := range names {
			m.Fails(3, attest.ApprovalMissing, "root", "submit", file)
			offline.Must("root", "sign", file, "--key", offline.Path(name+".key"), "--yes")
		}
		m.Must("root", "submit", file)
	}
	draft := func(args ...string) string {
		t.Helper()
		if r := m.Run(append(args, "-o", m.Path("drafts.jsonl"))...); r.Exit != 3 {
			t.Fatalf("%q: %+v", args, r)
		}
		return m.Path("drafts.jsonl")
	}
	r := m.Run(init...)
	if m.Root = strings.TrimSpace(r.Stdout); r.Exit != 3 {
		t.Fatalf("init: %+v", r)
	}
	offline.Fails(1, attest.Forbidden, "root", "sign", m.Path("home/ceremony.jsonl"), "--key", offline.Path("d.key"), "--yes")
	sign(m.Path("home/ceremony.jsonl"), "a", "c")
	first := m.merged("one")

	t.Log("one ceremony covers three quarters")
	sign(draft("key", "renew", "--until", m.Now().AddDate(0, 9, 0).Format(time.DateOnly)), "b", "a")
	m.Advance(260 * 24 * time.Hour)
	m.verifies(m.merged("two"))

	t.Log("a rotation needs both thresholds, and ends the old root's word")
	late := m.Write("late.jsonl", func() string { draft("key", "new", "carol", "--role", "approver"); return m.Read("drafts.jsonl") }())
	sign(draft("root", "rotate", "--key", offline.Path("d.pub")), "a", "b", "d")
	offline.Must("root", "sign", late, "--key", offline.Path("a.key"), "--key", offline.Path("b.key"), "--yes")
	m.Fails(1, attest.RootMismatch, "root", "submit", late)
	m.verifies(first, "--journal", m.journal("journal.jsonl", first))
	m.verifies(m.merged("three"))

	t.Log("without the root, nothing renews")
	m.Advance(100 * 24 * time.Hour)
	m.Fails(1, attest.CertificateExpired, repo.Merge("feature")...)
	sign(draft("key", "renew"), "d")
	m.verifies(m.merged("four"))
}

func TestAMissingOrDamagedLedgerAdmitsNothing(t *testing.T) {
	m := newTeam(t)
	id := m.approved("feature")
	m.Write("home/ledger.db", "")
	m.stopped(id, 6, attest.Unavailable)
	m.Write("home/ledger.db", strings.Repeat("damage", 1000))
	m.stopped(id, 6, attest.Unavailable)
	must(t, os.Remove(m.Path("home/ledger.db")))
	m.stopped(id, 6, attest.Unavailable)
}
