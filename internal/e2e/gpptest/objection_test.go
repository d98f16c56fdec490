package gpptest

import (
	"fmt"
	"testing"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/client"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/home"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

// asked proposes a call and leaves it at that.
func (a *agent) asked(pairs ...string) string {
	return string(testenv.Must(a.propose("note", pairs...)).Action)
}

func (m *team) audits() {
	m.t.Helper()
	m.do("export --dir", m.Path("export"))
	m.do("audit --root", m.Root, m.Path("export"))
}

func TestARefusalBindsTheThingAndNotTheNonce(t *testing.T) {
	m := newTeam(t, tools+binding("b", doctrine("doctrine-then-human", on("a", "admit"))))
	m.do("key new other --role actor")
	m.do("approve --standing --actor agent --as bob --yes")
	a := m.agent("agent")
	early := a.asked("topic=a", "text=x")
	m.do("approve --yes --as bob", early)
	m.do("refuse --as alice --reason rude", a.asked("topic=a", "text=x"))

	a.retry(early).waits(attest.ObjectionStands)
	m.agent("other").call("note", "topic=a", "text=x").waits(attest.ObjectionStands)
	a.call("note", "topic=a", "text=y").admitted()
	a.call("note", "topic=b", "text=x").admitted()

	again := a.call("note", "topic=a", "text=x").waits(attest.ObjectionStands)
	shown := m.Run("approve", again, "--yes", "--as", "bob")
	mentions(t, shown.Stderr, "alice refused the same thing", "rude")
	a.retry(again).admitted()

	// Bob's approval was of one action. Only alice can take her word back.
	last := a.call("note", "topic=a", "text=x").waits(attest.ObjectionStands)
	m.do("hold --for 1s --as alice", last)
	m.Advance(time.Minute)
	a.retry(last).waits(attest.ObjectionStands)
	m.do("approve --yes --as alice", last)
	a.retry(last).admitted()
	a.call("note", "topic=a", "text=x").admitted()
	m.audits()
}

func TestARefusalOutlastsARenameAndEndsWithItsRevocation(t *testing.T) {
	admit := doctrine("doctrine-then-human", admitAll)
	m := newTeam(t, tools+binding("b", admit))
	refusal := m.do("refuse --as alice", m.agent("agent").asked("topic=a"))
	m.publish(fmt.Sprintf(`
tools: [{id: memo, formerly: [note], class: write-internal, fields: {subject: {from: /topic}}}]
gatedPermission: {id: b, version: 2, capabilities: [memo], %s}`, admit))
	m.agent("agent").call("memo", "topic=a").waits(attest.ObjectionStands)
	m.do("revoke --reason withdrawn --as alice", refusal)
	m.agent("agent").call("memo", "topic=a").admitted()
}

func TestAHoldBindsTheThingUntilItsSignerDecidesAgain(t *testing.T) {
	m := newTeam(t, tools+binding("b", doctrine("doctrine-then-human", admitAll)+", validity: {maxDuration: PT1H}"))
	a := m.agent("agent")
	held := a.asked("topic=a")
	m.do("hold --as alice", held)
	m.Advance(50 * time.Hour)
	a.retry(held).waits(attest.ActionHeld)
	again := a.call("note", "topic=a").waits(attest.ActionHeld)
	m.do("approve --yes --as bob", again)
	a.retry(again).waits(attest.ActionHeld)
	m.do("approve --yes --as alice", held)
	a.retry(again).admitted()
	m.audits()
}

func TestAnEscalationBindsTheThingUntilItIsResolved(t *testing.T) {
	m := newTeam(t, tools+binding("b", doctrine("doctrine-then-human", admitAll)+", escalation: {role: leads}"))
	m.do("key new lena --role approver --group leads")
	a := m.agent("agent")
	m.do("escalate --as alice", a.asked("topic=a"))
	again := a.call("note", "topic=a").waits(attest.ActionEscalated)
	m.asks(again, "lena")
	m.do("approve --yes --as bob", again)
	a.retry(again).waits(attest.ActionEscalated)
	m.do("approve --yes --as lena", again)
	a.retry(again).admitted()
	a.call("note", "topic=a").admitted()
}

func TestAnApproversLastWordReplacesTheOthers(t *testing.T) {
	m := newTeam(t, tools+binding("b", "gate: {decisions: standing}"))
	a := m.agent("agent")
	for topic, first := range map[string]string{"exact": "approve --yes --as alice", "standing": "approve --standing --yes --as alice"} {
		id := a.asked("topic=" + topic)
		m.do(first, id)
		m.do("hold --for 1m --as alice", id)
		m.Advance(time.Hour)
		a.retry(id).waits(attest.ApprovalMissing)
		m.do("revoke --reason withdrawn --as alice", m.do("approve --yes --as alice", id))
		a.retry(id).waits(attest.Revoked)
	}
}

func TestAStandingDecisionBindsItsExamplesArguments(t *testing.T) {
	m := newTeam(t, tools+binding("b", "gate: {decisions: standing}"))
	a := m.agent("agent")
	m.do("approve --standing --count 5 --yes --as alice", a.asked("topic=a", "text=shown"))
	a.call("note", "topic=a", "text=other").waits(attest.DecisionMismatch)
	a.call("note", "topic=a", "text=shown", "more=x").waits(attest.DecisionMismatch)
	a.call("note", "topic=a").waits(attest.DecisionMismatch)
	a.call("note", "topic=a", "text=shown").admitted()
	class := m.Run("approve", "--standing", "--match", "topic=b", "--yes", "--as", "alice")
	mentions(t, class.Stderr, "amount, any argument that is not a field")
}

func TestNoLiveStandingDecisionIsIgnored(t *testing.T) {
	m := newTeam(t, tools+binding("b", "gate: {decisions: standing-only}"))
	m.do("approve --standing --match topic=first --yes --as alice")
	a, alice := m.agent("agent"), testenv.Must(m.Open().Identity(t.Context(), home.Who{Principal: "alice"}))
	later := testenv.Must(a.Scope(t.Context(), client.Class{Match: format.Match{"topic": {Pattern: "later"}}}))
	for range format.MaxStatements + 1 {
		testenv.Must(a.Submit(t.Context(), testenv.Must(later.Decision(alice.Certificate, client.Terms{Verdict: format.Admit})), alice))
	}
	a.call("note", "topic=first").admitted()
}
