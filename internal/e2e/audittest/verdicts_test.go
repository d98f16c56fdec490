package audittest_test

import (
	"bytes"
	"fmt"
	"html"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/export"
	"github.com/countersign/countersign/internal/core/rules"
	. "github.com/countersign/countersign/internal/e2e/audittest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/targets/git"
	"github.com/countersign/countersign/internal/testkit/clitest"
	"github.com/countersign/countersign/revocation"
	"github.com/countersign/countersign/verify"
)

// A lost write is one whose answer never came.
type lost struct {
	*Forge
	action, claim, manifest *attest.Envelope
}

func lose(f *Forge, n int) *lost {
	action, decision := approved(f, n)
	claim := f.Claim(action, decision)
	return &lost{f, action, claim, f.Seal(claim, format.Unresolved)}
}

func (w *lost) look(merged, outcome string) {
	w.manifest = w.Seal(w.claim, format.Unresolved, w.Sees(merged), func(m *format.Manifest) { m.Supersedes, m.Outcome = w.manifest.ID(), outcome })
}

func (w *lost) release(who string) {
	release(w.Forge, who, w.action)
	w.look(Commit(0), format.Unresolved)
}

func release(f *Forge, who string, action *attest.Envelope) {
	f.Log(f.Change(who, format.Change{Op: format.OpRelease, Target: action.ID(), Reason: "ticket 7"}))
}

func noProbe(b *format.Binding) {
	tool := b.Tools[git.Kind]
	tool.Probe, tool.Expect = "", nil
	b.Tools[git.Kind] = tool
}

func acknowledged(f *Forge, n int) *attest.Envelope {
	action, decision := approved(f, n)
	f.Seal(f.Claim(action, decision), format.Unobserved, func(m *format.Manifest) { m.Dispatch = format.Acknowledged })
	return action
}

// says checks that the terminal and the page both say each thing, and returns the CSV.
func says(t *testing.T, f *Forge, period export.Period, exit int, want ...string) string {
	t.Helper()
	h := clitest.New(t)
	r := h.Run("audit", f.Export(period), "--root", string(f.Root), "--at", f.Now.String(), "--html", h.Path("page"), "--csv", h.Path("list"))
	if r.Exit != exit {
		t.Fatalf("%+v", r)
	}
	for _, text := range []string{r.Stdout, html.UnescapeString(h.Read("page"))} {
		for _, sentence := range want {
			if !strings.Contains(text, sentence) {
				t.Errorf("a report lacks %q; the terminal has\n%s", sentence, r.Stdout)
			}
		}
	}
	return h.Read("list")
}

func TestWhatIsNotReplayedIsPrinted(t *testing.T) {
	f := New(t)
	f.Merge(1)
	says(t, f, export.Period{}, 0, rules.NotReplayed...)
	if r := audit(t, f, f.Export(export.Period{})); !slices.Equal(r.Trusted, rules.NotReplayed) {
		t.Errorf("taken on trust: %q", r.Trusted)
	}
}

func TestAReleasedClaimIsClosedUnderTheReleasersName(t *testing.T) {
	f := New(t)
	w := lose(f, 1)
	w.look(Commit(9), format.Unresolved)
	says(t, f, export.Period{}, 4, fmt.Sprintf("merged should be %q, and is %q", Commit(1), Commit(9)))

	w.release("bob")
	if list := says(t, f, export.Period{}, 0, "released by bob (ticket 7)", "nothing shows whether it landed"); !strings.Contains(list, ",bob,,unknown,") {
		t.Errorf("the list names no releaser:\n%s", list)
	}

	f.Advance(time.Hour)
	later := export.Period{From: f.Now}
	f.Merge(1)
	for _, period := range []export.Period{{}, later} {
		if list := says(t, f, period, 0, "released by bob", "If the released write landed too"); !strings.Contains(list, ","+string(w.action.ID())+",unknown,") {
			t.Errorf("the list does not say what the retry repeats:\n%s", list)
		}
	}
}

func TestAnEffectThatLandsAfterItsReleaseIsTold(t *testing.T) {
	f := New(t)
	w := lose(f, 1)
	w.release("bob")
	f.Advance(time.Hour)
	later := export.Period{From: f.Now}
	w.look(Commit(1), format.Confirmed)
	f.Merge(2)
	for _, period := range []export.Period{{}, later} {
		says(t, f, period, 0, "After the release, the probe saw its effect.")
	}
	f.Merge(1)
	expect(t, audit(t, f, f.Export(later)), verify.Invalid, "limits effect_key_taken")
}

func TestTwoEffectsUnderAReleasedKeyAreShownAsThat(t *testing.T) {
	f := New(t)
	f.Publish(noProbe)
	release(f, "bob", acknowledged(f, 1))
	acknowledged(f, 1)
	list := says(t, f, export.Period{}, 0, "2 effects under one key", "2 outcomes on the target's word")
	if !strings.Contains(list, ",target,,bob,,unknown,") {
		t.Errorf("the list is\n%s", list)
	}
}

func TestAnOpeningStateCarriesAReleaseInProgress(t *testing.T) {
	f := New(t)
	w := lose(f, 1)
	release(f, "bob", w.action)
	f.Advance(time.Hour)
	period := export.Period{From: f.Now}
	w.look(Commit(0), format.Unresolved)
	retry := lose(f, 1)
	f.Advance(time.Hour)
	period.To = f.Now
	retry.look(Commit(1), format.Confirmed)
	says(t, f, period, 0, "released by bob", "took the same effect key, and the probe saw its effect")
}

func TestAnOpeningStateCarriesWhatALaterManifestReads(t *testing.T) {
	f := New(t)
	f.Publish(func(b *format.Binding) {
		tool := b.Tools[git.Kind]
		tool.EffectKey = nil
		b.Tools[git.Kind] = tool
	})
	claim := func() *attest.Envelope {
		action, decision := approved(f, 1)
		return f.Claim(action, decision, func(c *format.Claim) { c.EffectKey = "" })
	}
	f.Seal(claim(), format.Failed)
	f.Advance(time.Hour)
	period, retry := export.Period{From: f.Now, To: f.Now.Add(time.Hour)}, claim()
	f.Advance(time.Hour)
	// The probe's sight is the retry's only because the first attempt failed.
	f.Seal(retry, format.Confirmed, func(m *format.Manifest) { m.Dispatch = format.DispatchUnknown })
	expect(t, audit(t, f, f.Export(period)), verify.Valid)
}

func statuses(r *verify.AuditReport, status verify.Status) (names []string) {
	for _, c := range r.Checks {
		if c.Status == status {
			names = append(names, c.Name)
		}
	}
	return names
}

func TestAnAuditPassesNoCheckThatComparedNothing(t *testing.T) {
	check := func(f *Forge, want string) {
		t.Helper()
		r := audit(t, f, f.Export(export.Period{}), func(o *verify.AuditOptions) { o.Memory = new(revocation.Memory) })
		if got := strings.Join(statuses(r, verify.NotRun), " "); got != want {
			t.Errorf("not run: %s; want %s", got, want)
		}
	}
	f := New(t)
	check(f, "state witnesses packets once limits objections authorization retroactive reconciliation enforcement")
	f.Merge(1)
	check(f, "state witnesses reconciliation")

	f = New(t)
	f.Publish(func(b *format.Binding) { b.Enforcement = format.Shadow })
	run(f, f.Propose(1), nil)
	check(f, "state witnesses objections authorization reconciliation")

	f = New(t)
	f.Publish(func(b *format.Binding) {
		countedOnly(b)
		tool := b.Tools[git.Kind]
		tool.EffectKey = nil
		b.Tools[git.Kind] = tool
	})
	a, d := approved(f, 1)
	f.Note(counted(f, a, d))
	check(f, "state witnesses limits reconciliation outcomes")
}

// An assessor keeps a state file from one audit to the next.
type assessor struct {
	t     *testing.T
	state []byte
}

func (a *assessor) audit(f *Forge, period export.Period) *verify.AuditReport {
	a.t.Helper()
	memory := new(revocation.Memory)
	if a.state != nil {
		must(a.t, json.Unmarshal(a.state, memory))
	}
	r := audit(a.t, f, f.Export(period), func(o *verify.AuditOptions) { o.Memory = memory })
	var err error
	a.state, err = json.Marshal(memory)
	must(a.t, err)
	return r
}

// hour makes the nth merge, in a period of its own.
func hour(f *Forge, n int) export.Period {
	from := f.Now
	f.Merge(n)
	f.Advance(time.Hour)
	return export.Period{From: from, To: f.Now}
}

func TestAGapIsReportedUntilItIsAudited(t *testing.T) {
	f, a := New(t), &assessor{t: t}
	first, second, third := hour(f, 1), hour(f, 2), hour(f, 3)
	if r := a.audit(f, first); r.Extends != nil || r.Verdict != verify.Valid {
		t.Errorf("the first audit: %+v", r)
	}
	for range 2 {
		expect(t, a.audit(f, third), verify.Incomplete, "state audit_gap")
	}
	r := a.audit(f, second)
	if expect(t, r, verify.Valid); r.Extends == nil || !r.Extends.To.Equal(first.To.Std()) || !slices.Contains(statuses(r, verify.Passed), "state") {
		t.Errorf("it extends %+v", r.Extends)
	}
	expect(t, a.audit(f, hour(f, 4)), verify.Valid)
}

func TestAPeriodWithAWithheldEntryIsStillToBeAudited(t *testing.T) {
	f, a := New(t), &assessor{t: t}
	f.Append(format.KindClaim, format.Sum(nil))
	expect(t, a.audit(f, hour(f, 1)), verify.Invalid, "packets statement_missing")
	expect(t, a.audit(f, hour(f, 2)), verify.Incomplete, "state audit_gap")
}

func TestARevocationThatReachesBackIntoAnEarlierAudit(t *testing.T) {
	f, a := New(t), &assessor{t: t}
	run(f, f.Propose(9), f.Standing("bob", 1))
	first := hour(f, 1)
	expect(t, a.audit(f, first), verify.Valid)
	f.Revoke("root", format.PrincipalID("bob"), true)
	second := hour(f, 2)
	for range 2 {
		expect(t, a.audit(f, second), verify.Incomplete, "retroactive audit_outdated")
	}
	says(t, f, second, 0, "reaches back before the period")
	expect(t, a.audit(f, first), verify.Invalid, "retroactive revoked")
	expect(t, a.audit(f, second), verify.Valid)
}

func TestAPacketCannotWashAnAuditFromTheState(t *testing.T) {
	f, twin, memory := New(t), New(t), new(revocation.Memory)
	remembering := func(o *verify.AuditOptions) { o.Memory = memory }
	f.Merge(1)
	expect(t, audit(t, f, f.Export(export.Period{}), remembering), verify.Valid)
	twin.Merge(1)
	last := twin.Merge(2)
	dir := twin.Export(export.Period{})
	folder, err := export.Open(os.DirFS(dir))
	must(t, err)
	packet, err := folder.Packet(t.Context(), last.ID().Hex())
	must(t, err)
	memory.Remember(f.Root, packet)
	expect(t, audit(t, f, dir, remembering), verify.Invalid, "state log_rewritten")
}

func TestAStateWithOnlyHeadsStillOpens(t *testing.T) {
	f, a := New(t), &assessor{t: t}
	a.audit(f, hour(f, 1))
	heads, _, _ := bytes.Cut(a.state, []byte(`,"audits"`))
	a.state = append(heads, '}')
	r := a.audit(f, hour(f, 2))
	if expect(t, r, verify.Valid); r.Extends != nil || len(r.Notes) != 1 || !slices.Contains(statuses(r, verify.Passed), "state") {
		t.Errorf("%+v", r)
	}
	if err := json.Unmarshal(bytes.Replace(a.state, []byte(`"next":`), []byte(`"next":9`), 1), new(revocation.Memory)); err == nil {
		t.Error("a state whose audit goes past its own log was read")
	}
}

func TestTheReportsNameTheAuditThatTheyExtend(t *testing.T) {
	f, h := New(t), clitest.New(t)
	first, second := hour(f, 1), hour(f, 2)
	flags := []string{"--root", string(f.Root), "--at", f.Now.String(), "--state", h.Path("state")}
	h.Must(append([]string{"audit", f.Export(first)}, flags...)...)
	text := h.Must(append([]string{"audit", f.Export(second), "--html", h.Path("page")}, flags...)...)
	if want := fmt.Sprintf("the audit of %s to %s, which was valid", first.From, first.To); !strings.Contains(text, want) || !strings.Contains(h.Read("page"), want) {
		t.Errorf("a report lacks %q:\n%s", want, text)
	}
}

func TestAnAuditsCustodyIsTheWorstOfItsActions(t *testing.T) {
	f := New(t)
	bob := f.Holder("bob")
	bob.Ext = format.CustodyShared.Ext()
	f.Certify(bob)
	f.Merge(1)
	if r := audit(t, f, f.Export(export.Period{})); r.Custody != verify.CustodyUnknown {
		t.Errorf("before bob has approved anything, the custody is %q", r.Custody)
	}
	action := f.Propose(2)
	run(f, action, f.Decide("bob", format.Admit, action))
	f.Merge(3)
	if r := audit(t, f, f.Export(export.Period{})); r.Custody != verify.CustodyShared || r.Verdict != verify.Valid {
		t.Errorf("it is %s, with the custody %q", r.Verdict, r.Custody)
	}
}
