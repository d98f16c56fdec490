package audittest_test

import (
	"testing"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/export"
	. "github.com/countersign/countersign/internal/e2e/audittest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/verify"
)

func TestAnAuditCatchesAnAuthorityThatIgnoresALimit(t *testing.T) {
	soft := format.Limit{Count: 1, Per: 3600}
	hard := format.Limit{Count: 1, Per: 3600, Hard: true}
	knowing := func(l format.Limit) func(*Forge) {
		return func(f *Forge) {
			a := f.Propose(2)
			run(f, a, f.Log(f.Decision("alice", format.Decision{Action: a.ID(), Over: []attest.ID{l.ID()}})))
		}
	}
	for name, c := range map[string]struct {
		limit  format.Limit
		second func(*Forge)
		kept   bool
	}{
		"an approval that was not told":     {soft, func(f *Forge) { f.Merge(2) }, false},
		"an approval that was told":         {soft, knowing(soft), true},
		"an approval told of another limit": {soft, knowing(hard), false},
		"a hard limit":                      {hard, knowing(hard), false},
		"a standing decision":               {soft, func(f *Forge) { run(f, f.Propose(2), f.Standing("alice", 0)) }, false},
		"the window's last second":          {soft, func(f *Forge) { f.Advance(time.Hour - 2*time.Second); f.Merge(2) }, false},
		"the next window":                   {soft, func(f *Forge) { f.Advance(time.Hour - time.Second); f.Merge(2) }, true},
	} {
		t.Run(name, func(t *testing.T) {
			f := New(t)
			f.Publish(func(b *format.Binding) { b.Limits = []format.Limit{c.limit} })
			f.Merge(1)
			f.Advance(time.Second)
			later := export.Period{From: f.Now}
			c.second(f)
			for _, period := range []export.Period{{}, later} {
				if r := audit(t, f, f.Export(period)); c.kept {
					expect(t, r, verify.Valid)
				} else {
					expect(t, r, verify.Invalid, "limits limit_exceeded")
				}
			}
		})
	}
	f := New(t)
	d := f.Log(f.Decision("alice", format.Decision{Standing: format.Standing{Actor: "agent", Profile: format.Default, Limits: []format.Limit{soft}}}))
	run(f, f.Propose(1), d)
	run(f, f.Propose(2), d)
	expect(t, audit(t, f, f.Export(export.Period{})), verify.Invalid, "limits limit_exceeded")
}

func TestAnAuditCatchesAnAuthorityThatIgnoresASuspension(t *testing.T) {
	agent := format.Suspended{Kind: format.SuspendActor, Name: "agent"}
	for resumer, want := range map[string][]string{
		"":        {"objections suspended"},
		"bob":     nil,
		"root":    nil,
		"agent":   {"changes human_required", "objections suspended"},
		"its own": {"changes self_approval", "objections suspended"},
	} {
		f := New(t)
		if resumer == "its own" {
			resumer = "alice"
			recertify(f, "agent", func(c *format.Certificate) { c.ActsFor = []string{"alice"} })
		}
		suspension := f.Log(f.Change("bob", format.Change{Op: format.OpSuspend, Suspended: agent, Target: agent.ID()}))
		if resumer != "" {
			f.Log(f.Change(resumer, format.Change{Op: format.OpResume, Suspended: agent, Target: suspension.ID()}))
		}
		f.Merge(1)
		expect(t, audit(t, f, f.Export(export.Period{})), map[bool]verify.Verdict{true: verify.Valid, false: verify.Invalid}[want == nil], want...)
	}
	f := New(t)
	f.Log(f.Change("agent", format.Change{Op: format.OpSuspend, Suspended: agent, Target: agent.ID()}))
	f.Merge(1)
	expect(t, audit(t, f, f.Export(export.Period{})), verify.Invalid, "changes forbidden")
}
