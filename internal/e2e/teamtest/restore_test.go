//go:build unix

package teamtest

import (
	"database/sql"
	"os"
	"strings"
	"testing"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home"
	"github.com/countersign/countersign/internal/testkit/clitest"
	"github.com/countersign/countersign/internal/testkit/pgtest"
	"github.com/countersign/countersign/internal/testkit/servicetest"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

func TestARestoredBackupUnspendsNothing(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	early := s.approved()
	s.Must("run", early)
	id := s.approved()
	backup := s.Path("backup")
	s.Must("ledger", "backup", "-o", backup)
	if mode := testenv.Must(os.Stat(backup)).Mode(); mode != 0o600 {
		t.Errorf("the backup has mode %v", mode)
	}
	s.Must("run", id)
	s.Fails(2, attest.BadInput, "export", id, "-o", backup)
	s.Fails(2, attest.BadInput, "ledger", "backup", "-o", backup)
	s.Fails(2, attest.BadInput, "ledger", "restore", backup)

	check(os.Remove(s.Path("home/ledger.db")))
	check(os.Remove(s.Path("home/checkpoint.json"))) // the restore alone must be enough
	s.Fails(6, attest.Unavailable, "run", id)
	s.Fails(1, attest.RootMismatch, "ledger", "restore", s.Write("foreign", clitest.Init(t).Must("ledger", "backup", "-o", "-")))
	s.Fails(2, attest.BadInput, "ledger", "restore", s.Write("short", s.Read("backup")[:20000]))
	if r := s.Answer("\ufeff"+s.Read("backup"), "ledger", "restore", "-"); r.Exit != 3 || !strings.Contains(r.Stderr, "ledger resume") {
		t.Fatalf("%+v", r)
	}
	s.Fails(1, attest.LedgerFrozen, "run", id)
	s.Fails(2, attest.BadInput, "ledger", "resume") // it asks first
	s.Must("ledger", "resume", "--yes")
	s.Fails(1, attest.VoidedByRestore, "run", id)
	s.Fails(1, attest.ActionSpent, "run", early)
	s.Must("export", early, "-o", s.Path("early"))
	s.Must("verify", s.Path("early"), "--root", s.Root)
	s.works()
	s.wrote(3)
}

func TestARestoreWaitsForAnOfflineRoot(t *testing.T) {
	t.Parallel()
	s := newShop(t, "--approver", "bob")
	id := s.approved()
	s.Must("ledger", "backup", "-o", s.Path("backup"))
	s.Must("run", id)
	check(os.Rename(s.Path("home/keys/root.key"), s.Path("root.key")))
	restore := func(drafts string) {
		check(os.Remove(s.Path("home/ledger.db")))
		s.Fails(3, attest.LedgerFrozen, "ledger", "restore", s.Path("backup"))
		if r := s.Run("ledger", "resume", "-o", s.Path(drafts)); r.Exit != 3 {
			t.Fatalf("%+v", r)
		}
		s.Must("root", "sign", s.Path(drafts), "--key", s.Path("root.key"), "--yes")
		s.Fails(1, attest.LedgerFrozen, "run", id)
	}
	restore("first")
	restore("second")
	s.Fails(1, attest.Conflict, "root", "submit", s.Path("first")) // it was for another copy

	s.Must("revoke", "bob", "--reason", "compromised")
	if r := s.Run("ledger", "resume", "-o", s.Path("third")); r.Exit != 3 {
		t.Fatalf("%+v", r)
	}
	s.Must("root", "sign", s.Path("third"), "--key", s.Path("root.key"), "--yes")
	s.Must("root", "submit", s.Path("third"))
	s.Fails(1, attest.VoidedByRestore, "run", id)
	s.Fails(1, attest.Revoked, "approve", s.approved(), "--as", "bob", "--yes")
	s.works()
	s.wrote(2)
}

func TestFilesCopiedBackUnspendNothing(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	id := s.approved()
	old := s.Read("home/ledger.db")
	s.Must("run", id)
	s.Write("home/ledger.db", old)
	s.Fails(1, attest.LedgerRolledBack, "run", id)
	s.Fails(1, attest.LedgerFrozen, "run", id)
	s.Fails(2, attest.BadInput, "ledger", "resume") // it asks first
	s.Must("ledger", "resume", "--yes")
	s.Fails(1, attest.VoidedByRestore, "run", id)

	// The same restore does not wipe the memory twice, nor does going back before it.
	next := s.approved()
	resumed := s.Read("home/ledger.db")
	s.Must("run", next)
	s.Write("home/ledger.db", resumed)
	s.Fails(1, attest.LedgerRolledBack, "run", next)
	s.Write("home/ledger.db", old)
	s.Fails(1, attest.LedgerRolledBack, "run", id)
	s.wrote(2)
}

func TestMovingToPostgreSQL(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t)
	address := server.NewDatabase(t)
	s := newShop(t)
	early := s.approved()
	s.Must("run", early)
	s.Must("ledger", "backup", "-o", s.Path("backup"))
	configure(s.Home, "ledger_password: {file: password}\n")
	s.Write("home/password", "CANARY-wrong\n")
	if message := s.Fails(6, attest.Unavailable, "ledger", "restore", s.Path("backup"), "--ledger", address); strings.Contains(message, "CANARY") {
		t.Error(message)
	}
	s.Write("home/password", pgtest.Password+"\r\n")
	s.Fails(3, attest.LedgerFrozen, "ledger", "restore", s.Path("backup"), "--ledger", address)
	s.Must("ledger", "resume", "--yes")
	check(os.Remove(s.Path("home/ledger.db")))
	if config := s.Read("home/config.yaml"); !strings.Contains(config, address) || !strings.Contains(config, "# kept") {
		t.Error(config)
	}
	s.Fails(1, attest.ActionSpent, "run", early)
	s.works()
	clitest.New(t).Fails(2, attest.BadInput, "init", "--ledger", pgtest.WithPassword(address))

	id := s.approved()
	server.Kill()
	s.Fails(6, attest.Unavailable, "run", id)
	s.wrote(2)
	check(server.Restart())
	s.Must("run", id)
	s.wrote(3)

	s.Write("home/config.yaml", strings.Replace(s.Read("home/config.yaml"), address, "ledger.db", 1))
	if log := servicetest.Serve(t, s.Home, "authority", "--ledger", address).Log(); !strings.Contains(log, "msg=ready") || !strings.Contains(log, "--ledger differs") {
		t.Error(log)
	}
}

func TestAnAuthorityForgetsWhatWasUndone(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t)
	address := pgtest.WithPassword(server.NewDatabase(t))
	s := newShop(t, "--ledger", address)
	s.approved()
	h, ctx := s.Open(), t.Context()
	authority := testenv.Must(h.Authority(ctx, nil))
	head := func() *format.Head {
		return testenv.Must(format.Decode[format.Head](signed.OfKind(testenv.Must(authority.Journal(ctx, 0)), format.KindHead)[0]))
	}
	before := head()

	// The revocation enters the journal, and is undone with the change after it.
	c := testenv.Must(h.Ceremony(ctx))
	check(c.Change(format.Change{Op: format.OpRevoke, Target: format.PrincipalID("alice"), Reason: "retired"}))
	check(c.Change(format.Change{Op: format.OpRestore, Target: c.State.Tip.Hash}))
	if _, err := h.Enact(ctx, c.Set()); attest.ReasonOf(err) != attest.Conflict {
		t.Fatal(err)
	}
	if _, err := h.Identity(ctx, home.Who{Principal: "alice"}); err != nil || head().Journal != before.Journal {
		t.Errorf("the revocation outlived its transaction: %v", err)
	}

	// A head that covers a leaf whose commit was lost is not given out again.
	db := testenv.Must(sql.Open("pgx", address))
	testenv.Must(db.ExecContext(ctx, `DELETE FROM log WHERE idx = $1`, before.Checkpoint.Size-1))
	check(db.Close())
	check(server.Restart())
	if _, err := authority.Journal(ctx, 0); attest.ReasonOf(err) != attest.LedgerFrozen {
		t.Errorf("with a leaf gone, the journal gives %v", err)
	}
}

// refusesAsLost runs an action on a ledger that has gone back. Whoever notices
// first gets one reason, and everyone after them the other.
func refusesAsLost(t *testing.T, h *clitest.Home, id string) {
	t.Helper()
	var got attest.Error
	if exit := h.JSON(&got, "run", id); exit != 1 || got.Reason != attest.LedgerRolledBack && got.Reason != attest.LedgerFrozen {
		t.Fatalf("run exited with %d: %+v", exit, got)
	}
}
