package gpptest

import (
	"strings"
	"testing"
	"time"

	"github.com/countersign/countersign/attest"
)

// decidedOnce has a stage in which only standing decisions admit notes.
const decidedOnce = `
profiles: [{id: default, allowed_tools: [note]}, {id: other, allowed_tools: [note]}]
tools: [{id: note, class: write-internal, allowed_profiles: [default, other], fields: {topic: {}}}]
shapes:
  - id: change
    stages: [{id: build}, {id: review}]
    transitions: [{from: build, to: review}, {from: review, to: build}]
gatedPermission: {id: notes, version: 1, attach: {shape: change, stage: build}, capabilities: [note], gate: {decisions: standing-only}}
`

func TestOneDecisionAdmitsAThousandCalls(t *testing.T) {
	m := newTeam(t, decidedOnce)
	m.do("work open w --as alice")
	a := m.agent("agent").in("w")
	a.call("note", "topic=a").refused(attest.ApprovalMissing)
	m.reaches([]string{"w"}, "work.advance")

	m.do("approve --standing --yes --as alice --work w --count 1000")
	m.reaches([]string{"w"}, "note", "work.advance")
	for range 1000 {
		a.call("note", "topic=a").admitted()
	}
	a.call("note", "topic=a").refused(attest.BudgetExceeded)
	m.reaches([]string{"w"}, "work.advance")
	if n := m.prompts(); n != 0 {
		t.Errorf("%d actions are put to people", n)
	}
}

func TestTheFirstCallAfterAStandingDecisionEndsIsRefused(t *testing.T) {
	lines := func(lines ...string) func(*team, string) {
		return func(m *team, decision string) {
			for _, line := range lines {
				m.do(strings.ReplaceAll(line, "ID", decision))
			}
		}
	}
	after := func(d time.Duration) func(*team, string) { return func(m *team, _ string) { m.Advance(d) } }
	for name, c := range map[string]struct {
		before, flags string
		end           func(m *team, decision string)
		reason        attest.Reason
	}{
		"expiry":               {"", "--for 1h", after(time.Hour), attest.DecisionExpired},
		"budget":               {"", "--count 1", lines(), attest.BudgetExceeded},
		"revocation":           {"", "", lines("revoke ID --reason withdrawn"), attest.Revoked},
		"signer revoked":       {"", "", lines("revoke carol --reason retired"), attest.Revoked},
		"signer's certificate": {"--for 1h", "--for 8h", after(2 * time.Hour), attest.CertificateExpired},
		"stop":                 {"", "", lines("work stop w --as bob"), attest.WorkNotOpen},
		"stop and open":        {"", "", lines("work stop w --as bob", "work open w --as bob"), attest.StageMismatch},
		"stage exit":           {"", "", lines("work advance w"), attest.StageMismatch},
		"stage entered again":  {"", "", lines("work advance w", "work advance w"), attest.StageMismatch},
		"profile":              {"", "", lines("key certify agent --profile other"), attest.ProfileChanged},
		"profile and back":     {"", "", lines("key certify agent --profile other", "key certify agent --profile default --for 5d"), attest.ProfileChanged},
		"new version": {"", "", func(m *team, _ string) {
			m.publish(strings.Replace(decidedOnce, "version: 1", "version: 2", 1))
		}, attest.DecisionOldBinding},
	} {
		for decisions, exit := range map[string]int{"standing-only": 1, "standing": 3} {
			// Where exact decisions are taken too, the call waits for one.
			if exit == 3 && name != "expiry" && name != "budget" && name != "stage entered again" {
				continue
			}
			t.Run(name+"/"+decisions, func(t *testing.T) {
				m := newTeam(t, strings.Replace(decidedOnce, "standing-only", decisions, 1))
				m.do("key new carol --role approver " + c.before)
				m.do("work open w --as alice")
				decision := m.do("approve --standing --yes --as carol --work w " + c.flags)
				a := m.agent("agent").in("w")
				early, err := a.propose("note", "topic=early")
				if err != nil {
					t.Fatal(err)
				}
				a.call("note", "topic=a").admitted()
				c.end(m, decision)
				a.call("note", "topic=a").is(exit, c.reason)
				if a.retry(string(early.Action)).err == nil {
					t.Error("a call that was proposed in time was admitted too late")
				}
			})
		}
	}
}

func TestAStandingDecisionIsForOneActorAndOneWorkItem(t *testing.T) {
	m := newTeam(t, decidedOnce)
	m.do("key new helper --role actor")
	m.do("work open w --as alice")
	m.do("work open other --as alice")
	m.fails(2, attest.NotFound, "approve --standing --yes --as alice --work w")
	m.do("approve --standing --yes --as alice --work w --actor agent")
	m.agent("agent").in("w").call("note", "topic=a").admitted()
	m.agent("agent").in("other").call("note", "topic=a").refused(attest.ApprovalMissing)
	m.agent("helper").in("w").call("note", "topic=a").refused(attest.ApprovalMissing)
	m.reaches([]string{"w", "--actor", "helper"}, "work.advance")
}

func TestAnExactDecisionSparesAStandingOnesBudget(t *testing.T) {
	m := newTeam(t, tools+binding("b", "gate: {threshold: 2, decisions: standing}"))
	m.do("key new carol --role approver")
	m.do("approve --standing --yes --as alice --count 1")
	a := m.agent("agent")
	id := a.call("note", "topic=a").waits(attest.ApprovalMissing)
	m.do("approve --yes --as bob", id)
	m.do("approve --yes --as carol", id)
	a.retry(id).admitted()

	m.do("approve --standing --yes --as bob")
	a.call("note", "topic=a").admitted()
	a.call("note", "topic=a").waits(attest.BudgetExceeded)
}

func TestAMaterialChangeNeedsANewVersionAndNewDecisions(t *testing.T) {
	narrow := tools + binding("b", "subject: {topic: a}")
	wide := strings.Replace(narrow, "topic: a", "topic: a|b", 1)
	m := newTeam(t, narrow)
	a := m.agent("agent")
	id := a.call("note", "topic=a").id
	m.do("approve --yes --as alice", id)
	m.fails(1, attest.PolicyRefused, "policy publish", m.Write("wide.yaml", wide))
	m.publish(strings.Replace(wide, "version: 1", "version: 2", 1))
	m.do("approve --yes --as alice", a.retry(id).waits(attest.DecisionOldBinding))
	a.retry(id).admitted()
}
