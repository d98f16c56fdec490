//go:build unix

package teamtest

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/gateway"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home"
	"github.com/countersign/countersign/internal/testkit/pgtest"
	"github.com/countersign/countersign/internal/testkit/testenv"
	"github.com/countersign/countersign/internal/transport/directory"
)

// forget removes all that the home remembers of the ledger, and returns where it went.
func (s *shop) forget() (checkpoint string) {
	dir := s.t.TempDir()
	for _, path := range testenv.Must(filepath.Glob(s.Path("home/checkpoint.json*"))) {
		check(os.Rename(path, filepath.Join(dir, filepath.Base(path))))
	}
	return filepath.Join(dir, "checkpoint.json")
}

func (s *shop) restore() {
	s.t.Helper()
	check(os.Remove(s.Path("home/ledger.db")))
	s.Fails(3, attest.LedgerFrozen, "ledger", "restore", s.Path("backup"))
}

// again proposes an order's refund once more, and returns why it cannot run.
func (s *shop) again(order int) attest.Error {
	var refusal attest.Error
	s.JSON(&refusal, "propose", "payments.refund", "--arg", fmt.Sprint("order=ord_", order), "--arg", "amount=42.50", "--arg", "currency=EUR", "--arg", "note=again")
	return refusal
}

func (s *shop) audits(period ...string) string {
	s.t.Helper()
	dir := filepath.Join(s.t.TempDir(), "export")
	s.Must(append([]string{"export", "--dir", dir}, period...)...)
	return s.Must("audit", dir, "--root", s.Root)
}

func (s *shop) frozen() bool {
	return testenv.Must(s.Open().Ceremony(s.t.Context())).State.Frozen != ""
}

func TestResumingTakesBackRevocationsAndEffectKeys(t *testing.T) {
	t.Parallel()
	for name, from := range map[string]func(*shop) []string{
		"the home's memory":      func(*shop) []string { return nil },
		"a gateway's checkpoint": func(s *shop) []string { return []string{"--from", s.forget()} },
		"a packet and a journal": func(s *shop) []string {
			s.forget()
			return []string{"--from", s.Path("packet"), "--from", s.Path("journal")}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newShop(t, "--approver", "bob")
			s.Must("ledger", "backup", "-o", s.Path("backup"))
			s.works()
			s.Must("key", "new", "carol", "--role", "approver")
			s.Must("revoke", "bob", "--reason", "compromised")
			s.Must("journal", "export", "-o", s.Path("journal"))
			s.restore()

			r := s.Run(append([]string{"ledger", "resume", "--yes"}, from(s)...)...)
			for _, want := range []string{"the revocation of bob as compromised", "effect key taken back: the claim of payments.refund", "not taken back: certificate"} {
				if r.Exit != 0 || !strings.Contains(r.Stderr, want) {
					t.Fatalf("resume does not say %q: %+v", want, r)
				}
			}
			s.Fails(1, attest.Revoked, "approve", s.approved(), "--as", "bob", "--yes")
			refusal := s.again(1)
			if refusal.Reason != attest.EffectKeyTaken {
				t.Fatalf("the lost refund, proposed again: %+v", refusal)
			}
			s.works()
			s.wrote(2)

			claim, h := attest.ID(regexp.MustCompile(`sha256:\w{64}`).FindString(refusal.Message)), s.Open()
			alice := testenv.Must(h.Identity(t.Context(), home.Who{Principal: "alice"}))
			client := testenv.Must(h.Client(t.Context(), alice))
			for _, c := range []format.Change{{Op: format.OpRelease}, {Op: format.OpRetake, Lost: []format.LostClaim{{Action: claim, Claim: claim, Keys: []attest.ID{claim}}}}} {
				c.Target, c.Nonce, c.Signer, c.Epoch = claim, format.Nonce(), alice.ID(), testenv.Must(client.Directory.Sync(t.Context())).Epoch()
				if _, err := client.Submit(t.Context(), &c, alice); attest.ReasonOf(err) != attest.Forbidden {
					t.Errorf("an approver's %s gives %v", c.Op, err)
				}
			}
			s.Must("ledger", "release", string(claim))
			if refusal := s.again(1); refusal.Reason != attest.ApprovalMissing {
				t.Errorf("after the root's release: %+v", refusal)
			}
			s.audits()
		})
	}
}

func TestARevocationThatReachedBackStillDoes(t *testing.T) {
	t.Parallel()
	s := newShop(t, "--approver", "bob")
	s.Must("run", s.approved(), "-o", s.Path("before"))
	s.Advance(time.Hour)
	since := s.Now().Add(-time.Minute).Format(time.RFC3339)
	s.Must("run", s.approved(), "-o", s.Path("after"))
	s.Must("ledger", "backup", "-o", s.Path("backup"))
	s.Must("revoke", "alice", "--reason", "compromised", "--since", since)
	s.restore()
	s.Must("ledger", "resume", "--yes")
	s.Must("journal", "export", "-o", s.Path("journal"), s.Path("before"), s.Path("after"))
	s.Must("verify", s.Path("before"), "--root", s.Root, "--journal", s.Path("journal"))
	s.Fails(1, attest.Revoked, "verify", s.Path("after"), "--root", s.Root, "--journal", s.Path("journal"))
}

func TestResumingRefusesFalseEvidenceAndHalfACeremony(t *testing.T) {
	t.Parallel()
	s := newShop(t, "--approver", "bob")
	s.Must("ledger", "backup", "-o", s.Path("backup"))
	s.Must("revoke", "bob", "--reason", "compromised")
	s.Must("journal", "export", "-o", s.Path("journal"))
	s.restore()
	s.forget()
	foreign := newShop(t)
	foreign.works()
	altered := s.Write("altered", strings.Replace(s.Read("journal"), "compromised", "retired", 1))
	for _, file := range []string{foreign.Path("packet"), foreign.Path("home/checkpoint.json"), altered, s.Write("text", "hello\n"), s.Path("missing")} {
		if r := s.Run("ledger", "resume", "--yes", "--from", file); r.Exit == 0 || !s.frozen() {
			t.Fatalf("from %s: %+v", file, r)
		}
	}

	check(os.Rename(s.Path("home/keys/root.key"), s.Path("root.key")))
	s.Run("ledger", "resume", "--from", s.Path("journal"), "-o", s.Path("drafts"))
	s.Must("root", "sign", s.Path("drafts"), "--key", s.Path("root.key"), "--yes")
	half := new(attest.Set)
	for e := range testenv.Must(attest.Parse([]byte(s.Read("drafts")))).All() {
		if c, ok := format.PredicateOf(e).(*format.Change); !ok || c.Op != format.OpRevoke {
			half.Add(e)
		}
	}
	s.Fails(1, attest.Conflict, "root", "submit", s.Write("half", string(half.Bytes())))
	s.Must("root", "submit", s.Path("drafts"))
	s.Fails(1, attest.Revoked, "approve", s.approved(), "--as", "bob", "--yes")
}

func TestOnlyAGenuineHeadOrClaimFreezes(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	ctx, h := t.Context(), s.Open()
	key := func(role format.Role) *signed.Key { return testenv.Must(h.Identity(ctx, home.Who{Role: role})) }
	authority := testenv.Must(h.Authority(ctx, key(format.RoleActor)))
	genuine := testenv.Must(signed.Peek[format.Head](testenv.Must(authority.Journal(ctx, 0))))
	// ahead returns a head over a longer log, which names one key and is signed by others.
	ahead := func(named *signed.Key, signers ...attest.Signer) *attest.Set {
		head := *genuine
		head.Checkpoint.Size, head.Signer = 1000, named.ID()
		return attest.NewSet(testenv.Must(signed.Sign(&head, signers...)), named.Envelope())
	}
	stolen, actor := key(format.RoleRevocation), key(format.RoleActor)
	s.Must("key", "new", "journal-2", "--role", "revocation")
	s.Must("revoke", "journal", "--reason", "compromised", "--as", "journal-2")
	check(h.Reload())
	current := key(format.RoleRevocation)
	foreign := newShop(t)
	foreign.works()
	s.works()
	for name, set := range map[string]*attest.Set{
		"unsigned":         ahead(current),
		"another's key":    ahead(current, actor),
		"another role":     ahead(actor, actor),
		"a revoked key":    ahead(stolen, stolen),
		"another ledger's": testenv.Must(attest.Parse([]byte(foreign.Read("packet")))),
		"one that it has":  testenv.Must(attest.Parse([]byte(s.Read("packet")))),
	} {
		if _ = authority.Submit(ctx, set); s.frozen() {
			t.Fatalf("%s froze the ledger", name)
		}
	}
	lost := ahead(current, current)
	if err := authority.Submit(ctx, lost); attest.ReasonOf(err) != attest.LedgerRolledBack || !s.frozen() {
		t.Fatalf("a genuine head gives %v", err)
	}
	s.Must("ledger", "resume", "--yes")
	if err := authority.Submit(ctx, lost); err != nil || s.frozen() {
		t.Fatalf("once the root has resumed, the same head gives %v", err)
	}

	// A key that had expired by the log's last entry may have been thrown away.
	s.Advance(time.Hour)
	genuine.Time = format.At(s.Now())
	expired := ahead(current, current)
	s.Advance(8 * 24 * time.Hour)
	s.works()
	if err := authority.Submit(ctx, expired); err != nil || s.frozen() {
		t.Fatalf("a head under an expired certificate gives %v", err)
	}
}

func TestACheckpointOfTheFirstReleaseRefusesAndDoesNotFreeze(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	id := s.approved()
	old := s.Read("home/ledger.db")
	s.Must("run", id)
	log := testenv.Must(directory.Memory(s.forget()).Checkpoint()).Log
	s.Write("home/checkpoint.json", fmt.Sprintf(`{"version":1,"checkpoint":%q}`, log))
	s.Write("home/ledger.db", old)
	s.Fails(1, attest.LedgerRolledBack, "run", id)
	if s.wrote(1); s.frozen() {
		t.Error("an unsigned checkpoint froze the ledger")
	}
}

func TestAGatewayRemembersARevocationThatItHasOnlySeen(t *testing.T) {
	t.Parallel()
	s := newShop(t, "--approver", "bob")
	id := s.approved()
	old := s.Read("home/ledger.db")
	s.Must("revoke", "bob", "--reason", "compromised")
	s.forget()
	run := func(claim bool) error {
		h := s.Open()
		defer h.Close()
		key := testenv.Must(h.Identity(t.Context(), home.Who{Role: format.RoleGateway}))
		a := testenv.Must(h.Authority(t.Context(), key))
		g := testenv.Must(gateway.New(gateway.Config{Root: attest.ID(s.Root), Key: key, Authority: a, Memory: s.Path("memory")}))
		ticket, err := g.Check(t.Context(), testenv.Must(a.Grant(t.Context(), attest.ID(id))))
		if err != nil || !claim {
			return err
		}
		return g.Claim(t.Context(), ticket)
	}
	check(run(false))
	s.Write("home/ledger.db", old)
	if err := run(true); attest.ReasonOf(err) != attest.LedgerRolledBack || !s.frozen() {
		t.Fatalf("the gateway says %v", err)
	}
	// The authority has kept what it was shown, so the root needs no file.
	s.Must("ledger", "resume", "--yes")
	s.Fails(1, attest.Revoked, "approve", s.approved(), "--as", "bob", "--yes")
}

func TestAStandbyThatLagsIsPromoted(t *testing.T) {
	t.Parallel()
	for name, notice := range map[string]func(s *shop, id string, running api.Authority){
		"by a gateway": func(s *shop, id string, _ api.Authority) { refusesAsLost(s.t, s.Home, id) },
		"by a replica that kept running": func(s *shop, _ string, running api.Authority) {
			if _, err := running.Pending(s.t.Context()); attest.ReasonOf(err) != attest.LedgerFrozen {
				s.t.Fatalf("the replica says %v", err)
			}
		},
	} {
		t.Run("noticed "+name, func(t *testing.T) {
			primary := pgtest.Start(t)
			standby := primary.Standby()
			s := newShop(t, "--approver", "bob", "--ledger", pgtest.WithPassword(primary.NewDatabase(t)))
			id := s.approved()
			standby.Lag(primary)
			s.Must("run", id)
			s.Must("revoke", "bob", "--reason", "compromised")
			running := testenv.Must(s.Open().Authority(t.Context(), nil))
			testenv.Must(running.Pending(t.Context()))

			standby.Promote(primary)
			if s.frozen() {
				t.Fatal("the ledger froze before anyone could know")
			}
			notice(s, id, running)
			checkpoint := s.forget() // as a gateway that saw none of it
			s.Fails(1, attest.LedgerFrozen, "run", id)

			s.Must("ledger", "resume", "--yes", "--from", checkpoint)
			testenv.Must(running.Pending(t.Context()))
			s.Fails(1, attest.VoidedByRestore, "run", id)
			if refusal := s.again(1); refusal.Reason != attest.EffectKeyTaken {
				t.Errorf("the lost refund, proposed again: %+v", refusal)
			}
			s.Fails(1, attest.Revoked, "approve", s.approved(), "--as", "bob", "--yes")
			s.works()
			s.wrote(2)
			s.audits()
		})
	}
}
