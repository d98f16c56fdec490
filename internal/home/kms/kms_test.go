package kms_test

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home/kms"
	"github.com/countersign/countersign/internal/testkit/clitest"
	"github.com/countersign/countersign/internal/testkit/servicetest"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

func TestMain(m *testing.M) { clitest.Main(m) }

// TestKMS drives the commands over the example plugin, which is built once.
func TestKMS(t *testing.T) {
	bin := t.TempDir()
	build := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", bin+string(os.PathSeparator), "../../../examples/sigstore-kms-vault")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	t.Setenv("PATH", bin+string(os.PathListSeparator)+os.Getenv("PATH"))
	t.Run("a real Vault", realVault)
	t.Run("broken plugins", func(t *testing.T) { brokenPlugins(t, bin) })
	f := newFake(t)
	for name, test := range map[string]func(*testing.T, *fake){
		"a fault spends nothing":             faultsSpendNothing,
		"a fault after the write loses none": faultsAfterTheWrite,
		"a hung KMS holds no lock":           hungKMS,
		"the log moves during a signature":   logMoves,
		"the root and an approver":           decidingKeys,
		"services":                           services,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, f)
		})
	}
}

func realVault(t *testing.T) {
	vault := testenv.Program(t, "vault")
	listener := testenv.Must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))
	address := listener.Addr().String()
	listener.Close()
	server := exec.CommandContext(t.Context(), vault, "server", "-dev", "-dev-no-store-token", "-dev-root-token-id=t", "-dev-listen-address="+address)
	server.Env = []string{"HOME=" + t.TempDir()}
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Wait() })
	t.Setenv("VAULT_ADDR", "http://"+address)
	t.Setenv("VAULT_TOKEN", "t")
	post := func(path, body string) {
		testenv.Eventually(t, "Vault to take "+path, func() bool {
			request := testenv.Must(http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+address+"/v1/"+path, strings.NewReader(body)))
			request.Header.Set("X-Vault-Token", "t")
			response, err := http.DefaultClient.Do(request)
			return err == nil && response.Body.Close() == nil && response.StatusCode < 300
		})
	}
	post("sys/mounts/transit", `{"type":"transit"}`)
	for i, name := range append([]string{"root", "alice"}, staff...) {
		post("transit/keys/"+name, `{"type":"`+[]string{"ed25519", "ecdsa-p256"}[i%2]+`"}`)
	}
	s := newShop(t, "transit", staff, "--root-key", "vault://transit/root", "--approver", "alice=vault://transit/alice")
	if files, _ := filepath.Glob(filepath.Join(s.Dir, "keys", "*.key")); len(files) > 0 {
		t.Errorf("the home has private keys: %q", files)
	}
	post("transit/keys/attestor/rotate", "{}")
	id := s.propose("large")
	s.Must("approve", id, "--as", "alice", "--yes")
	s.Must("run", id)
	s.verifies(id, "custody unknown")
	s.audits()
	s.Says(1, []string{"mcp"}, "could sign as the root")

	t.Setenv("VAULT_TOKEN", "none")
	s.Says(6, []string{"propose", "pay", "--arg", "order=2"}, "permission denied")
	if err := s.Open().CheckForAgent(t.Context()); err != nil {
		t.Errorf("Vault denies the agent, and yet: %v", err)
	}
}

func brokenPlugins(t *testing.T, bin string) {
	sh := testenv.Program(t, "sh")
	key := &kms.Key{Reference: "broken://pin=CANARY", Public: testenv.Must(format.NewKey(keyFor("k").Public()))}
	if _, err := key.Sign(nil); attest.ReasonOf(err) != attest.Unavailable || !kms.Denied(err) {
		t.Errorf("with no plugin: %v", err)
	}
	for script, want := range map[string]string{
		"echo '{}'":     "its reply has no",
		"echo null":     "its reply has no",
		"echo hello":    "not in the plugin protocol",
		"exit 3":        "exit status 3",
		"exec yes 2>&-": "did not sign",
		"echo '{\"errorMessage\":\"\\\\u001b[2J\"}'": `\x1b`,
	} {
		if err := os.WriteFile(filepath.Join(bin, key.Plugin()), []byte("#!"+sh+"\n"+script+"\n"), 0o700); err != nil {
			t.Fatal(err)
		}
		_, err := key.Sign([]byte("message"))
		if attest.ReasonOf(err) != attest.Unavailable || kms.Denied(err) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "CANARY") {
			t.Errorf("%s: %v; want %q", script, err, want)
		}
		if _, err := key.Fetch(t.Context()); attest.ReasonOf(err) != attest.Unavailable {
			t.Errorf("%s: fetching gave %v", script, err)
		}
	}
	for _, text := range []string{"", "alice.key", `C://keys/alice.key`, "../x://key", "a/b://key", "vault://", "vault://a\nvault://b"} {
		if _, err := kms.Parse(text); err == nil {
			t.Errorf("%q was taken for a reference", text)
		}
	}
}

func faultsSpendNothing(t *testing.T, f *fake) {
	s := newShop(t, "spend", staff)
	f.count("spend", "keys")
	id := s.propose("1")
	for _, c := range []struct {
		name  string
		fault fault
	}{
		{"issuer", down}, {"journal", down}, {"gateway", down}, {"attestor", down}, {"attestor", only(format.KindProbeRequest, down)},
		{"attestor", withAnotherKey}, {"gateway", withAnotherKey},
	} {
		f.set("vault://spend/"+c.name, c.fault)
		s.Says(6, []string{"run", id}, "sigstore-kms-vault did not sign")
		s.wrote(t, 0)
		f.set("vault://spend/"+c.name, nil)
	}
	f.count("spend", "sign")
	s.Must("run", id)
	s.wrote(t, 1)
	if signed, fetched := f.count("spend", "sign"), f.count("spend", "keys"); signed != 8 || fetched != 0 {
		t.Errorf("a run asked for %d signatures and %d public keys; the manual says 8 and 0", signed, fetched)
	}

	f.set("vault://spend/doctrine", down)
	s.Fails(1, attest.DoctrineRefused, "propose", "pay", "--arg", "order=never")
	s.Says(6, []string{"propose", "pay", "--arg", "order=2"}, "did not sign")
	s.Says(6, []string{"doctor"}, "doctrine.kms")
	f.set("vault://spend/doctrine", nil)
	s.Must("run", s.propose("2"))
	s.audits()

	f.set("vault://spend/journal", down)
	s.Says(0, []string{"revoke", "agent", "--reason", "compromised"}, "The root must sign")
	s.Says(0, []string{"key", "list"}, "revoked", "in a KMS")
}

func faultsAfterTheWrite(t *testing.T, f *fake) {
	s := newShop(t, "after", []string{"attestor", "gateway", "probe"})
	for i, c := range []struct {
		name string
		kind format.Kind
		exit int
	}{{"gateway", format.KindManifest, 6}, {"attestor", format.KindReceipt, 6}, {"probe", format.KindObservation, 4}} {
		id := s.propose(c.name)
		f.set("vault://after/"+c.name, only(c.kind, down))
		s.Says(c.exit, []string{"run", id}, "ACKNOWLEDGED")
		f.set("vault://after/"+c.name, nil)
		s.Must("recover")
		s.verifies(id)
		s.wrote(t, int64(i+1))
	}
}

func hungKMS(t *testing.T, f *fake) {
	s := newShop(t, "hung", []string{"attestor"}, "--approver", "alice")
	id, stall := s.propose("1"), newStall()
	f.set("vault://hung/attestor", stall.fault)
	running := s.start("run", id)
	<-stall.reached
	if r := <-running; r.Exit != 6 || !strings.Contains(r.Stderr, "did not answer in time") {
		t.Fatalf("the run ended with %+v", r)
	}
	s.wrote(t, 0)

	// The KMS answers only after the revocation, which therefore did not wait for it.
	running = s.start("run", id)
	<-stall.reached
	s.Must("revoke", id, "--reason", "compromised")
	close(stall.ended)
	if r := <-running; r.Exit != 1 || !strings.Contains(r.Stderr, "revoked") {
		t.Fatalf("the run of a revoked action ended with %+v", r)
	}
	s.wrote(t, 0)
}

func logMoves(t *testing.T, f *fake) {
	s := newShop(t, "moves", []string{"attestor"})
	id := s.propose("first")
	// The first signing of the claim, and of the receipt, is overtaken by another leaf and by the clock.
	var claims, receipts atomic.Int64
	overtaking := func(kind format.Kind, n *atomic.Int64) fault {
		return only(kind, func(http.ResponseWriter, *http.Request, []byte) bool {
			if s.Advance(2 * time.Second); n.Add(1) == 1 {
				s.Run("propose", "pay", "--arg", "order="+string(kind))
			}
			return false
		})
	}
	f.set("vault://moves/attestor", func(w http.ResponseWriter, r *http.Request, message []byte) bool {
		return overtaking(format.KindClaim, &claims)(w, r, message) || overtaking(format.KindReceipt, &receipts)(w, r, message)
	})
	s.Must("run", id)
	if claims.Load() != 2 || receipts.Load() != 2 {
		t.Errorf("%d claims and %d receipts were signed; want each once more", claims.Load(), receipts.Load())
	}
	s.verifies(id)

	// The role moves to another key in the KMS, as the manual shows.
	s.Must("key", "new", "attestor-2", "--principal", "attestor", "--kms", "vault://moves/second", "--replace")
	f.set("vault://moves/attestor", down)
	s.Must("run", s.propose("second"))
	s.audits()
	s.wrote(t, 2)
}

func decidingKeys(t *testing.T, f *fake) {
	const root, alice = "vault://deciding/root", "vault://deciding/alice"
	s := newShop(t, "deciding", nil)
	s.Must("root", "rotate", "--key", root)
	if err := os.Remove(filepath.Join(s.Dir, "keys", "root.key")); err != nil {
		t.Fatal(err)
	}
	s.Must("key", "new", "alice", "--role", "approver", "--kms", alice)
	s.Says(2, []string{"key", "new", "bob", "--role", "approver", "--kms", alice}, "here already")
	s.Says(2, []string{"key", "new", "agent", "--kms", "vault://deciding/agent"}, "never overwritten")
	s.Says(2, []string{"key", "protect", "alice"}, "takes no passphrase")
	s.Says(0, []string{"doctor"}, "this process can sign with the key in")
	f.count("deciding", "keys")
	s.Must("approve", s.propose("large"), "--key", alice, "--yes")
	if n := f.count("deciding", "keys"); n != 0 {
		t.Errorf("a pinned key was fetched %d times", n)
	}

	for i, c := range []struct {
		root, alice fault
		want        attest.Reason
	}{{nil, denying, attest.Forbidden}, {denying, nil, attest.Forbidden}, {denying, down, attest.Unavailable}, {denying, denying, ""}} {
		f.set(root, c.root)
		f.set(alice, c.alice)
		if err := s.Open().CheckForAgent(t.Context()); attest.ReasonOf(err) != c.want {
			t.Errorf("case %d: %v; want %q", i, err, c.want)
		}
	}

	// Renewal waits for a person, so no command of an agent's asks for the root's key.
	f.set(root, nil)
	f.count("deciding", "sign")
	s.Advance(clitest.RenewalPeriod + time.Hour)
	s.Passphrase = "for other keys"
	s.Says(0, []string{"propose", "pay", "--arg", "order=1"}, "key renew")
	if n := f.count("deciding", "sign"); n != 0 {
		t.Errorf("the root signed %d times unasked", n)
	}

	if err := os.Remove(filepath.Join(s.Dir, "keys", "root-v2.kms")); err != nil {
		t.Fatal(err)
	}
	drafts := s.Path("drafts.jsonl")
	s.Run("key", "certify", "bob", "--role", "approver", "--key", "vault://deciding/bob", "-o", drafts)
	clitest.New(t).Must("root", "sign", drafts, "--key", root, "--yes")
	s.Says(0, []string{"root", "submit", drafts}, "bob")
}

func services(t *testing.T, f *fake) {
	s := newShop(t, "served", []string{"issuer", "attestor", "doctrine"})
	team := servicetest.Start(t, s.Home)
	joined := clitest.New(t)
	join := []string{"join", team.Authority.URL, "--root", s.Root, "--as", "robot", "--role", "actor", "--key", "vault://served/robot"}
	joined.Must(join...)
	s.Must("key", "certify", "robot", "--role", "actor", "--key", "vault://served/robot")
	f.count("served", "keys")
	joined.Says(0, join, "Joined as robot")

	const runs = 6
	var all sync.WaitGroup
	for i := range runs {
		id := joined.Must("propose", "pay", "--arg", fmt.Sprint("order=", i))
		all.Go(func() {
			if r := joined.Run("run", id); r.Exit != 0 {
				t.Errorf("run %d ended with %+v", i, r)
			}
		})
	}
	all.Wait()
	s.wrote(t, runs)
	if n := f.count("served", "keys"); n != 0 {
		t.Errorf("a pinned key was fetched %d times", n)
	}

	// Another writer arrives whenever the claim is being signed, and must not starve it.
	var rivals atomic.Int64
	f.set("vault://served/attestor", only(format.KindClaim, func(http.ResponseWriter, *http.Request, []byte) bool {
		n, done := rivals.Add(1), make(chan struct{})
		all.Go(func() {
			defer close(done)
			joined.Run("propose", "pay", "--arg", fmt.Sprint("order=rival", n))
		})
		if n == 1 {
			<-done
		}
		select {
		case <-done:
		case <-time.After(300 * time.Millisecond): // it is being held back
		}
		return false
	}))
	joined.Must("run", joined.Must("propose", "pay", "--arg", "order=overtaken"))
	all.Wait()
	if rivals.Load() < 2 {
		t.Error("the claim was never overtaken")
	}

	// More callers wait for a grant than the ledger has connections to read with.
	id, stall := joined.Must("propose", "pay", "--arg", "order=last"), newStall()
	f.set("vault://served/issuer", stall.fault)
	gateway := team.Gateway.Home.Open()
	authority := testenv.Must(gateway.Authority(t.Context(), nil))
	for range 9 {
		all.Go(func() {
			if _, err := authority.Grant(t.Context(), attest.ID(id)); attest.ReasonOf(err) != attest.Revoked {
				t.Errorf("a grant that waited through a revocation: %v", err)
			}
		})
		<-stall.reached
	}
	s.Must("revoke", "robot", "--reason", "compromised")
	close(stall.ended)
	all.Wait()
	s.audits()
}
