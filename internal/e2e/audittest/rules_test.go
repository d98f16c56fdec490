package audittest_test

import (
	"os"
	"slices"
	"testing"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/export"
	. "github.com/countersign/countersign/internal/e2e/audittest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/targets/git"
	"github.com/countersign/countersign/verify"
)

func audit(t *testing.T, f *Forge, dir string, edits ...func(*verify.AuditOptions)) *verify.AuditReport {
	t.Helper()
	o := verify.AuditOptions{Root: f.Root, Now: f.Now.Std()}
	for _, edit := range edits {
		edit(&o)
	}
	r, err := verify.Audit(t.Context(), os.DirFS(dir), o)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// expect checks a verdict, and that the exceptions are exactly these, as "check reason".
func expect(t *testing.T, r *verify.AuditReport, verdict verify.Verdict, want ...string) {
	t.Helper()
	var got []string
	for _, e := range r.Exceptions {
		got = append(got, e.Check+" "+string(e.Reason))
	}
	if r.Verdict != verdict || !slices.Equal(got, want) {
		t.Errorf("got %s with %q, want %s with %q\n%s", r.Verdict, got, verdict, want, r.Message)
	}
}

func run(f *Forge, action, decision *attest.Envelope, edits ...func(*format.Claim)) {
	f.Seal(f.Claim(action, decision, edits...), format.Confirmed)
}

func approved(f *Forge, n int) (action, decision *attest.Envelope) {
	action = f.Propose(n)
	return action, f.Decide("alice", format.Admit, action)
}

func stop(f *Forge, who string) *attest.Envelope {
	return f.Log(f.Change(who, format.Change{Op: format.OpStop, Target: f.Binding.ID(), Work: format.Default}))
}

func counted(f *Forge, action, decision *attest.Envelope) format.Record {
	return format.Record{Event: format.EventCall, Action: action.ID(), Actor: "agent", Tool: git.Kind, Binding: f.Binding.ID(), Decisions: []attest.ID{decision.ID()}}
}

func countedOnly(b *format.Binding) {
	tool := b.Tools[git.Kind]
	tool.Class = format.ClassWriteInternal
	b.Tools[git.Kind] = tool
}

func recertify(f *Forge, name string, edit func(*format.Certificate)) {
	c := f.Holder(name)
	edit(&c)
	f.Journal(f.Sign("root", &c), format.Entry{Op: format.OpCertificate})
}

var alice = format.PrincipalID("alice")

// Each story follows one merge that keeps to the rules.
var stories = []struct {
	name    string
	verdict verify.Verdict
	want    []string
	tell    func(f *Forge)
}{
	{"standing decision within its budget", verify.Valid, nil, func(f *Forge) {
		d := f.Standing("bob", 2)
		run(f, f.Propose(2), d)
		run(f, f.Propose(3), d)
	}},
	{"failed write frees its effect key", verify.Valid, nil, func(f *Forge) {
		f.Seal(f.Claim(approved(f, 2)), format.Failed)
		f.Merge(2)
	}},
	{"superseded manifest", verify.Valid, nil, func(f *Forge) {
		claim := f.Claim(approved(f, 2))
		first := f.Seal(claim, format.Unresolved)
		f.Seal(claim, format.Confirmed, func(m *format.Manifest) { m.Supersedes = first.ID() })
	}},
	{"revocation spares what came before", verify.Valid, nil, func(f *Forge) { f.Revoke("journal", alice, false) }},
	{"approver withdraws her own decision", verify.Valid, nil, func(f *Forge) {
		_, d := approved(f, 2)
		f.Revoke("alice", d.ID(), false)
	}},
	{"work goes on after a restore", verify.Valid, nil, func(f *Forge) { f.Restore(); f.Merge(2) }},
	{"counted call", verify.Valid, nil, func(f *Forge) {
		f.Publish(countedOnly)
		a, d := approved(f, 2)
		f.Note(counted(f, a, d))
	}},
	{"clean reconciliation", verify.Valid, nil, func(f *Forge) { f.List("probe", 0, 1); f.Merge(2); f.List("probe", 1, 2) }},

	{"refused head, approved with that in view", verify.Valid, nil, func(f *Forge) {
		refusal, again := f.Decide("bob", format.Refuse, f.Propose(2)), f.Propose(2)
		run(f, again, f.Log(f.Decision("alice", format.Decision{Action: again.ID(), Verdict: format.Admit, Despite: []attest.ID{refusal.ID()}})))
	}},
	{"refused head, approved with no word of that", verify.Invalid, []string{"objections objection_stands"}, func(f *Forge) {
		f.Decide("bob", format.Refuse, f.Propose(2))
		f.Merge(2)
	}},
	{"refused head, under a standing decision", verify.Invalid, []string{"objections objection_stands"}, func(f *Forge) {
		f.Decide("bob", format.Refuse, f.Propose(2))
		run(f, f.Propose(2), f.Standing("alice", 2))
	}},
	{"approval that its signer replaced", verify.Invalid, []string{"objections decision_replaced"}, func(f *Forge) {
		action, first := approved(f, 2)
		f.Decide("alice", format.Admit, action)
		run(f, action, first)
	}},

	{"unresolved outcome", verify.Unconfirmed, []string{"outcomes outcome_unresolved"}, func(f *Forge) { f.Seal(f.Claim(approved(f, 2)), format.Unresolved) }},
	{"shadow", verify.Unconfirmed, []string{"enforcement not_enforced"}, func(f *Forge) {
		f.Publish(func(b *format.Binding) { b.Enforcement = format.Shadow })
		run(f, f.Propose(2), nil)
	}},
	{"claim that is never sealed", verify.Incomplete, []string{"packets packet_missing"}, func(f *Forge) { f.Claim(approved(f, 2)) }},
	{"leaf of a newer kind", verify.Incomplete, []string{"packets unsupported"}, func(f *Forge) { f.Append("novelty", f.Propose(2).ID()) }},
	{"record of a newer event", verify.Incomplete, []string{"packets unsupported"}, func(f *Forge) { f.Note(format.Record{Event: "novelty"}) }},

	{"withheld packet", verify.Invalid, []string{"packets statement_missing", "packets statement_missing"}, func(f *Forge) {
		f.Append(format.KindClaim, format.Sum([]byte("claim")))
		f.Append(format.KindManifest, format.Sum([]byte("manifest")))
	}},
	{"withheld decision", verify.Invalid, []string{"packets statement_missing"}, func(f *Forge) { f.Append(format.KindDecision, format.Sum(nil)) }},
	{"withheld record", verify.Invalid, []string{"packets statement_missing"}, func(f *Forge) { f.Append(format.KindRecord, format.Sum(nil)) }},
	{"double spend", verify.Invalid, []string{"once action_spent"}, func(f *Forge) {
		a, d := approved(f, 2)
		run(f, a, d)
		run(f, a, d)
		f.Merge(3)
	}},
	{"binding's budget overrun behind a false count", verify.Invalid, []string{"limits budget_exceeded"}, func(f *Forge) {
		f.Publish(func(b *format.Binding) { b.MaxEffects = 1 })
		f.Counts[f.Binding.ID()] = 0
		f.Merge(2)
	}},
	{"decision's budget overrun behind a false count", verify.Invalid, []string{"limits budget_exceeded"}, func(f *Forge) {
		d := f.Standing("bob", 1)
		run(f, f.Propose(2), d)
		f.Counts[d.ID()] = 0
		run(f, f.Propose(3), d)
	}},
	{"count that skips, found once", verify.Invalid, []string{"limits budget_miscounted"}, func(f *Forge) {
		f.Counts[f.Binding.ID()]++
		f.Merge(2)
		f.Merge(3)
	}},
	{"effect key taken twice", verify.Invalid, []string{"limits effect_key_taken"}, func(f *Forge) { f.Merge(1) }},
	{"ignored refusal", verify.Invalid, []string{"objections action_refused"}, func(f *Forge) {
		a, d := approved(f, 2)
		f.Decide("bob", format.Refuse, a)
		run(f, a, d)
	}},
	{"ignored hold", verify.Invalid, []string{"objections action_held"}, func(f *Forge) {
		a, d := approved(f, 2)
		f.Decide("bob", format.Hold, a)
		run(f, a, d)
	}},
	{"ignored stop", verify.Invalid, []string{"objections work_not_open"}, func(f *Forge) {
		a, d := approved(f, 2)
		stop(f, "bob")
		run(f, a, d)
	}},
	{"ignored revocation", verify.Invalid, []string{"objections revoked"}, func(f *Forge) {
		a, d := approved(f, 2)
		f.Revoke("journal", alice, false)
		run(f, a, d)
	}},
	{"decision from before a restore", verify.Invalid, []string{"objections voided_by_restore"}, func(f *Forge) {
		a, d := approved(f, 2)
		f.Restore()
		run(f, a, d)
	}},
	{"retroactive revocation", verify.Invalid, []string{"retroactive revoked"}, func(f *Forge) { f.Revoke("root", alice, true) }},
	{"retroactive revocation of the probe", verify.Invalid, []string{"retroactive revoked"}, func(f *Forge) { f.Revoke("root", f.Certificate("probe"), true) }},
	{"no approval", verify.Invalid, []string{"authorization approval_missing", "enforcement not_enforced"}, func(f *Forge) { run(f, f.Propose(2), nil) }},
	{"decision kept out of the log", verify.Invalid, []string{"authorization not_published"}, func(f *Forge) {
		a := f.Propose(2)
		run(f, a, f.Decision("alice", format.Decision{Action: a.ID()}))
	}},
	{"decision by an outsider", verify.Invalid, []string{"authorization approver_not_eligible"}, func(f *Forge) {
		f.Certify(format.Certificate{Principal: "carol", Role: format.RoleApprover, Human: true, Owners: []string{"other"}})
		f.Decide("carol", format.Refuse, f.Propose(2))
	}},
	{"decision logged after it expired", verify.Invalid, []string{"authorization decision_expired"}, func(f *Forge) {
		d := f.Decision("alice", format.Decision{Action: f.Propose(2).ID()})
		f.Advance(25 * time.Hour)
		f.Log(d)
	}},
	{"decision on an action that its binding does not cover", verify.Invalid, []string{"authorization tool_not_bound"}, func(f *Forge) {
		f.Decide("alice", format.Admit, f.Propose(2, func(a *format.Action) { a.Tool = "pay" }))
	}},
	{"standing decision for another stage", verify.Invalid, []string{"authorization stage_mismatch"}, func(f *Forge) {
		f.Publish(func(b *format.Binding) { b.Name, b.Attach.Stage = "later", "later" })
		f.Standing("bob", 1)
	}},
	{"certificate for a key that has another name", verify.Invalid, []string{"changes key_reused"}, func(f *Forge) {
		recertify(f, "alice", func(c *format.Certificate) { c.Principal = "carol" })
	}},
	{"certificate for a key that has another role", verify.Invalid, []string{"changes key_reused"}, func(f *Forge) {
		recertify(f, "gateway", func(c *format.Certificate) { c.Role = format.RoleProbe })
	}},
	{"certificate for a revoked key", verify.Invalid, []string{"changes revoked"}, func(f *Forge) {
		f.Revoke("journal", f.Holder("alice").Key.ID(), false)
		recertify(f, "alice", func(c *format.Certificate) { c.NotBefore = f.Now })
	}},
	{"false failure frees no effect key", verify.Invalid, []string{"packets outcome_mismatch", "limits effect_key_taken", "packets packet_missing"}, func(f *Forge) {
		f.Seal(f.Claim(approved(f, 2)), format.Failed, func(m *format.Manifest) { m.Dispatch = format.Rejected })
		f.Merge(2)
	}},
	{"release of a confirmed effect", verify.Invalid, []string{"changes effect_confirmed", "limits effect_key_taken"}, func(f *Forge) {
		release(f, "alice", f.Merge(2))
		f.Merge(2)
	}},
	{"release with no look by the probe", verify.Invalid, []string{"limits effect_key_taken", "outcomes outcome_unresolved"}, func(f *Forge) {
		release(f, "alice", lose(f, 2).action)
		f.Merge(2)
	}},
	{"released attempt takes credit for its retry", verify.Invalid, []string{"packets effect_credited"}, func(f *Forge) {
		w := lose(f, 2)
		w.release("alice")
		f.Merge(2)
		w.look(Commit(2), format.Confirmed)
	}},
	{"release by a key that was later found stolen", verify.Invalid, []string{"retroactive revoked"}, func(f *Forge) {
		lose(f, 2).release("bob")
		f.Revoke("root", format.PrincipalID("bob"), true)
	}},
	{"decision by a revoked key", verify.Invalid, []string{"authorization revoked"}, func(f *Forge) {
		f.Revoke("journal", alice, false)
		approved(f, 2)
	}},
	{"shadow binding beside an enforced one", verify.Invalid, []string{"objections binding_retired", "enforcement not_enforced"}, func(f *Forge) {
		f.Publish(func(b *format.Binding) { b.Name, b.Enforcement = "lax", format.Shadow })
		run(f, f.Propose(2), nil)
	}},
	{"consequential call only counted", verify.Invalid, []string{"authorization statement_missing"}, func(f *Forge) {
		a, d := approved(f, 2)
		f.Note(counted(f, a, d))
	}},
	{"counted call put down to another", verify.Invalid, []string{"authorization link_mismatch"}, func(f *Forge) {
		f.Publish(countedOnly)
		a, d := approved(f, 2)
		r := counted(f, a, d)
		r.Actor = "bob"
		f.Note(r)
	}},
	{"claim that misstates its place", verify.Invalid, []string{"packets proof_invalid", "authorization proof_invalid", "packets packet_missing"}, func(f *Forge) {
		a, d := approved(f, 2)
		run(f, a, d, func(c *format.Claim) { c.Index-- })
	}},
	{"claim that saw another journal", verify.Invalid, []string{"authorization journal_forked"}, func(f *Forge) {
		a, d := approved(f, 2)
		run(f, a, d, func(c *format.Claim) { c.Journal.Length-- })
	}},
	{"false outcome", verify.Invalid, []string{"packets outcome_mismatch", "packets packet_missing"}, func(f *Forge) {
		f.Seal(f.Claim(approved(f, 2)), format.Unresolved, func(m *format.Manifest) { m.Outcome = format.Confirmed })
	}},
	{"final outcome replaced", verify.Invalid, []string{"packets conflict"}, func(f *Forge) {
		claim := f.Claim(approved(f, 2))
		first := f.Seal(claim, format.Confirmed)
		f.Seal(claim, format.Failed, func(m *format.Manifest) { m.Supersedes = first.ID() })
	}},

	{"leaf logged twice", verify.Invalid, []string{"log log_mismatch"}, func(f *Forge) { f.Log(f.Standing("bob", 1)) }},
	{"time runs backwards", verify.Invalid, []string{"log log_mismatch"}, func(f *Forge) {
		f.Advance(-time.Second)
		f.Note(format.Record{Event: format.EventResult})
		f.Advance(time.Second)
	}},
	{"restore sets the clock back without the root's say", verify.Invalid, []string{"changes log_mismatch"}, func(f *Forge) {
		f.Advance(-time.Second)
		f.Restore()
		f.Advance(time.Second)
	}},
	{"leaf dated after the head", verify.Invalid, []string{"log log_mismatch"}, func(f *Forge) {
		f.Advance(time.Second)
		f.Note(format.Record{Event: format.EventResult})
		f.Advance(-time.Second)
	}},
	{"revocation kept out of the journal", verify.Invalid, []string{"changes journal_forked"}, func(f *Forge) {
		f.Log(f.Change("root", format.Change{Op: format.OpRevoke, Target: alice, Reason: "compromised"}))
	}},
	{"binding kept out of the journal", verify.Invalid, []string{"changes journal_forked"}, func(f *Forge) {
		b := *format.PredicateOf(f.Binding).(*format.Binding)
		b.Version, b.Replaces = "next", f.Binding.ID()
		f.Log(f.Sign("root", &b))
	}},
	{"entry with a later cutoff than was signed", verify.Invalid, []string{"changes journal_forked"}, func(f *Forge) {
		change := f.Change("root", format.Change{Op: format.OpRevoke, Target: alice, Reason: "compromised", All: true})
		f.Journal(change, format.Entry{Op: format.OpRevoke, Target: alice, Reason: "compromised", Cutoff: f.Size()})
	}},
	{"entry with another target than was signed", verify.Invalid, []string{"changes journal_forked"}, func(f *Forge) {
		change := f.Change("root", format.Change{Op: format.OpRevoke, Target: alice, Reason: "compromised"})
		f.Journal(change, format.Entry{Op: format.OpRevoke, Target: format.PrincipalID("bob"), Reason: "compromised", Cutoff: f.Size()})
	}},
	{"revocation by someone with no right", verify.Invalid, []string{"changes forbidden"}, func(f *Forge) { f.Revoke("bob", alice, false) }},
	{"stop by someone with no right", verify.Invalid, []string{"changes approver_not_eligible"}, func(f *Forge) { stop(f, "agent") }},
	{"stop by a revoked key", verify.Invalid, []string{"changes revoked"}, func(f *Forge) { f.Revoke("journal", alice, false); stop(f, "alice") }},
	{"stop under a retired binding", verify.Invalid, []string{"changes binding_retired"}, func(f *Forge) {
		late := f.Change("bob", format.Change{Op: format.OpStop, Target: f.Binding.ID(), Work: format.Default})
		f.Publish(nil)
		f.Log(late)
	}},
	{"binding that leaves its predecessor standing", verify.Invalid, []string{"changes conflict"}, func(f *Forge) { f.Binding = nil; f.Publish(nil) }},
	{"restore of another journal", verify.Invalid, []string{"changes conflict"}, func(f *Forge) {
		f.Journal(f.Change("root", format.Change{Op: format.OpRestore, Target: f.Root}), format.Entry{Op: format.OpRestore})
	}},
	{"record that cannot be read", verify.Invalid, []string{"packets statement_malformed"}, func(f *Forge) {
		f.NoteLine([]byte(`{"event":7,"type":"` + format.KindRecord.Type() + `"}`))
	}},

	{"commit with no packet", verify.Invalid, []string{"reconciliation target_bypassed"}, func(f *Forge) { f.List("probe", 0, 1, 2) }},
	{"commit whose write failed", verify.Invalid, []string{"reconciliation target_bypassed"}, func(f *Forge) {
		f.Seal(f.Claim(approved(f, 2)), format.Failed)
		f.List("probe", 0, 1, 2)
	}},
	{"history that skips commits", verify.Invalid, []string{"reconciliation conflict"}, func(f *Forge) { f.List("probe", 5) }},
	{"history by another probe", verify.Invalid, []string{"reconciliation probe_not_separate"}, func(f *Forge) {
		f.Certify(format.Certificate{Principal: "spy", Role: format.RoleProbe})
		f.List("spy", 0, 1)
	}},
	{"history kept back for an hour", verify.Invalid, []string{"reconciliation probe_window"}, func(f *Forge) {
		h := f.Sign("probe", &format.History{
			Repo: Repo, Base: Base, Since: Commit(0), Tip: Commit(0), Binding: f.Binding.ID(), Tool: git.Kind, Time: f.Now, Nonce: format.Nonce(), Signer: f.Certificate("probe"),
		})
		f.Advance(time.Hour)
		f.Log(h)
	}},
	{"history by a probe that was later found stolen", verify.Invalid, []string{"retroactive revoked", "reconciliation revoked"}, func(f *Forge) {
		f.List("probe", 0, 1)
		f.Revoke("root", f.Certificate("probe"), true)
	}},
	{"history by the gateway", verify.Invalid, []string{"reconciliation role_mismatch"}, func(f *Forge) { f.List("gateway", 0, 1) }},
}

func TestStories(t *testing.T) {
	for _, s := range stories {
		t.Run(s.name, func(t *testing.T) {
			f := New(t)
			f.Merge(1)
			f.Advance(time.Hour)
			f.Note(format.Record{Event: format.EventResult, Tool: "first"})
			s.tell(f)
			expect(t, audit(t, f, f.Export(export.Period{})), s.verdict, s.want...)
		})
	}
}

func measure(t *testing.T, r *verify.AuditReport, code string, numerator, denominator int64) {
	t.Helper()
	m := r.Measures[code[2]-'1']
	if got := m.Numerator; m.Code != code || m.Omits == "" || m.Denominator != denominator || (got == nil) != (numerator < 0) || got != nil && *got != numerator {
		t.Errorf("%s: got %+v, want %d / %d", code, m.Ratio, numerator, denominator)
	}
}

func TestMeasures(t *testing.T) {
	const unknown = -1
	f := New(t)
	f.Merge(1)
	r := audit(t, f, f.Export(export.Period{}))
	measure(t, r, "M-1", 1, 1)
	measure(t, r, "M-5", unknown, 1)
	if r.Measures[5].Value != nil || r.Profile.Name != "evidenced" {
		t.Errorf("with no shadow call, M-6 is %v and the profile %+v", r.Measures[5].Value, r.Profile)
	}

	standing := f.Standing("bob", 0)
	run(f, f.Propose(2), standing)
	f.Seal(f.Claim(f.Propose(3), standing), format.Failed)
	refused, held := f.Propose(3), f.Propose(3)
	f.Decide("bob", format.Refuse, refused)
	f.Note(format.Record{Event: format.EventRefusal, Action: refused.ID(), Reason: string(attest.ActionRefused)})
	f.Note(format.Record{Event: format.EventRefusal, Action: f.Root, Reason: string(attest.OutsideMatch)})
	f.Decide("bob", format.Hold, held)
	f.List("probe", 0, 1, 2)
	measure(t, audit(t, f, f.Export(export.Period{})), "M-5", 0, 2)

	f.Publish(func(b *format.Binding) { b.Enforcement = format.Shadow })
	run(f, f.Propose(3), nil)
	if r = audit(t, f, f.Export(export.Period{})); r.Profile.Name != "modeled" {
		t.Errorf("with a binding in shadow, the profile is %+v", r.Profile)
	}
	f.List("probe", 2, 3, 4)
	f.Revoke("root", alice, true)
	r = audit(t, f, f.Export(export.Period{}))
	measure(t, r, "M-1", 0, 1)
	measure(t, r, "M-2", 4, 3)
	measure(t, r, "M-3", 0, 5)
	measure(t, r, "M-4", 2, 6)
	measure(t, r, "M-5", 2, 4)
	measure(t, r, "M-6", 1, 1)
	measure(t, r, "M-7", 3, 4)
}

func TestAFloodOfExceptionsHidesNoGraverOne(t *testing.T) {
	f := New(t)
	f.Merge(1)
	for n := range format.MaxListed + 5 {
		f.Append("novelty", format.Sum([]byte(Commit(n))))
	}
	f.Append(format.KindClaim, format.Sum(nil))
	r := audit(t, f, f.Export(export.Period{}))
	if r.Verdict != verify.Invalid || r.Exceptions[0].Reason != attest.StatementMissing || len(r.Exceptions) != format.MaxListed+1 || r.Unlisted != 5 {
		t.Errorf("got %s, %d exceptions and %d more", r.Verdict, len(r.Exceptions), r.Unlisted)
	}
}

func each(visit func(attest.ID)) func(*verify.AuditOptions) {
	return func(o *verify.AuditOptions) { o.Each = func(a *verify.AuditedAction) { visit(a.ID) } }
}

func TestAWithheldClaimLeavesTheRulesUnproved(t *testing.T) {
	f := New(t)
	f.Merge(1)
	f.Append(format.KindClaim, format.Sum(nil))
	for _, c := range audit(t, f, f.Export(export.Period{})).Checks {
		if (c.Name == "once" || c.Name == "limits") && c.Status != verify.Blocked {
			t.Errorf("%+v", c)
		}
	}
}
