package audittest_test

import (
	"encoding/csv"
	"fmt"
	"html"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/export"
	. "github.com/countersign/countersign/internal/e2e/audittest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/targets/git"
	"github.com/countersign/countersign/internal/testkit/clitest"
	"github.com/countersign/countersign/verify"
)

const (
	longNumber = "1234567890123456789012345678901234567890123"
	longPayee  = "Müller & Söhne Gesellschaft für Maschinenbau und Anlagentechnik mit beschränkter Haftung, Zweigstelle Süd"
)

func with(fields ...string) func(*format.Action) {
	return func(a *format.Action) {
		for pair := range slices.Chunk(fields, 2) {
			a.Fields[pair[0]] = pair[1]
		}
	}
}

// payments is three actions on one standing decision, then a failed one on an
// exact decision, and then people's objections. It returns the third action.
func payments(t *testing.T) (f *Forge, third attest.ID) {
	f = New(t)
	standing := f.Log(f.Decision("alice", format.Decision{Reason: "small refunds", Standing: format.Standing{
		Actor: "agent", Profile: format.Default, Tool: git.Kind, MaxEffects: 30,
		Match: format.Match{"amount": {Max: "50"}}, Limits: []format.Limit{{Count: 10, Per: 3600}},
	}}))
	for i, fields := range [][]string{
		{"amount", "12.50", "payee", longPayee, "account", longNumber},
		{"amount", "-12.50", "payee", "=1+1", "account", "007"},
		{"amount", "1.25", "memo", `x" amount=9999`, "outcome", "paid in full", "job", "none"},
	} {
		f.Advance(time.Minute)
		action := f.Propose(i+1, with(fields...))
		run(f, action, standing)
		third = action.ID()
	}
	action := f.Propose(4, with("amount", "900"))
	exact := f.Decision("bob", format.Decision{Action: action.ID(), Reason: "invoice 17"})
	f.Advance(time.Minute)
	f.Log(exact)
	f.Advance(time.Minute)
	f.Seal(f.Claim(action, exact), format.Failed)

	f.Log(f.Decision("bob", format.Decision{Action: f.Propose(5).ID(), Verdict: format.Refuse, Reason: "wrong payee"}))
	f.Log(f.Decision("alice", format.Decision{Action: f.Propose(6).ID(), Verdict: format.Hold, Reason: "ask legal"}))
	f.Note(format.Record{Event: format.EventRefusal, Action: f.Propose(7).ID(), Actor: "agent", Tool: git.Kind, Reason: string(attest.OutsideMatch)})
	agent := format.Suspended{Kind: format.SuspendActor, Name: "agent"}
	f.Log(f.Change("bob", format.Change{Op: format.OpSuspend, Suspended: agent, Target: agent.ID(), Reason: "it loops"}))
	return f, third
}

// sheet reads a CSV as rows by the names of their columns.
func sheet(t *testing.T, text string) (rows []map[string]string) {
	t.Helper()
	all, err := csv.NewReader(strings.NewReader(strings.TrimPrefix(text, "\uFEFF"))).ReadAll()
	must(t, err)
	for _, cells := range all[1:] {
		row := map[string]string{}
		for i, cell := range cells {
			row[all[0][i]] = cell
		}
		rows = append(rows, row)
	}
	return rows
}

func cellsAre(t *testing.T, row map[string]string, want ...string) {
	t.Helper()
	for pair := range slices.Chunk(want, 2) {
		if got, ok := row[pair[0]]; !ok || got != pair[1] {
			t.Errorf("row %s: %s is %q, want %q", row["row"], pair[0], got, pair[1])
		}
	}
}

func TestTheReportsSayWhoApprovedWhatAndWhen(t *testing.T) {
	t.Parallel()
	f, _ := payments(t)
	list := says(t, f, export.Period{}, 0,
		`"small refunds"`, "git.merge by agent, where amount is at most 50", "at most 30 actions; calls at most 10 in 1h", "3 actions, from 2027-01-04T09:01:00Z to 2027-01-04T09:03:00Z",
		`"invoice 17"`, "refused git.merge by agent", `"wrong payee"`, "held git.merge by agent", `"ask legal"`, "outside_match",
		"suspended the actor agent", `"it loops"`, "certified alice", "as approver; decides for default")
	if !strings.HasPrefix(list, "\uFEFFaction,entry,time,tool,actor,work,binding,version,enforcement,break_glass,approvers,dispatch,outcome,independence,verdict,reason,voided,message,fields,") {
		t.Errorf("the list has no byte-order mark, or its columns have moved:\n%s", list)
	}
	rows := sheet(t, list)
	cellsAre(t, rows[0], "row", "1", "approval_1_by", "alice", "approval_1_kind", "standing", "approval_1_time", "2027-01-04T09:00:00Z", "approval_1_reason", "small refunds",
		"approval_1_id", rows[2]["approval_1_id"], "field.amount", "12.50", "field.payee", longPayee, "field.account", "'"+longNumber, "field.memo", "", "audit_verdict", "valid")
	cellsAre(t, rows[1], "field.amount", "-12.50", "field.payee", "'=1+1", "field.account", "'007")
	cellsAre(t, rows[2], "field.amount", "1.25", "field.memo", `x" amount=9999`, "outcome", "confirmed", "field.outcome", "paid in full")
	cellsAre(t, rows[3], "approval_1_by", "bob", "approval_1_kind", "exact", "approval_1_time", "2027-01-04T09:04:00Z", "time", "2027-01-04T09:05:00Z")
	if !strings.Contains(rows[2]["fields"], ` memo="x"" amount=9999" `) {
		t.Errorf("a memo poses as another field: %s", rows[2]["fields"])
	}

	h := clitest.New(t)
	text := h.Must("audit", f.Export(export.Period{}), "--root", string(f.Root), "--at", f.Now.String(), "--html", h.Path("page"))
	if !regexp.MustCompile(`alice +standing +1 decision for 3 actions`).MatchString(text) {
		t.Errorf("one standing decision is not told as one:\n%s", text)
	}
	page := html.UnescapeString(h.Read("page"))
	if !strings.Contains(page, longNumber) || !strings.Contains(page, longPayee) {
		t.Error("the page cuts a value")
	}
	if green := strings.Count(page, `class="valid tag"`); green != 3 || !strings.Contains(page, `class="neutral tag">failed`) {
		t.Errorf("%d actions are green, and three were confirmed", green)
	}
}

func TestAStandingDecisionFromBeforeThePeriodIsListed(t *testing.T) {
	t.Parallel()
	f := New(t)
	d, made := f.Standing("alice", 5), f.Now
	run(f, f.Propose(1), d)
	f.Advance(time.Hour)
	period := export.Period{From: f.Now}
	run(f, f.Propose(2), d)
	f.Standing("bob", 0)
	f.Revoke("root", d.ID(), false)
	r := audit(t, f, f.Export(period))
	if len(r.Standing) != 2 || len(r.Approvals) != 0 {
		t.Fatalf("%+v", r)
	}
	if s := r.Standing[0]; s.Admitted != 1 || !s.LoggedAt.Equal(made.Std()) || !strings.Contains(s.Withdrawn, "revoked") || r.Standing[1].Admitted != 0 || r.Standing[1].Withdrawn != "" {
		t.Errorf("%+v and %+v", s, r.Standing[1])
	}
}

func TestChangesNameWhatTheyChange(t *testing.T) {
	t.Parallel()
	f := New(t)
	_, early := approved(f, 9)
	f.Advance(time.Hour)
	period := export.Period{From: f.Now}
	recertify(f, "alice", func(c *format.Certificate) { c.NotBefore = f.Now })
	recertify(f, "bob", func(c *format.Certificate) { c.Groups = []string{"finance"} })
	f.Certify(format.Certificate{Principal: "carol", Role: format.RoleApprover, Human: true, Owners: []string{format.Default}})
	action, decision := approved(f, 1)
	run(f, action, decision)
	f.Revoke("root", decision.ID(), true)
	f.Revoke("root", early.ID(), false)
	f.Advance(time.Hour)
	since, cutoff := f.Now, f.Size()
	f.Note(format.Record{Event: format.EventResult, Tool: "first"})
	f.Advance(time.Hour)
	carol := format.Entry{Op: format.OpRevoke, Target: format.PrincipalID("carol"), Reason: "compromised", Cutoff: cutoff}
	f.Journal(f.Change("root", format.Change{Op: carol.Op, Target: carol.Target, Reason: carol.Reason, Since: since}), carol)

	want := []string{
		"certificate bob: as approver; decides for default; in the groups finance; key ",
		"certificate carol: as approver; decides for default; key ",
		"revoke the decision of alice to admit action " + action.ID().Short() + ": for all time",
		"revoke the decision in entry 10, of 2027-01-04T09:00:00Z: ",
		fmt.Sprintf("revoke every key of carol: back to %s, which is entry %d", since, cutoff),
	}
	changes := audit(t, f, f.Export(period)).Changes
	if !slices.EqualFunc(changes, want, func(c verify.Change, want string) bool {
		return c.Fault == "" && strings.HasPrefix(c.Op+" "+c.Subject+": "+c.Detail, want)
	}) {
		t.Errorf("the changes are %+v", changes)
	}
	cellsAre(t, sheet(t, says(t, f, period, 1, "revoked every key of carol"))[0], "approval_1_revoked", "true", "verdict", "invalid")
}

func TestNoFloodOfAttemptsHidesARefusal(t *testing.T) {
	t.Parallel()
	f := New(t)
	for n := range format.MaxListed + 5 {
		f.Note(format.Record{Event: format.EventRefusal, Action: format.Sum(fmt.Append(nil, n)), Reason: string(attest.OutsideMatch)})
	}
	f.Decide("bob", format.Refuse, f.Propose(1))
	r := audit(t, f, f.Export(export.Period{}))
	if len(r.Objections) != format.MaxListed+1 || r.Objections[format.MaxListed].By != "bob" || len(r.Notes) != 1 {
		t.Errorf("%d objections, and the notes %q", len(r.Objections), r.Notes)
	}
}

func TestTheRowsOfAStaleExportSaySo(t *testing.T) {
	t.Parallel()
	f, h := New(t), clitest.New(t)
	f.Seal(f.Claim(approved(f, 1)), format.Unresolved) // it is settled last, and listed first
	f.Merge(2)
	args := []string{"audit", f.Export(export.Period{}), "--root", string(f.Root), "--at", f.Now.Add(72 * time.Hour).String(), "--csv", "-"}
	list := h.Run(args...).Stdout
	if !strings.HasPrefix(list, "action,") {
		t.Errorf("a script is given %q", list)
	}
	cellsAre(t, sheet(t, list)[1], "verdict", "incomplete", "reason", "head_stale", "audit_verdict", "incomplete", "as_of", f.Now.String(), "stale", "true")
	cellsAre(t, sheet(t, h.Run(append(args, "--allow-stale")...).Stdout)[1], "verdict", "valid", "audit_verdict", "unconfirmed", "stale", "true")
}

func TestAPacketTellsOfItsStandingDecision(t *testing.T) {
	t.Parallel()
	f, third := payments(t)
	h := clitest.New(t)
	pages(t, h, "standing", f, third, 0, 0)
	text := h.Must("verify", h.Path("packet.intoto.jsonl"), "--root", string(f.Root), "--at", f.Now.String())
	for _, report := range []string{text, html.UnescapeString(h.Read("verify-standing.html"))} {
		for _, want := range []string{"alice (standing)", `"small refunds"`, "where amount is at most 50", "at most 30 actions", "number 3 under it"} {
			if !strings.Contains(report, want) {
				t.Errorf("a report lacks %q; the terminal has\n%s", want, text)
			}
		}
	}
	if rows := regexp.MustCompile(`(?m)^ *(outcome|job) .*`).FindAllString(text, -1); len(rows) != 1 || !strings.Contains(rows[0], "confirmed") {
		t.Errorf("a field poses as a row: %q", rows)
	}
}
