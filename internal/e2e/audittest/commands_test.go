package audittest_test

import (
	"encoding/csv"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/authority/ledger"
	"github.com/countersign/countersign/internal/core/export"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home"
	"github.com/countersign/countersign/internal/testkit/clitest"
	"github.com/countersign/countersign/internal/testkit/servicetest"
	"github.com/countersign/countersign/verify"
)

func TestMain(m *testing.M) { clitest.Main(m) }

func must(t *testing.T, err error) {
	if t.Helper(); err != nil {
		t.Fatal(err)
	}
}

// A team is a real home, with the approvers alice and bob and a repository.
type team struct {
	*clitest.Home
	t    *testing.T
	repo *clitest.Repo
}

func newTeam(t *testing.T) *team {
	repo := clitest.NewRepo(t)
	return &team{clitest.Init(t, "--approver", "alice", "--approver", "bob", "--repo", repo.Dir), t, repo}
}

func (m *team) approved(branch string) string {
	m.t.Helper()
	m.repo.Branch(branch, branch+".txt", "CANARY\n")
	id := m.Must(m.repo.Merge(branch)...)
	m.Must("approve", id, "--as", "alice", "--yes")
	return id
}

func (m *team) merged(branch string) string {
	m.t.Helper()
	id := m.approved(branch)
	m.Must("run", id)
	return id
}

// audit exports to a new folder and audits that.
func (m *team) audit(exit int, flags ...string) *verify.AuditReport {
	m.t.Helper()
	dir, r := filepath.Join(m.t.TempDir(), "export"), new(verify.AuditReport)
	m.Must("export", "--dir", dir)
	if got := m.JSON(r, append([]string{"audit", dir, "--root", m.Root}, flags...)...); got != exit {
		m.t.Fatalf("audit exited with %d, and not %d: %s", got, exit, r.Message)
	}
	return r
}

// forget erases a table of the rules' state, as an operator could. The real
// authority then breaks the rule with its real keys.
func (m *team) forget(table string) {
	m.t.Helper()
	l, err := ledger.Open(m.t.Context(), ledger.Place{Address: filepath.Join(m.Dir, home.LedgerFile)})
	must(m.t, err)
	defer l.Close()
	must(m.t, l.Update(m.t.Context(), m.Now, func(tx *ledger.Tx) error {
		for _, name := range tx.Names(table + "/") {
			tx.Set(name, "")
		}
		return nil
	}))
}

func TestExportAuditExtractVerify(t *testing.T) {
	m := newTeam(t)
	m.Must("export", "--dir", m.Path("empty"))
	m.Fails(4, attest.NothingAudited, "audit", m.Path("empty"), "--root", m.Root)
	m.merged("one")
	m.Advance(time.Hour)
	from := m.Now().Add(-time.Minute).Format(time.RFC3339)
	id := m.merged("two")

	dir := m.Path("all")
	must(t, os.Mkdir(dir, 0o700))
	m.Must("export", "--dir", dir)
	for name, file := range load(t, dir) {
		set, err := attest.Parse(file.Data)
		must(t, err)
		for e := range set.All() {
			file.Data = append(file.Data, format.Bytes(e)...)
		}
		if text := string(file.Data); strings.Contains(text, "CANARY") || strings.Contains(text, `"salt"`) {
			t.Errorf("%s holds raw arguments", name)
		}
	}
	text := m.Must("audit", dir, "--root", m.Root, "--csv", m.Path("actions.csv"), "--state", m.Path("state"))
	if !strings.HasPrefix(text, dir+": valid\n") || !strings.Contains(text, "2 confirmed") || strings.Count(m.Read("actions.csv"), "\n") != 3 {
		t.Errorf("the report is\n%s\nand the list\n%s", text, m.Read("actions.csv"))
	}
	m.Must("extract", dir, id[7:15], "-o", m.Path("packet"))
	m.Must("verify", m.Path("packet"), "--root", m.Root, "--state", m.Path("state"))
	m.Fails(5, attest.LogRolledBack, "audit", m.Path("empty"), "--root", m.Root, "--state", m.Path("state"))

	m.Must("export", "--dir", m.Path("late"), "--from", from)
	if text := m.Must("audit", m.Path("late"), "--root", m.Root); !strings.Contains(text, "1 confirmed") || !strings.Contains(text, "Taken on trust") {
		t.Errorf("the report on a period is\n%s", text)
	}

	m.Fails(2, attest.BadInput, "export", "--dir", dir)
	m.Fails(2, attest.BadInput, "export", "--dir", m.Path("packet"))
	m.Fails(2, attest.BadInput, "export", id, "--dir", m.Path("both"))
	m.Fails(2, attest.BadInput, "export", "--dir", m.Path("backwards"), "--from", from, "--to", "2001-01-01")
	m.Fails(2, attest.BadInput, "export", "--dir", m.Path("future"), "--from", "2999-01-01")
	m.Fails(2, attest.BadInput, "audit", t.TempDir(), "--root", m.Root)
	m.Fails(2, attest.BadInput, "audit", m.Path("packet"), "--root", m.Root)
	if left, _ := filepath.Glob(m.Path(".countersign-*")); len(left) > 0 {
		t.Errorf("a failed export left %q", left)
	}

	m.Advance(48 * time.Hour)
	m.Fails(5, attest.HeadStale, "audit", dir, "--root", m.Root)
	m.Must("audit", dir, "--root", m.Root, "--at", m.Now().Add(-47*time.Hour).Format(time.RFC3339))
	if text := m.Must("audit", dir, "--root", m.Root, "--allow-stale"); !strings.Contains(text, ": valid as of ") {
		t.Errorf("with a stale head:\n%s", text)
	}

	must(t, os.Remove(filepath.Join(dir, export.LogFile)))
	if r := m.Run("audit", dir, "--root", m.Root, "--csv", "-"); r.Exit != 5 || strings.Count(r.Stdout, "\n") != 1 {
		t.Errorf("with no log: %+v", r)
	}
}

func TestARealAuthorityThatForgets(t *testing.T) {
	t.Run("a spent action", func(t *testing.T) {
		m := newTeam(t)
		base := m.repo.Main()
		id := m.merged("one")
		m.repo.Git("reset", "--hard", base)
		m.forget("action")
		m.forget("effect")
		m.Must("run", id)
		// The second run also took the place of the first one's receipt.
		expect(t, m.audit(1), verify.Invalid, "packets statement_missing", "once action_spent", "packets packet_missing")
	})
	t.Run("a refusal", func(t *testing.T) {
		m := newTeam(t)
		id := m.approved("one")
		m.Must("refuse", id, "--as", "bob", "--yes")
		m.forget("action")
		m.Must("run", id)
		expect(t, m.audit(1), verify.Invalid, "objections action_refused")
	})
	t.Run("a budget", func(t *testing.T) {
		m := newTeam(t)
		m.merged("one")
		m.forget("budget")
		m.merged("two")
		expect(t, m.audit(1), verify.Invalid, "limits budget_miscounted")
	})
	t.Run("the end of its log", func(t *testing.T) {
		m := newTeam(t)
		twin := &team{clitest.New(t), t, m.repo}
		must(t, os.CopyFS(twin.Dir, os.DirFS(m.Dir)))
		must(t, filepath.Walk(twin.Dir, func(path string, _ os.FileInfo, err error) error { return errors.Join(err, os.Chmod(path, 0o700)) }))
		twin.Root = m.Root
		m.merged("one")
		m.audit(0, "--state", m.Path("state"))
		twin.merged("two")
		twin.merged("three")
		expect(t, twin.audit(1, "--state", m.Path("state")), verify.Invalid, "state log_rewritten")
	})
}

func TestRevocationsRotationAndRestore(t *testing.T) {
	m := newTeam(t)
	m.merged("one")
	m.Must("ledger", "backup", "-o", m.Path("backup"))
	m.merged("lost")
	m.audit(0, "--state", m.Path("state"))
	must(t, os.Remove(filepath.Join(m.Dir, home.LedgerFile)))
	m.Fails(3, attest.LedgerFrozen, "ledger", "restore", m.Path("backup"))
	m.Must("ledger", "resume", "--yes")
	m.Must("root", "rotate")
	m.Advance(time.Hour)
	since := m.Now().Add(-time.Minute).Format(time.RFC3339)
	voided := m.merged("two")
	if r := m.audit(0); r.Actions != 2 || len(r.Notes) != 1 {
		t.Errorf("after a restore: %+v", r)
	}
	if r := m.audit(1, "--state", m.Path("state")); r.Reason != attest.LogRewritten || !strings.Contains(r.Message, "restore") {
		t.Errorf("against the audit before the restore: %s", r.Message)
	}
	m.Must("revoke", "alice", "--reason", "compromised", "--since", since)
	r := m.audit(1)
	expect(t, r, verify.Invalid, "retroactive revoked")
	if measure(t, r, "M-5", 1, 2); string(r.Exceptions[0].Action) != voided {
		t.Errorf("the revocation voids %s, and not %s", r.Exceptions[0].Action, voided)
	}
}

// bypasses reconciles, and returns the commits that have no packet.
func bypasses(t *testing.T, h *clitest.Home, exit int) (commits []string) {
	t.Helper()
	var got struct {
		Branches []api.Reconciled `json:"branches"`
	}
	if code := h.JSON(&got, "reconcile", "git.merge"); code != exit || len(got.Branches) != 1 {
		t.Fatalf("reconcile exited with %d, and not %d: %+v", code, exit, got)
	}
	for _, b := range got.Branches[0].Bypasses {
		commits = append(commits, b.Commit)
	}
	return commits
}

func TestAPushAroundTheGateway(t *testing.T) {
	m := newTeam(t)
	found := func(want ...string) {
		t.Helper()
		if got := bypasses(t, m.Home, min(len(want), 1)); !slices.Equal(got, want) {
			t.Errorf("reconcile found %q, want %q", got, want)
		}
	}
	m.Fails(2, attest.BadInput, "reconcile", "payments.refund")
	m.Fails(2, attest.NotFound, "reconcile", "git.merge", "--branch", "absent")
	m.Fails(2, attest.NotFound, "reconcile", "git.merge", "--repo", clitest.NewRepo(t).Dir)
	m.merged("one")
	found()
	measure(t, m.audit(0), "M-5", 0, 1)

	m.repo.Commit("sneaked", "in\n")
	sneaked := m.repo.Main()
	m.merged("two")
	found(sneaked)
	found()
	r := m.audit(1)
	expect(t, r, verify.Invalid, "reconciliation target_bypassed")
	measure(t, r, "M-5", 1, 3)

	before := m.repo.Main()
	m.merged("three")
	undone := m.repo.Main()
	m.repo.Git("reset", "--hard", before)
	found(undone)
	m.repo.Git("reset", "--hard", sneaked)
	found(before)
	found()

	must(t, os.Rename(m.repo.Dir, m.Path("moved")))
	bypasses(t, m.Home, 6)
}

func TestARewindIsSeenWhateverCameAfterIt(t *testing.T) {
	for name, after := range map[string]func(m *team, rewind func()){
		"a claim that failed": func(m *team, rewind func()) {
			id := m.approved("two")
			rewind()
			m.Run("run", id)
		},
		"a push and a merge": func(m *team, rewind func()) {
			rewind()
			m.repo.Commit("sneaked", "in\n")
			m.merged("two")
		},
	} {
		t.Run(name, func(t *testing.T) {
			m := newTeam(t)
			base := m.repo.Main()
			m.merged("one")
			removed := m.repo.Main()
			after(m, func() { m.repo.Git("reset", "--hard", base) })
			if got := bypasses(t, m.Home, 1); !slices.Contains(got, removed) {
				t.Errorf("reconcile found %q, want %s", got, removed)
			}
			if r := m.audit(1); !strings.Contains(r.Message, removed+" was removed") {
				t.Errorf("the audit says %s", r.Message)
			}
		})
	}
}

func TestAFirstLookMarksWhereToBegin(t *testing.T) {
	m := newTeam(t)
	if text := m.Must("reconcile", "git.merge"); !strings.Contains(text, "first look") {
		t.Errorf("reconcile said %q", text)
	}
	measure(t, m.audit(4), "M-5", -1, 0)
	m.repo.Git("merge", "--no-ff", "-m", "Merge by hand", "feature")
	if got := bypasses(t, m.Home, 1); !slices.Equal(got, []string{m.repo.Main()}) {
		t.Errorf("reconcile found %q", got)
	}
}

func TestThroughTheServices(t *testing.T) {
	m := newTeam(t)
	served := servicetest.Start(t, m.Home)
	id := served.Agent.Must(m.repo.Merge("feature")...)
	m.Must("approve", id, "--as", "alice", "--yes")
	served.Agent.Must("run", id)
	m.repo.Commit("sneaked", "in\n")
	if got := bypasses(t, served.Agent, 1); !slices.Equal(got, []string{m.repo.Main()}) {
		t.Errorf("reconcile found %q", got)
	}
	bypasses(t, m.Home, 0)
	assessor := served.Join("quinn", "assessor")
	assessor.Root = m.Root
	expect(t, (&team{assessor, t, m.repo}).audit(1), verify.Invalid, "reconciliation target_bypassed")
}

func TestTheListOfActionsHoldsNoFormula(t *testing.T) {
	f, h := hostileLog(t), clitest.New(t)
	r := h.Run("audit", f.Export(export.Period{}), "--root", string(f.Root), "--at", f.Now.String(), "--csv", "-")
	if strings.ContainsAny(r.Stdout, "\x1b\u202e\t\r") || !strings.Contains(r.Stdout, "HYPERLINK") {
		t.Errorf("%+v", r)
	}
	for _, comma := range ",;" {
		reader := csv.NewReader(strings.NewReader(r.Stdout))
		reader.Comma, reader.LazyQuotes, reader.FieldsPerRecord = comma, true, -1
		rows, err := reader.ReadAll()
		must(t, err)
		for _, cell := range slices.Concat(rows...) {
			if strings.IndexAny(strings.TrimSpace(cell), "=+-@") == 0 {
				t.Errorf("split at %q, a cell is %q", comma, cell)
			}
		}
	}
}

func TestAttestationsAreCheckedAgain(t *testing.T) {
	const review = "https://example.com/review/v1"
	m := &team{Home: clitest.Init(t, "--approver", "alice"), t: t}
	m.Must("key", "new", "ci", "--role", "actor")
	m.Publish(`
tools: [{id: note, class: write-internal, fields: {topic: {}}}]
evidence: [{id: reviewed, field: topic, predicate_type: "` + review + `", signer: ci}]
gatedPermission: {id: notes, version: 1, capabilities: [note], preconditions: {evidence: [reviewed]}}
`)
	m.Must("attest", "--as", "ci", "--type", review, "--predicate", m.Write("predicate", "{}"), "-o", m.Path("attestation"), m.Write("plan", "a plan"))
	id := m.Must("propose", "note", "--as", "agent", "--arg", "topic="+string(format.Sum([]byte("a plan"))))
	m.Must("approve", id, "--as", "alice", "--yes")
	h := m.Open()
	key, err := h.Identity(t.Context(), home.Who{Role: format.RoleActor, Principal: "agent"})
	must(t, err)
	agent, err := h.Authority(t.Context(), key)
	must(t, err)
	_, err = agent.Count(t.Context(), attest.ID(id))
	must(t, err)

	m.Must("export", "--dir", m.Path("export"))
	m.Must("audit", m.Path("export"), "--root", m.Root)
	originals, _ := filepath.Glob(m.Path("export/evidence/*"))
	if len(originals) != 1 {
		t.Fatalf("the export holds the originals %q", originals)
	}
	library := func(want verify.Verdict) {
		t.Helper()
		r, err := verify.Audit(t.Context(), os.DirFS(m.Path("export")), verify.AuditOptions{Root: attest.ID(m.Root), Now: m.Now()})
		if must(t, err); r.Verdict != want {
			t.Errorf("the library says %s, want %s: %s", r.Verdict, want, r.Message)
		}
	}
	library(verify.Valid)
	must(t, os.WriteFile(originals[0], []byte("{}"), 0o600))
	library(verify.Invalid)
	m.Fails(1, attest.StatementMissing, "audit", m.Path("export"), "--root", m.Root)
}
