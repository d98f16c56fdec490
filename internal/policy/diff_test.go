package policy

import (
	"strings"
	"testing"

	"github.com/countersign/countersign/internal/format"
)

func TestEffectOfEachChange(t *testing.T) {
	before := compile(t, parse(whole(t)))
	for _, c := range []struct {
		forward, back Effect
		edit          []string
	}{
		{"", "", []string{"conformance: modeled", "purpose: another digest"}},
		{"", "", []string{"[security, maintainers]", "[maintainers, security]"}},
		{Explicit, Explicit, []string{"    version: 1", "    version: 2"}},
		{Explicit, Explicit, []string{"decisions: standing", "decisions: standing, question: Sure"}},
		{Explicit, Explicit, []string{"capabilities: [write]", "capabilities: [edit]"}},
		{Explicit, Explicit, []string{"/src/**", "/src/**|/src/a"}},
		{Explicit, Explicit, []string{"egress: sandbox", "egress: native"}},
		{Explicit, Explicit, []string{"[docs]", "[]"}},
		{Narrows, Widens, []string{"/src/**", "/src/*/main.go|/src/lib/**"}},
		{Narrows, Widens, []string{"/src/**", "[/src/a]"}},
		{Narrows, Widens, []string{"max: 8", "max: 7.99"}},
		{Narrows, Widens, []string{"subject: {points", "subject: {project: shop, points"}},
		{Narrows, Widens, []string{"P1DT2H", "8h"}},
		{Narrows, Widens, []string{"P1DT2H", "P1DT2H, maxEffects: 5"}},
		{Narrows, Widens, []string{"decisions: standing", "decisions: exact"}},
		{Narrows, Widens, []string{"decisions: standing", "decisions: standing-only"}},
		{Narrows, Widens, []string{"groups: [", "threshold: 3, groups: ["}},
		{Narrows, Widens, []string{"groups: [", "groups: [legal, "}},
		{Narrows, Widens, []string{"groups: [", "presence: touch, groups: ["}},
		{Narrows, Widens, []string{"[tests]}", "[tests], qualification: sre}"}},
		{Narrows, Widens, []string{"# of reading", "\n    profiles: writer"}},
		{Narrows, Widens, []string{"# of reading", "\n    stop: abandoned"}},
		{Narrows, Widens, []string{"# of reading", "\n    packets: true"}},
		{Narrows, Widens, []string{"category: mcp", "category: mcp\n    protected: true"}},
		{Narrows, Widens, []string{"enforcement: enforced", "enforcement: off"}},
		{Narrows, Widens, []string{"      - {id: unsure", "      - {id: no, hard: true, verdict: refuse, when: 'true'}\n      - {id: unsure"}},
		{Widens, Narrows, []string{"enforcement: enforced", "enforcement: shadow"}},
		{Widens, Narrows, []string{"    preconditions: {evidence: [tests]}\n", ""}},
		{Widens, Widens, []string{"signer: ci", "signer: other"}},
		{Widens, Widens, []string{"work ==", "work !="}},
		{Widens, Widens, []string{"platform # of", "docs # of"}},
		{Widens, Widens, []string{"/file_path", "/other"}},
		{Widens, Widens, []string{"escalation: owners", "escalation: interns"}},
	} {
		after := compile(t, parse(edit(t, whole(t), c.edit...)))
		for want, d := range map[*Effect]*Diff{&c.forward: Plan(before, after), &c.back: Plan(after, before)} {
			material := *want == Narrows || *want == Widens
			if d.Effect() != *want || (d.Err() != nil) != material || len(d.Publish) != len(d.Changes) {
				t.Errorf("%q: want %q, got %v and\n%s", c.edit, *want, d.Err(), d)
			}
		}
	}
}

func TestPlan(t *testing.T) {
	published := compile(t, parse(whole(t)))
	for _, b := range published {
		b.Root, b.Author, b.Replaces = format.Sum(nil), "alice", format.Sum(nil)
	}
	d := Plan(published, compile(t, parse(edit(t, whole(t), "id: tickets", "id: issues", "reading\n    version: 1", "reading\n    version: 2", "/src/**", "/**"))))
	if got := join(sortedKeys(byName(d.Publish))); got != "issues, reading" || join(d.Retire) != "tickets" || d.Err() != nil {
		t.Errorf("publishes %s, retires %q: %v", got, d.Retire, d.Err())
	}
	for _, want := range []string{"issues (version 1) widens", "reading (version 1 to 2) widens", "tickets (version 1) narrows"} {
		if !strings.Contains(d.String(), want) {
			t.Errorf("no %q in\n%s", want, d)
		}
	}
}

func TestKnownBypassesOnlyShrink(t *testing.T) {
	open := compile(t, parse(whole(t)))
	closed := compile(t, parse(edit(t, whole(t), "[deploy key]", "[]", "  - {tool: git.merge, path: deploy key}", "")))
	if d := Plan(open, closed); d.Err() != nil || len(d.Publish) != 1 {
		t.Error(d.Err(), d)
	}
	if err := Plan(nil, open).Err(); err != nil {
		t.Error(err)
	}
	for _, b := range open {
		b.Name += ", renamed"
	}
	if err := Plan(closed, open).Err(); err == nil || !strings.Contains(err.Error(), "only shrink") {
		t.Error(err)
	}
}

func TestEvidenceThatDoctrineReadsMayWiden(t *testing.T) {
	text := edit(t, whole(t), `work == "frozen"`, `!("tests" in evidence)`)
	without := edit(t, text, "    preconditions: {evidence: [tests]}\n", "")
	if d := Plan(compile(t, parse(without)), compile(t, parse(text))); d.Effect() != Widens {
		t.Error(d)
	}
}
