package gpptest

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
)

func TestAWeakerBindingNeverUndercutsAStricterOne(t *testing.T) {
	m := newTeam(t, tools+binding("any", doctrine("doctrine", on("banned", "refuse"), admitAll))+
		binding("large", "subject: {amount: {min: 100}}, gate: {threshold: 2}")+
		binding("prod", "subject: {topic: prod, amount: {max: 1}}, preconditions: {qualification: sre}"))
	a := m.agent("agent")
	a.call("note", "topic=a", "amount=99").admitted()
	id := a.call("note", "topic=a", "amount=100").waits(attest.ApprovalMissing)
	m.do("approve --yes --as alice", id)
	a.retry(id).waits(attest.ApprovalMissing)
	m.do("approve --yes --as bob", id)
	a.retry(id).admitted()

	a.call("note", "topic=a", "amount=1e3").refused(attest.OutsideMatch)
	a.call("note", "topic=prod", "amount=1").refused(attest.NotQualified)
	a.call("note", "topic=banned", "amount=100").refused(attest.DoctrineRefused)
}

// No policy that passes its checks gives these, but an earlier release published such pairs.
func TestTwoBindingsThatAreEachStricterAdmitNothingTogether(t *testing.T) {
	m := newTeam(t, tools+binding("a", "subject: {topic: x|y}, validity: {maxEffects: 5}, "+doctrine("doctrine", admitAll)))
	h := m.Open()
	c, err := h.Ceremony(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	b := *c.Published()[0]
	b.Name, b.MaxEffects, b.MaxDuration, b.Match = "b", 0, 60, format.Match{"topic": {Pattern: "x"}}
	if err := c.Publish([]*format.Binding{&b}, nil, ""); err != nil {
		t.Fatal(err)
	}
	if _, err := h.Enact(t.Context(), c.Set()); err != nil {
		t.Fatal(err)
	}
	a := m.agent("agent")
	a.call("note", "topic=x").refused(attest.PolicyRefused)
	a.call("note", "topic=y").admitted()
}

func TestAStricterBindingStopsACallThatWasReady(t *testing.T) {
	weak := tools + binding("any", doctrine("doctrine", admitAll))
	m := newTeam(t, weak)
	a := m.agent("agent")
	status, err := a.propose("note", "topic=x")
	if err != nil {
		t.Fatal(err)
	}
	m.publish(weak + binding("strict", "gate: {threshold: 2}"))
	a.retry(string(status.Action)).waits(attest.ApprovalMissing)
}

func TestRetiringABindingInUseTakesAYes(t *testing.T) {
	m := newTeam(t, tools+binding("unused", "gate: {}"))
	m.do("policy publish", m.Write("b.yaml", tools+binding("b", "gate: {decisions: standing}")))
	decision := m.do("approve --standing --as alice --yes")
	other := m.Write("other.yaml", tools+binding("other", "gate: {}"))
	mentions(t, m.fails(2, attest.BadInput, "policy publish", other), "--yes")
	mentions(t, m.do("policy diff", other), "is retired", attest.ID(decision).Short(), "alice")
	m.agent("agent").call("note", "topic=a").admitted()

	m.do("revoke --reason withdrawn --as alice", decision)
	m.fails(2, attest.BadInput, "policy publish", other)
	m.do("policy publish --yes", other)
	mentions(t, m.do("policy diff", other), "No binding changes")
}

func TestRootSignShowsWhatChanges(t *testing.T) {
	m := newTeam(t, tools+binding("b", "subject: {topic: a}, gate: {threshold: 2, decisions: standing}")+binding("c", "subject: {topic: c}"))
	decision := m.do("approve --standing --binding b --as alice --yes")
	if err := os.Rename(m.Path("home/keys/root.key"), m.Path("root.key")); err != nil {
		t.Fatal(err)
	}
	next := m.Write("next.yaml", tools+strings.Replace(binding("b", "subject: {topic: a}, gate: {decisions: standing}"), "version: 1", "version: 2", 1))
	if r := m.Run("policy", "publish", "-o", m.Path("drafts"), next); r.Exit != 3 {
		t.Fatalf("%+v", r)
	}
	r := m.Run("root", "sign", m.Path("drafts"), "--key", m.Path("root.key"), "--yes")
	mentions(t, r.Stderr, "b (version 1 to 2) widens", "threshold: 2 becomes 1", "is retired", attest.ID(decision).Short())
	m.do("root submit", m.Path("drafts"))
	mentions(t, m.do("policy diff", next), "No binding changes")
}

func TestMakingReachExplicitTakesC6(t *testing.T) {
	const policy = `
connectors: [{id: tracker, status: approved}]
capabilities: [{id: reading, tools: [find]}]
tools: [{id: find, class: read, target: {kind: mcp, connector: tracker, tool: find, pin: "%s"}}]
gatedPermission: {id: b, version: 1, capabilities: [%s]}
`
	m := newTeam(t, fmt.Sprintf(policy, format.Sum(nil), "find"))
	next := m.Write("next.yaml", fmt.Sprintf(policy, format.Sum(nil), "reading"))
	mentions(t, m.fails(1, attest.PolicyRefused, "policy publish", next), "C-6")
	more := m.Write("more.json", `{"tools":[{"name":"find"},{"name":"wipe"}]}`)
	mentions(t, m.fails(1, attest.PolicyRefused, "policy publish --tools", "tracker="+more, next), "wipe")
	m.do("policy publish --tools", "tracker="+m.Write("same.json", `{"tools":[{"name":"find"}]}`), next)
}

func TestMissingAuthorityWithNoRoleEscalatesToTheRoot(t *testing.T) {
	m := newTeam(t, tools+binding("b", "gate: {threshold: 3}"))
	a := m.agent("agent")
	id := a.call("note", "topic=a").waits(attest.ActionEscalated)
	mentions(t, a.retry(id).err.Error(), "the root", "key certify")
	m.do("key new carol --role approver")
	a.retry(id).waits(attest.ApprovalMissing)
}

func TestTheLedgerFiresStopConditions(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) }))
	t.Cleanup(server.Close)
	m := newTeam(t, tools+binding("b", "stop: call-refused")+fmt.Sprintf(`---
tools: [{id: pay, target: {kind: http, write: {url: "%s/${order}"}}}]
gatedPermission: {id: pay, version: 1, capabilities: [pay], stop: effect-failed, %s}
`, server.URL, doctrine("doctrine", admitAll)))
	config, _, _ := strings.Cut(m.Read("home/config.yaml"), "\ntargets:")
	m.Write("home/config.yaml", fmt.Sprintf("%s\ntargets: {http: [{url: %q}]}\n", config, server.URL))
	a := m.agent("agent")
	m.do("refuse --as alice", a.call("note", "topic=a").waits(attest.ApprovalMissing))
	a.call("note", "topic=b").refused(attest.WorkNotOpen)

	m.do("work open default --shape default --as alice")
	m.Run("run", m.do("propose pay --arg order=1"))
	mentions(t, m.fails(1, attest.WorkNotOpen, "propose pay --arg order=2"), "effect-failed")
}
