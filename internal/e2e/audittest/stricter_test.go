package audittest_test

import (
	"strings"
	"testing"

	"github.com/countersign/countersign/internal/core/export"
	. "github.com/countersign/countersign/internal/e2e/audittest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/verify"
)

// beside publishes a second binding, and leaves the forge claiming under the first.
func beside(f *Forge, edits ...func(*format.Binding)) {
	first := f.Binding
	f.Publish(func(b *format.Binding) {
		b.Name = "strict"
		for _, edit := range edits {
			edit(b)
		}
	})
	f.Binding = first
}

func twoApprovals(b *format.Binding) { b.Gate.Threshold = 2 }

// Every claim here has all that its own binding asks for.
func TestAClaimUnderADisplacedBinding(t *testing.T) {
	for _, c := range []struct {
		name, want string
		tell       func(*Forge)
	}{
		{"the other asks for two approvals", "objections binding_retired", func(f *Forge) {
			beside(f, twoApprovals)
			f.Merge(2)
		}},
		{"the other came after the approval", "objections binding_retired", func(f *Forge) {
			action, decision := approved(f, 2)
			beside(f, twoApprovals)
			run(f, action, decision)
		}},
		{"the other takes no standing decision", "objections binding_retired", func(f *Forge) {
			beside(f, func(b *format.Binding) { b.Gate.Standing = false })
			run(f, f.Propose(2), f.Standing("alice", 1))
		}},
		{"the call is only counted", "objections binding_retired", func(f *Forge) {
			f.Publish(countedOnly)
			beside(f, countedOnly, twoApprovals)
			action, decision := approved(f, 2)
			f.Note(counted(f, action, decision))
		}},
		{"the actor lacks the other's qualification", "authorization not_qualified", func(f *Forge) {
			beside(f, func(b *format.Binding) { b.Qualified = []string{"evaluated"} })
			f.Merge(2)
		}},
		{"each is stricter in its own way", "authorization policy_refused", func(f *Forge) {
			f.Publish(func(b *format.Binding) { b.MaxEffects = 10 })
			beside(f, twoApprovals)
			f.Merge(2)
		}},
		{"the other is in shadow", "", func(f *Forge) {
			beside(f, twoApprovals, func(b *format.Binding) { b.Enforcement = format.Shadow })
			f.Merge(2)
		}},
		{"the other came after the claim", "", func(f *Forge) {
			claim := f.Claim(approved(f, 2))
			beside(f, twoApprovals)
			f.Seal(claim, format.Confirmed)
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			f := New(t)
			f.Merge(1)
			c.tell(f)
			r := audit(t, f, f.Export(export.Period{}))
			if c.want == "" {
				expect(t, r, verify.Valid)
				return
			}
			expect(t, r, verify.Invalid, c.want)
			if !strings.Contains(r.Message, "binding strict") {
				t.Errorf("the message does not name the stricter binding: %s", r.Message)
			}
		})
	}
}
