package gpptest

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
)

// binding returns a binding of the tool note, with more keys.
func binding(id, keys string) string {
	return fmt.Sprintf("---\ngatedPermission: {id: %s, version: 1, capabilities: [note], %s}\n", id, keys)
}

// on returns a clause that holds for one topic, after which it is named.
func on(topic, verdict string) string {
	verdict, hard := strings.CutPrefix(verdict, "hard ")
	return fmt.Sprintf(`{id: %s, verdict: %s, hard: %t, when: 'fields.topic == "%[1]s"'}`, topic, verdict, hard)
}

const admitAll = `{id: all, verdict: admit, when: "true"}`

func doctrine(mode string, clauses ...string) string {
	return fmt.Sprintf("gate: {mode: %s, decisions: standing, doctrine: [%s]}", mode, strings.Join(clauses, ", "))
}

func (m *team) status(id string) *api.Status {
	m.t.Helper()
	s, err := m.agent("agent").Authority.Status(m.t.Context(), attest.ID(id))
	if err != nil {
		m.t.Fatal(err)
	}
	return s
}

func (m *team) asks(id string, want ...string) {
	m.t.Helper()
	if got := m.status(id).Approvers; !slices.Equal(got, want) {
		m.t.Fatalf("the action is put to %q, want %q", got, want)
	}
}

func TestAccountableHuman(t *testing.T) {
	m := newTeam(t, tools+binding("b", "gate: {mode: accountable-human}"))
	m.do("key new robot --role approver --automated")
	a := m.agent("agent")
	id := a.call("note", "topic=a").waits(attest.ApprovalMissing)
	m.fails(1, attest.HumanRequired, "approve --yes --as robot", id)
	m.do("approve --yes --as alice", id)
	a.retry(id).admitted()
	a.retry(id).refused(attest.ActionSpent)
	a.call("note", "topic=a").waits(attest.ApprovalMissing)
}

func TestDoctrineAlone(t *testing.T) {
	m := newTeam(t, tools+binding("b", doctrine("doctrine", on("yes", "admit"), on("no", "refuse"), on("later", "hold"))))
	a := m.agent("agent")
	a.call("note", "topic=yes").admitted()
	a.call("note", "topic=no").refused(attest.DoctrineRefused)
	a.call("note", "topic=later").waits(attest.ActionHeld)
	id := a.call("note", "topic=unforeseen").waits(attest.ActionHeld)
	m.asks(id)
	m.fails(1, attest.ApproverNotEligible, "approve --yes --as alice", id)
}

func TestDoctrineThenHuman(t *testing.T) {
	m := newTeam(t, tools+binding("b", doctrine("doctrine-then-human", on("yes", "admit"), on("no", "refuse"))))
	a := m.agent("agent")
	a.call("note", "topic=yes").admitted()
	a.call("note", "topic=no").refused(attest.DoctrineRefused)
	id := a.call("note", "topic=unforeseen").waits(attest.ApprovalMissing)
	m.do("approve --yes --as alice", id)
	a.retry(id).admitted()
}

func TestDoctrineIsSignedByAnAutomatedApprover(t *testing.T) {
	m := newTeam(t, strings.Replace(standingMerges, "gate: {decisions: standing}", doctrine("doctrine", admitAll), 1))
	m.do("run -o", m.Path("packet"), m.Must(m.repo.Merge("feature")...))
	mentions(t, m.do("verify --json --root", m.Root, m.Path("packet")), `"verdict":"valid"`, `"approver":"doctrine"`, `"human":false`)

	m.do("revoke doctrine --reason retired")
	m.repo.Branch("second", "second.txt", "more\n")
	if r := m.Run(m.repo.Merge("second")...); r.Exit != 6 {
		t.Fatalf("with no key to sign for doctrine, propose gave %+v", r)
	}
}

func TestNothingOutranksAHardConstraint(t *testing.T) {
	// The bindings that would admit come both before and after it by name.
	m := newTeam(t, tools+
		binding("a-lax", doctrine("doctrine", admitAll))+
		binding("b-escalates", "escalation: {role: owners}, "+doctrine("doctrine-then-human", on("refused", "hard escalate"), on("held", "hard escalate")))+
		binding("c-strict", doctrine("doctrine-then-human", admitAll, on("refused", "hard refuse"), on("held", "hard hold")))+
		binding("d-lax", doctrine("doctrine", admitAll))+
		binding("e-emergency", "breakGlass: true, gate: {decisions: standing}"))
	m.do("key certify alice --group owners")
	for _, name := range []string{"b-escalates", "c-strict", "e-emergency"} {
		m.do("approve --standing --yes --as alice --binding", name)
	}
	a := m.agent("agent")
	a.call("note", "topic=other").admitted()
	a.call("note", "topic=refused").refused(attest.DoctrineRefused)

	id := a.call("note", "topic=held").waits(attest.ActionHeld)
	m.asks(id)
	m.do("approve --yes --as alice", id)
	m.fails(2, attest.BadInput, "approve --yes --as alice --binding e-emergency", id)
	a.retry(id).waits(attest.ActionHeld)
}

func TestDoctrinesRefusalEndsItWhicheverBindingComesFirst(t *testing.T) {
	m := newTeam(t, tools+binding("a", doctrine("doctrine", on("x", "refuse"), admitAll))+binding("b", doctrine("doctrine", on("y", "refuse"), admitAll)))
	a := m.agent("agent")
	a.call("note", "topic=x").refused(attest.DoctrineRefused)
	a.call("note", "topic=y").refused(attest.DoctrineRefused)
	a.call("note", "topic=z").admitted()
}

func TestEachOfTwoEscalationsMustBeAnswered(t *testing.T) {
	escalates := doctrine("doctrine-then-human", on("x", "hard escalate"))
	m := newTeam(t, tools+binding("a", "escalation: {role: legal}, "+escalates)+binding("b", "escalation: {role: finance}, "+escalates))
	m.do("key certify alice --group legal")
	m.do("key certify bob --group finance")
	a := m.agent("agent")
	id := a.call("note", "topic=x").waits(attest.ActionEscalated)
	m.do("approve --yes --as alice", id)
	m.asks(a.retry(id).waits(attest.ActionEscalated), "bob")
	m.do("approve --yes --as bob", id)
	a.retry(id).admitted()
}

func TestAConstraintPublishedAfterTheGrantStopsTheClaim(t *testing.T) {
	m := newTeam(t, standingMerges)
	id := m.Must(m.repo.Merge("feature")...)
	m.do("approve --yes --as alice", id)
	grant := m.Write("grant", m.do("grant issue", id))
	m.publish(standingMerges + `---
gatedPermission: {id: freeze, version: 1, capabilities: [git.merge], gate: {doctrine: [{id: freeze, hard: true, verdict: hold, when: "true"}]}}`)
	m.fails(3, attest.ActionHeld, "grant claim", grant)
}

func TestAnErrorInDoctrineNeverAdmits(t *testing.T) {
	const small = `{id: small, verdict: admit, when: 'decimal(fields.amount) < decimal("10")'}`
	const large = `{id: large, verdict: refuse, hard: true, when: 'fields.topic == "guarded" && decimal(fields.amount) > decimal("10")'}`
	m := newTeam(t, tools+binding("a", doctrine("doctrine-then-human", small, admitAll, large))+binding("b", "subject: {topic: guarded}, "+doctrine("doctrine", admitAll)))
	a := m.agent("agent")
	a.call("note", "topic=guarded", "amount=5").admitted()
	for _, call := range [][]string{{"topic=a"}, {"topic=a", "amount=five"}, {"topic=guarded"}} {
		id := a.call("note", call...).waits(attest.ActionHeld)
		m.do("approve --yes --as alice", id)
		a.retry(id).waits(attest.ActionHeld)
	}
}

func TestAnIncompletePanelHoldsAndKeepsItsDecisions(t *testing.T) {
	m := newTeam(t, tools+binding("b", "gate: {groups: [security, platform]}"))
	m.do("key certify alice --group security,platform")
	m.do("key new carol --role approver --group security")
	m.do("key new dave --role approver --group security")
	a := m.agent("agent")
	id := a.call("note", "topic=a").waits(attest.ApprovalMissing)
	m.fails(1, attest.ApproverNotEligible, "approve --yes --as bob", id)
	m.fails(1, attest.ApproverNotEligible, "refuse --as bob", id)
	m.do("approve --yes --as carol", id)
	m.do("approve --yes --as dave", id)
	mentions(t, a.retry(id).err.Error(), "from the group platform", "waiting for alice")
	m.do("approve --yes --as alice", id)
	a.retry(id).admitted()

	id = a.call("note", "topic=a").waits(attest.ApprovalMissing)
	m.do("approve --yes --as alice", id)
	m.do("approve --yes --as alice", id)
	a.retry(id).waits(attest.ApprovalMissing)
}

func TestOneEligibleRefusalEndsIt(t *testing.T) {
	m := newTeam(t, tools+binding("b", "gate: {}")+binding("other", "gate: {}"))
	a := m.agent("agent")
	id := a.call("note", "topic=a").waits(attest.ApprovalMissing)
	m.do("approve --yes --as alice --binding other", id)
	m.do("refuse --as bob --binding b --reason", "it is rude", id)
	refused := a.retry(id)
	mentions(t, refused.err.Error(), "bob refused", "it is rude")
	m.fails(1, attest.ActionRefused, "approve --yes --as bob", refused.refused(attest.ActionRefused))
}

func TestAHoldLastsUntilItsAuthorDecidesAgainOrItEnds(t *testing.T) {
	m := newTeam(t, tools+binding("b", "gate: {decisions: standing}"))
	a := m.agent("agent")
	first, second := a.call("note", "topic=a").id, a.call("note", "topic=b").id
	m.fails(1, attest.Forbidden, "escalate --as bob", first)
	m.do("hold --as bob --for 1h", first)
	m.do("hold --as bob --for 1h", second)
	m.do("approve --standing --yes --as alice")
	a.retry(first).waits(attest.ActionHeld)
	m.do("approve --yes --as bob", first)
	a.retry(first).admitted()
	a.retry(second).waits(attest.ActionHeld)
	m.Advance(time.Hour)
	a.retry(second).admitted()
}

func TestAnEscalationGoesToItsRole(t *testing.T) {
	m := newTeam(t, tools+binding("b", "escalation: {role: owners}, "+doctrine("doctrine-then-human", on("odd", "escalate"))))
	m.do("key new olga --role approver --group owners")
	m.do("key new omar --role approver --group owners")
	a := m.agent("agent")
	byPerson := a.call("note", "topic=plain").waits(attest.ApprovalMissing)
	m.do("escalate --as omar", byPerson)
	m.asks(byPerson, "olga")
	m.do("approve --yes --as omar", byPerson)
	m.do("approve --standing --yes --as olga")
	byDoctrine := a.call("note", "topic=odd").waits(attest.ActionEscalated)
	m.asks(byDoctrine, "olga", "omar")

	for _, id := range []string{byPerson, byDoctrine} {
		m.do("approve --yes --as alice", id)
		a.retry(id).waits(attest.ActionEscalated)
		m.do("approve --yes --as olga", id)
		a.retry(id).admitted()
	}
}

func TestMissingAuthorityEscalates(t *testing.T) {
	m := newTeam(t, tools+binding("b", "escalation: {role: owners}, gate: {groups: [legal]}"))
	m.do("key certify alice --group owners")
	a := m.agent("agent")
	id := a.call("note", "topic=a").waits(attest.ActionEscalated)
	m.asks(id, "alice")
	m.do("key certify bob --group legal")
	m.do("approve --yes --as bob", a.retry(id).waits(attest.ApprovalMissing))
	a.retry(id).admitted()
}

func TestAnAdvisoryScopeIsRecordedAndNeverBlocks(t *testing.T) {
	m := newTeam(t, tools+`
scopes:
  - {id: default, classes: [write-internal]}
  - {id: craft, doctrine: [`+on("ugly", "hard refuse")+`, {id: broken, verdict: refuse, when: 'fields.absent == ""'}]}
`+binding("b", "scope: default, advisory: [craft], gate: {}"))
	m.do("key new carol --role approver --owner craft")
	a := m.agent("agent")
	id := a.call("note", "topic=ugly").waits(attest.ApprovalMissing)
	m.do("approve --yes --as carol", id)
	a.retry(id).waits(attest.ApprovalMissing)
	m.do("refuse --as carol", id)
	m.do("approve --yes --as alice", id)
	mentions(t, fmt.Sprint(m.status(id).Advice), "{craft refuse ugly}", "{craft refuse carol}", "{craft admit carol}")
	a.retry(id).admitted()

	id = a.call("note", "topic=fails").waits(attest.ApprovalMissing)
	m.do("approve --yes --as alice", id)
	a.retry(id).admitted()
}

func TestAProtectedActionTakesAPerson(t *testing.T) {
	m := newTeam(t, strings.Replace(tools, "class: write-internal", "class: write-internal, protected: true", 1)+binding("b", doctrine("doctrine-then-human", admitAll)))
	m.do("key new robot --role approver --automated")
	a := m.agent("agent")
	id := a.call("note", "topic=a").waits(attest.ApprovalMissing)
	m.do("approve --yes --as robot", id)
	a.retry(id).waits(attest.HumanRequired)
	m.do("approve --yes --as alice", id)
	a.retry(id).admitted()
}

func TestBreakGlassMustBeAskedForAndIsMarked(t *testing.T) {
	m := newTeam(t, `
tools: [{id: git.merge, target: git.merge}]
gatedPermissions:
  - {id: ordinary, version: 1, capabilities: [git.merge], subject: {repo: [REPO]}, gate: {threshold: 2}}
  - id: emergency
    version: 1
    capabilities: [git.merge]
    breakGlass: true
    gate: {doctrine: [{id: only-hotfixes, hard: true, verdict: refuse, when: 'fields.head != "hotfix"'}]}
`)
	m.repo.Branch("hotfix", "fix.txt", "a fix\n")
	id := m.Must(m.repo.Merge("hotfix")...)
	m.do("approve --yes --as alice", id)
	m.fails(3, attest.ApprovalMissing, "run", id)
	m.do("approve --yes --as alice --binding emergency", id)
	m.do("run -o", m.Path("packet"), id)
	mentions(t, m.do("verify --json --root", m.Root, m.Path("packet")), `"breakGlass":true`)
	mentions(t, strings.ToLower(m.do("verify --root", m.Root, m.Path("packet"))), "break-glass")

	// Its own constraint closes it, and leaves the ordinary way open.
	id = m.Must(m.repo.Merge("feature")...)
	m.fails(2, attest.BadInput, "approve --yes --as alice --binding emergency", id)
	m.do("approve --yes --as alice", id)
	m.do("approve --yes --as bob", id)
	m.do("run -o", m.Path("packet"), id)
	mentions(t, m.do("verify --json --root", m.Root, m.Path("packet")), `"breakGlass":false`)
}

func TestAShadowPacketIsNeverValid(t *testing.T) {
	m := newTeam(t, strings.Replace(standingMerges, "version: 1", "version: 1, enforcement: shadow", 1))
	m.repo.Branch("second", "second.txt", "more\n")
	for branch, approved := range map[string]bool{"feature": false, "second": true} {
		id := m.Must(m.repo.Merge(branch)...)
		if approved {
			m.do("approve --yes --as alice", id)
		}
		m.Run("run", id, "-o", m.Path("packet"))
		m.repo.Git("merge-base", "--is-ancestor", branch, "main")
		r := m.Run("verify", "--json", "--root", m.Root, m.Path("packet"))
		if r.Exit != 4 || strings.Contains(r.Stdout, string(attest.ApprovalMissing)) == approved {
			t.Errorf("approved %t: %+v", approved, r)
		}
		mentions(t, r.Stdout, `"verdict":"unconfirmed"`, string(attest.NotEnforced))
	}
}

func TestShadowWaivesTheGateAndNothingElse(t *testing.T) {
	shadow := tools + binding("trial", "enforcement: shadow, subject: {topic: a|b}, validity: {maxEffects: 3}, "+doctrine("accountable-human", on("b", "hard refuse")))
	m := newTeam(t, shadow)
	a := m.agent("agent")
	a.call("note", "topic=a").admitted()
	a.call("note", "topic=b").admitted()
	a.call("note", "topic=c").refused(attest.OutsideMatch)

	m.publish(shadow + binding("real", "subject: {topic: a}"))
	a.call("note", "topic=a").waits(attest.ApprovalMissing)
	a.call("note", "topic=b").refused(attest.OutsideMatch)

	m.publish(shadow)
	a.call("note", "topic=a").admitted()
	a.call("note", "topic=a").refused(attest.BudgetExceeded)
}

func TestOffAdmitsNothing(t *testing.T) {
	m := newTeam(t, tools+binding("b", "enforcement: off, "+doctrine("doctrine", admitAll)))
	m.agent("agent").call("note", "topic=a").refused(attest.BindingOff)
	m.fails(2, attest.NotFound, "approve --standing --yes --as alice")
	m.reaches(nil)
}

func TestNobodyIsAskedForWhatIsRuledOut(t *testing.T) {
	keyed := strings.Replace(tools, "class: write-internal", "class: write-internal, effect_key: [topic]", 1)
	m := newTeam(t, keyed+binding("b", "validity: {maxEffects: 2}"))
	a := m.agent("agent")
	first, twin := a.call("note", "topic=a").id, a.call("note", "topic=a").id
	second, third := a.call("note", "topic=b").id, a.call("note", "topic=c").id
	m.do("approve --yes --as alice", first)
	a.retry(first).admitted()
	m.fails(1, attest.EffectKeyTaken, "approve --yes --as alice", twin)
	a.call("note", "topic=a").refused(attest.EffectKeyTaken)

	m.do("approve --yes --as alice", second)
	a.retry(second).admitted()
	m.fails(1, attest.BudgetExceeded, "approve --yes --as alice", third)
	a.call("note", "topic=d").refused(attest.BudgetExceeded)
	if n := m.prompts(); n != 0 {
		t.Errorf("%d actions are still put to people", n)
	}

	// A new version refills nothing, and nor does a binding with no budget.
	m.publish(keyed + strings.Replace(binding("b", "validity: {maxEffects: 2}"), "version: 1", "version: 2", 1) + binding("spare", "gate: {}"))
	a.call("note", "topic=e").refused(attest.BudgetExceeded)
}
