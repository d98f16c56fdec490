package gpptest

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/countersign/countersign/attest"
)

func TestWhatIsOutOfReachPromptsNobody(t *testing.T) {
	m := newTeam(t, `
profiles: [{id: default, allowed_tools: [note, search]}, {id: reader, allowed_tools: [search]}]
tools:
  - {id: note, class: write-internal, fields: {topic: {}}}
  - {id: search, class: read, allowed_profiles: [default, reader]}
  - {id: unbound, class: read}
gatedPermissions:
  - {id: notes, version: 1, capabilities: [note], subject: {topic: a}}
  - {id: searches, version: 1, capabilities: [search], gate: {decisions: standing}, preconditions: {qualification: researcher}}
`)
	m.do("key new rita --role actor --profile reader --qualification researcher")
	a, rita := m.agent("agent"), m.agent("rita")
	a.call("unregistered").refused(attest.ToolNotBound)
	a.call("unbound").refused(attest.ToolNotBound)
	a.call("note", "topic=b").refused(attest.OutsideMatch)
	a.call("search").refused(attest.NotQualified)
	rita.call("note", "topic=a").refused(attest.ToolNotBound) // she may not read its binding
	if n := m.prompts(); n != 0 {
		t.Errorf("%d actions are put to people", n)
	}
	m.reaches([]string{"--actor", "agent"}, "note")
	m.reaches([]string{"--actor", "rita"}, "search")

	id := rita.call("search").waits(attest.ApprovalMissing)
	m.do("approve --standing --yes --as alice --actor rita")
	rita.call("search").admitted()
	m.do("key certify rita --qualification intern")
	rita.call("search").refused(attest.NotQualified)
	rita.retry(id).refused(attest.Revoked)
}

const tagged = `
tools:
  - {id: browse, class: read, tags: [untrusted-input]}
  - {id: secrets, class: read, tags: [sensitive-access]}
  - {id: send, class: write-internal, tags: [state-change]}
x-gate: &gate {mode: doctrine-then-human, decisions: standing, doctrine: [` + admitAll + `]}
`

func TestNoAutomatedKeySatisfiesTheRuleOfTwo(t *testing.T) {
	m := newTeam(t, tagged+`
gatedPermissions:
  - {id: reading, version: 1, capabilities: [browse, secrets], gate: *gate}
  - {id: sending, version: 1, capabilities: [send], gate: *gate}
`)
	m.do("key new robot --role approver --automated")
	a := m.agent("agent")
	id := a.call("send").waits(attest.ApprovalMissing)
	m.do("approve --yes --as robot", id)
	m.do("approve --standing --yes --as robot --binding sending")
	a.retry(id).waits(attest.HumanRequired)

	asked := m.Answer("y\n", strings.Fields("approve --standing --as alice --binding sending")...)
	mentions(t, asked.Stderr, "Rule of Two", "reading, sending")
	a.retry(id).admitted()
	a.call("send").admitted()
	a.call("browse").waits(attest.ApprovalMissing)
}

func TestTheRuleOfTwoHoldsAcrossWorkItems(t *testing.T) {
	m := newTeam(t, tagged+`
shapes:
  - {id: triage, stages: [{id: read}, {id: done}], transitions: [{from: read, to: done}]}
  - {id: billing, stages: [{id: bill}]}
gatedPermissions:
  - {id: triage, version: 1, attach: {shape: triage, stage: read}, capabilities: [browse], gate: *gate}
  - {id: billing, version: 1, attach: {shape: billing}, capabilities: [secrets, send], gate: *gate}
`)
	m.do("key new helper --role actor")
	m.do("work open t1 --shape triage --as alice")
	m.do("work open t2 --shape triage --as alice")
	m.do("work open b --shape billing --as alice")
	a := m.agent("agent")
	a.in("t1").call("browse").admitted()
	a.in("b").call("secrets").admitted()
	third := a.in("b").call("send")
	third.refused(attest.CombinationUnnamed)
	mentions(t, third.err.Error(), `["t1"]`)
	m.agent("helper").in("b").call("send").admitted()

	m.do("work advance t1 --as agent")
	a.in("b").call("send").admitted()
	a.in("t2").call("browse").refused(attest.CombinationUnnamed)
	m.do("work stop b --as alice")
	a.in("t2").call("browse").admitted()
}

func TestArgumentsFilesAsPeopleSaveThem(t *testing.T) {
	m := newTeam(t, tools+binding("b", "subject: {topic: [café]}"))
	const pretty = "{\r\n  \"topic\": \"café\",\r\n\r\n  \"amount\": \"1.10\"\r\n}\r\n"
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(pretty)) {
		wide = binary.LittleEndian.AppendUint16(wide, unit)
	}
	propose := func(text string) []string {
		return []string{"propose", "note", "--dry-run", "--json", "--args", m.Write("arguments.json", text)}
	}
	want := m.Must(propose(`{"amount":"1.10","topic":"café"}`)...)
	mentions(t, want, `"amount":"1.10"`)
	for _, text := range []string{pretty, "\ufeff" + pretty, `{"topic": "caf\u00e9", "amount": "1.10"}`} {
		if got := m.Must(propose(text)...); got != want {
			t.Errorf("%q gave %s, want %s", text, got, want)
		}
	}
	for _, text := range []string{
		string(wide),
		"{\"topic\": \"caf\xe9\", \"amount\": \"1.10\"}",
		`{"topic": "café", "amount": "1.10",}`,
		`{"topic": "café", "amount": "1.10"} // checked`,
		`{"topic": "café", "amount": 0123}`,
		`{"topic": "café", "amount": 9007199254740993}`,
		`{"topic": "café", "amount": "9", "amount": "1.10"}`,
		"topic: café\n",
		"",
	} {
		if r := m.Run(propose(text)...); r.Exit != 2 && strings.TrimSpace(r.Stdout) != want {
			t.Errorf("%q gave neither the same action nor a message: %s", text, fmt.Sprint(r))
		}
	}
}
