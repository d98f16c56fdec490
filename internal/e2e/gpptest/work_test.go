package gpptest

import (
	"slices"
	"testing"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/testkit/clitest"
)

const staged = tools + `
shapes:
  - id: change
    stages: [{id: plan}, {id: build}, {id: done}]
    transitions:
      - {from: plan, to: build, gate: {threshold: 2}}
      - {from: build, to: plan}
      - {from: build, to: done}
x-free: &free {mode: doctrine, doctrine: [{id: free, verdict: admit, when: "true"}]}
gatedPermissions:
  - {id: research, version: 1, attach: {shape: change, stage: plan}, capabilities: [search], gate: *free}
  - {id: building, version: 1, attach: {shape: change, stage: build}, capabilities: [note, search], gate: {decisions: standing}}
`

// A progress is the result of a command that may wait.
type progress struct {
	Action string        `json:"action"`
	Reason attest.Reason `json:"reason"`
	Stage  string        `json:"stage"`
}

// stuck runs work advance, which must wait, and returns the action's id.
func (m *team) stuck(reason attest.Reason, args ...string) string {
	m.t.Helper()
	var p progress
	if exit := m.JSON(&p, append([]string{"work", "advance"}, args...)...); exit != 3 || p.Reason != reason {
		m.t.Fatalf("work advance %q gave %d and %+v; want 3 and %s", args, exit, p, reason)
	}
	return p.Action
}

// build takes work of the staged policy from plan to build.
func (m *team) build(work string) {
	m.t.Helper()
	id := m.stuck(attest.ApprovalMissing, work)
	m.do("approve --yes --as alice", id)
	m.do("approve --yes --as bob", id)
	m.do("work advance", work)
}

func (m *team) reaches(args []string, want ...string) {
	m.t.Helper()
	var view struct {
		Work struct {
			Reachable []string `json:"reachable"`
		} `json:"work"`
	}
	if m.JSON(&view, append([]string{"work", "show"}, args...)...); !slices.Equal(view.Work.Reachable, want) {
		m.t.Fatalf("%q reaches %q, want %q", args, view.Work.Reachable, want)
	}
}

func TestAGatedTransitionWaitsAndResumes(t *testing.T) {
	m := newTeam(t, staged)
	a := m.agent("agent").in("w")
	a.call("search", "topic=a").refused(attest.WorkNotOpen)
	m.do("work open w --as alice")
	m.fails(1, attest.Conflict, "work open w --as alice")
	a.call("search", "topic=a").admitted()
	a.call("note", "topic=a").refused(attest.StageMismatch)
	m.reaches([]string{"w"}, "search", "work.advance")
	m.fails(1, attest.StageMismatch, "work advance w --to done")
	m.fails(1, attest.OutsideMatch, "propose work.advance --work w --arg from=plan --arg to=done")

	id := m.stuck(attest.ApprovalMissing, "w")
	m.do("approve --yes --as alice", id)
	if again := m.stuck(attest.ApprovalMissing, "w"); again != id || m.prompts() != 1 {
		t.Fatalf("a second advance proposed %s beside %s", again, id)
	}
	m.do("approve --yes --as bob", id)
	mentions(t, m.do("work advance w -o", m.Path("packet")), "w is in the stage build of change@1")
	if r := m.Run("verify", "--root", m.Root, m.Path("packet")); r.Exit != 4 {
		t.Fatalf("a transition is authentic and has no probe, and verify gave %+v", r)
	}
	m.reaches([]string{"w", "--actor", "agent"}, "note", "search", "work.advance")
	mentions(t, m.do("work show w --mermaid"), "flowchart", "build (in force)")

	m.fails(2, attest.BadInput, "work advance w")
	m.do("work advance w --to done")
	m.reaches([]string{"w"})
	m.fails(1, attest.StageMismatch, "work advance w")
}

func TestStopAndNarrow(t *testing.T) {
	m := newTeam(t, staged)
	a := m.agent("agent").in("w")
	m.do("work open w --shape change --as alice")
	m.build("w")
	m.do("approve --standing --yes --as alice --work w")
	for _, typo := range []string{"", "--tool serch", "--match topik=a", "--tool search --match amount=1"} {
		m.fails(2, attest.BadInput, "work narrow w --as bob "+typo)
	}
	m.do("work narrow w --as bob --tool search --match topic=a|b")
	m.do("work narrow w --as bob --tool search,note --match topic=b|c")
	a.call("search", "topic=b").admitted()
	a.call("search", "topic=a").refused(attest.WorkNarrowed)
	a.call("search", "topic=c").refused(attest.WorkNarrowed)
	a.call("note", "topic=b").refused(attest.WorkNarrowed)
	m.reaches([]string{"w"}, "search", "work.advance")

	m.do("key new eve --role approver --owner elsewhere")
	m.fails(1, attest.ApproverNotEligible, "work stop w --as eve")
	m.do("work stop w --as bob --reason build-failed")
	a.call("search", "topic=b").refused(attest.WorkNotOpen)
	m.fails(1, attest.WorkNotOpen, "work advance w --to done")
	mentions(t, m.do("work show w"), "stopped: build-failed", "reachable: nothing")

	mentions(t, m.do("work open w --as alice"), "stage build")
	a.call("search", "topic=a").refused(attest.WorkNarrowed)
	m.fails(2, attest.BadInput, "work open --as alice", "two words")
}

func TestAdvanceCanWait(t *testing.T) {
	m := newTeam(t, staged)
	m.do("work open w --as alice")
	m.fails(3, attest.ApprovalMissing, "work advance w --wait --timeout 1ms")
	id := m.stuck(attest.ApprovalMissing, "w")
	m.do("approve --yes --as alice", id)
	done := make(chan clitest.Result, 1)
	go func() { done <- m.Run("work", "advance", "w", "--wait") }()
	m.do("approve --yes --as bob", id)
	mentions(t, (<-done).Stdout, "stage build")
}
