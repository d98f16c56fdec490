package policy

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

func whole(t testing.TB) string { return string(testenv.ReadFile(t, "testdata/whole.yaml")) }

var tracker = map[string][]string{"tracker": {"create_ticket", "delete_project"}}

const rival = "  - {id: rival, version: 1, attach: {shape: flow, stage: ship}, scope: platform, capabilities: git.merge, gate: {threshold: 3}"

// breakages are edits to whole.yaml, which is thus the near twin of each. Those
// with no codes are harmless.
var breakages = []struct {
	name, codes string
	line        string // text on the line that a finding must name
	edit        []string
}{
	{"as it is", "", "", nil},

	{"rule for a job", "", "", []string{"\ngatedPermissions:", "\nworkloads: [{id: job, version: 1, principal: ci, profile: writer, github: {repository_id: 1, repository_owner_id: 2, event_name: push}}]\ngatedPermissions:"}},
	{"rule that a fork could meet", "bad-workload", "id: job", []string{"\ngatedPermissions:", "\nworkloads: [{id: job, version: 1, principal: ci, profile: writer, github: {repository_id: 1, repository_owner_id: 2, event_name: pull_request_target}}]\ngatedPermissions:"}},
	{"stage with an unbound merge", "C-1", "id: build", []string{"[read, write]}", "[read, write, git.merge]}"}},
	{"stage with an unbound read", "", "", []string{"[git.merge, ticket]}", "[git.merge, ticket, read]}"}},
	{"binding beyond its stage", "C-1", "capabilities: [write]", []string{"[read, write]}", "[read]}"}},
	{"unknown token", "C-2", "wirte", []string{"capabilities: [write]", "capabilities: [write, wirte]"}},
	{"token with no tool", "C-2", "id: write,", []string{"tools: [edit]}", "tools: []}"}},
	{"token with an unknown tool", "C-2", "id: write,", []string{"tools: [edit]}", "tools: [edit, sed]}"}},
	{"binding of nothing", "C-2", "capabilities: []", []string{"capabilities: [write]", "capabilities: []"}},
	{"no owner", "C-3", "id: reading", []string{"    scope: platform # of reading\n", ""}},
	{"two owners", "C-3", "of reading", []string{"platform # of", "[platform, docs] # of"}},
	{"unknown owner", "C-3", "of reading", []string{"platform # of", "legal # of"}},
	{"another owner that can", "", "", []string{"platform # of", "docs # of"}},
	{"owner without the class", "C-4", "scope: platform", []string{", outward, irreversible]", ", outward]"}},
	{"accountable without the class", "C-4", "id: build", []string{"accountable: lead", "accountable: editor"}},
	{"accountable in no scope", "C-4", "id: build", []string{"accountable: lead", "accountable: nobody"}},
	{"accountable scope", "", "", []string{"accountable: lead", "accountable: platform"}},
	{"three tags under doctrine", "C-5", "mode: doctrine}", []string{"tools: [edit]}", "tools: [edit], tags: sensitive-access}"}},
	{"three tags under people", "", "", []string{"tools: [edit]}", "tools: [edit], tags: sensitive-access}", "mode: doctrine}", "mode: doctrine-then-human}"}},
	{"three tags in two stages", "", "", []string{"    risk_tier: high", "    risk_tier: high\n    tags: sensitive-access"}},
	{"three tags in two profiles", "", "", []string{"tools: [edit]}", "tools: [edit], tags: sensitive-access}", "# of reading", "\n    profiles: reviewer"}},
	{"live tool not hidden", "C-6", "id: tracker", []string{"[delete_project]", "[]"}},
	{"live tool whose binding is off", "C-6", "id: tracker", []string{"enforcement: enforced", "enforcement: off"}},
	{"shadow claimed as enforced", "C-7", "shadow", []string{"conformance: modeled", "conformance: enforced", "enforcement: enforced", "enforcement: shadow"}},
	{"shadow claimed as modeled", "", "", []string{"enforcement: enforced", "enforcement: shadow"}},
	{"evidenced claimed", "C-7", "conformance", []string{"conformance: modeled", "conformance: evidenced"}},
	{"modeled claimed with a bare stage", "C-7", "conformance", []string{"{id: done}", "{id: done, capabilities: [read]}"}},
	{"prompt-enforced control", "C-7", "reliesOn", []string{"role: builder, controls: [allowlist, writes]", "role: intern, controls: [allowlist]"}},
	{"role that gives up a host's control", "C-7", "reliesOn", []string{"role: builder, controls: [allowlist, writes]", "role: intern, controls: [writes]"}},
	{"prompt-enforced control in shadow", "", "", []string{"role: builder", "role: intern", "sandbox: box", "enforcement: shadow"}},
	{"sandbox that nothing holds", "C-7", "sandbox: box", []string{"    reliesOn:", "    #"}},
	{"gate that does not block", "C-7", "blocking", []string{"decisions: standing", "blocking: false"}},
	{"advice that blocks", "C-7", "blocking", []string{"[docs]", "[{scope: docs, blocking: true}]"}},
	{"second path with a lower gate", "C-8", "handoff", []string{"gate: {threshold: 2}}", "gate: {threshold: 1}}"}},
	{"second path without the evidence", "C-8", "handoff", []string{"preconditions: {evidence: tests}, gate", "gate"}},
	{"tool that changes the stage", "C-8", "work.advance", []string{"tools:\n", "tools:\n  - {id: skip, target: work.advance}\n"}},
	{"unlisted bypass", "C-9", "bypasses", []string{"[deploy key]", "[deploy key, admin token]"}},
	{"closed bypass still listed", "C-9", "path: deploy key", []string{"[deploy key]", "[]"}},
	{"outward tool run by the host", "C-9", "id: edit", []string{"class: write-source", "class: outward", "    sandbox: box\n", ""}},
	{"outward tool in a sandbox", "", "", []string{"class: write-source", "class: outward"}},

	{"unregistered tool", "R-1", "grep", []string{"allowed_tools: [read]", "allowed_tools: [read, grep]"}},
	{"not listed back", "R-1", "allowed_tools: [read]", []string{"[reviewer, writer]", "[writer]"}},
	{"profile allows and forbids", "R-2", "forbidden_tools", []string{"forbidden_tools: [git.merge]", "forbidden_tools: [read]"}},
	{"profile forbids a tool's action", "R-2", "forbidden_tools: [edit f", []string{"- id: writer", "- id: writer\n    forbidden_tools: [edit files]"}},
	{"tool allows and forbids", "R-2", "forbidden_actions", []string{"[edit workflows]", "[edit files]"}},
	{"connector denies a registered tool", "R-2", "denied", []string{"[delete_project]", "[delete_project, create_ticket]"}},
	{"read-only writer", "R-3", "[read, edit]", []string{"allowed_tools: [read]", "allowed_tools: [read, edit]", "allowed_profiles: [writer]", "allowed_profiles: [writer, reviewer]"}},
	{"high risk without approvals", "R-4", "risk_tier", []string{"[new tickets]", "[]"}},
	{"mcp without scopes", "R-5", "category", []string{"[tickets, labels]", "[]", "allowed_scopes: [tickets]", "allowed_scopes: []"}},
	{"record not approved", "R-6", "status", []string{"approved", "pending"}},
	{"record missing", "C-6 R-6", "id: ticket", []string{"connector: tracker", "connector: other"}},
	{"record with more profiles", "R-7", "of tracker", []string{"[writer] # of tracker", "[writer, reviewer] # of tracker"}},
	{"record with more scopes", "R-7", "admin", []string{"[tickets]", "[tickets, admin]"}},
	{"record short of approvals", "R-8", "new scopes", []string{"[new tickets, new scopes]", "[new scopes]"}},
	{"record short of evidence", "R-8", "required: [budget]", []string{"[triage, budget]", "[budget]"}},
	{"approval left to doctrine", "R-10", "[new tickets]", []string{"capabilities: [ticket]", "capabilities: [ticket]\n    gate: {mode: doctrine-then-human}"}},
	{"approval of a protected tool", "", "", []string{"capabilities: [ticket]", "capabilities: [ticket]\n    gate: {mode: doctrine-then-human}", "category: mcp", "category: mcp\n    protected: true"}},
	{"record's approval left to doctrine", "R-10", "new scopes", []string{"capabilities: [ticket]", "capabilities: [ticket]\n    gate: {mode: doctrine-then-human}", "risk_tier: high", "risk_tier: low", "[new tickets]", "[]"}},
	{"tool's evidence not required", "R-11", "required: [triage]", []string{"{evidence: [triage, budget]}", "{evidence: [budget]}"}},
	{"record's evidence not required", "R-11", "required: [triage, budget]", []string{"{evidence: [triage, budget]}", "{evidence: [triage]}"}},
	{"profile's evidence not required", "R-11", "required: tests", []string{"- id: writer", "- id: writer\n    evidence_required: tests"}},
	{"break-glass without the evidence", "", "", []string{"preconditions: {evidence: [triage, budget]}", "breakGlass: true"}},
	{"reader that may bring the third tag", "C-5", "id: read", []string{"    tags: [untrusted-input]\n", "", "tools: [edit]}", "tools: [edit], tags: sensitive-access}"}},
	{"reader that says it brings none", "", "", []string{"tags: [untrusted-input]", "tags: []", "tools: [edit]}", "tools: [edit], tags: sensitive-access}"}},
	{"each stricter than the other", codeOverlap, "id: merging", []string{"  - id: merging", rival + "}\n  - id: merging"}},
	{"each stricter, and one is break-glass", "", "", []string{"  - id: merging", rival + ", breakGlass: true}\n  - id: merging"}},
	{"record short of controls", "R-8", "rollback", []string{"[scope review, rollback]", "[rollback]"}},
	{"required profile", "R-9", "auditor", []string{"required_profiles: [reviewer]", "required_profiles: [auditor]"}},
	{"required protection", "R-9", "[deploy]", []string{"[git.merge, deploy]", "[deploy]"}},

	{"tab", codeSyntax, "\t", []string{"    sandbox: box", "\tsandbox: box"}},
	{"misspelt key", codeUnknownKey, "subjet", []string{"subject: {path", "subjet: {path"}},
	{"value commented out", codeValue, "subject: #", []string{"subject: {path", "subject: # {path"}},
	{"empty list of values", codeValue, "path: []", []string{"/src/**", "[]"}},
	{"empty pattern", codeValue, `path: ""`, []string{"/src/**", `""`}},
	{"no version", codeValue, "id: reading", []string{"    version: 1\n", ""}},
	{"months", codeValue, "P1M", []string{"P1DT2H", "P1M"}},
	{"unknown status", codeValue, "egress", []string{"egress: sandbox-enforced", "egress: enforced"}},
	{"newer schema", codeValue, "schema_version", []string{"conformance:", "schema_version: 2\nconformance:"}},
	{"key twice", codeDuplicate, "sandbox: other", []string{"sandbox: box", "sandbox: box\n    sandbox: other"}},
	{"binding twice", codeDuplicate, "id: reading", []string{"id: writing", "id: reading"}},
	{"scope twice", codeDuplicate, "{id: docs}", []string{"\nshapes:", "  - {id: docs}\nshapes:"}},
	{"token named as a tool", codeDuplicate, "{id: edit,", []string{"\nevidence:", "  - {id: edit, tools: [read]}\nevidence:"}},
	{"unknown stage", codeReference, "flow@1", []string{"flow@1, stage: build", "flow@1, stage: test"}},
	{"no stage", codeReference, "flow@1", []string{"flow@1, stage: build", "flow@1"}},
	{"unknown shape", codeReference, "flow@2", []string{"flow@1", "flow@2"}},
	{"unknown destination", codeReference, "to: gone", []string{"to: done", "to: gone"}},
	{"unknown evidence", codeReference, "[scan]", []string{"[tests]", "[scan]"}},
	{"unknown gate key", codeReference, "rutine", []string{"[routine]", "[rutine]"}},
	{"unknown control", codeReference, "reliesOn", []string{"[allowlist, writes]", "[firewall]"}},
	{"unknown profile", codeReference, "profiles: admin", []string{"# of reading", "\n    profiles: admin"}},
	{"no key file", codeFile, "absent.pem", []string{"signer: ci", "signer: {public_key: absent.pem}"}},
	{"half a Sigstore signer", codeValue, "issuer", []string{"signer: ci", "signer: {issuer: x}"}},
	{"no class", codeTool, "id: edit", []string{"class: write-source, ", ""}},
	{"merge as a read", codeTool, "class: write-internal", []string{"target: git.merge", "target: git.merge\n    class: write-internal"}},
	{"merge with its own base", codeTool, "/other", []string{"{artifact: /artifact}", "{artifact: /artifact, base: /other}"}},
	{"merge with its own effect key", codeTool, "[artifact]", []string{"target: git.merge", "target: git.merge\n    effect_key: [artifact]"}},
	{"gateway as its own probe", codeTool, "probe:", []string{"target: git.merge", "target: git.merge\n    probe: gateway"}},
	{"write as a read", codeTool, "class: read #", []string{"category: mcp", "category: mcp\n    class: read #"}},
	{"expectation with no read", codeTool, "expect", []string{"effect_key: [project]", "expect: {p: {field: project}}"}},
	{"optional effect key", codeTool, "effect_key", []string{"effect_key: [project]", "effect_key: [points]"}},
	{"no pointer", codeTool, "project: project", []string{"project: /project", "project: project"}},
	{"fraction in a target", codeTool, "target:", []string{"kind: mcp", "kind: mcp\n      timeout: 1.10"}},
	{"threshold below its groups", codeGate, "threshold: 1", []string{"groups: [security", "threshold: 1, groups: [security"}},
	{"escalation to nobody", codeGate, "mode: doctrine}", []string{"    escalation: owners\n", ""}},
	{"protected under doctrine", codeGate, "groups:", []string{"mode: accountable-human", "mode: doctrine"}},
	{"break-glass under doctrine", codeGate, "mode: doctrine}", []string{"# of reading", "\n    breakGlass: true"}},
	{"bad CEL", codeDoctrine, "frozen", []string{"work ==", "work ="}},
	{"constraint that admits", codeDoctrine, "frozen", []string{"verdict: refuse", "verdict: admit"}},
	{"ignored clause", codeDoctrine, "groups:", []string{"groups:", "doctrine: [{id: c, verdict: refuse, when: 'true'}], groups:"}},
	{"unknown field", codeSubject, "file:", []string{"{path: /src", "{file: /src"}},
	{"evidence about no field", codeSubject, "[tests]", []string{"    fields: {artifact: /artifact}\n", ""}},
	{"min above max", codeSubject, "min: 9", []string{"min: 1", "min: 9"}},
	{"octal limit", codeSubject, "0123", []string{"max: 8", "max: 0123"}},
}

func TestEachCheckFailsAndItsTwinPasses(t *testing.T) {
	untested := sortedKeys(descriptions)
	for _, b := range breakages {
		untested = minus(untested, strings.Fields(b.codes))
		t.Run(b.name, func(t *testing.T) {
			text := edit(t, whole(t), b.edit...)
			findings := parse(text).Check(tracker)
			if got := failedCodes(findings); got != b.codes {
				t.Fatalf("got %q, want %q: %v", got, b.codes, findings.Err())
			}
			if b.codes == "" {
				compile(t, parse(text))
				return
			}
			lines, placed := strings.Split(text, "\n"), false
			for _, f := range findings.Failures() {
				if f.File != "policy.yaml" || f.Line == 0 || f.Fix == "" {
					t.Fatalf("%+v lacks a place or a fix", f)
				}
				placed = placed || strings.Contains(lines[f.Line-1], b.line)
			}
			if !placed || attest.ExitCode(findings.Err()) != 1 {
				t.Errorf("want exit 1 and a finding at %q: %v", b.line, findings.Err())
			}
		})
	}
	if len(untested) > 0 {
		t.Errorf("no case fails %q", untested)
	}
}

func TestOneRunReportsEverything(t *testing.T) {
	p := parse(edit(t, whole(t), "subject: {path", "subjet: {path", "approved", "pending", "[deploy key]", "[]", "accountable: lead", "accountable: editor"))
	if got := failedCodes(p.Check(nil)); got != "C-4 C-9 R-6 unknown-key" {
		t.Error(got)
	}
	if bindings, err := p.Compile(); bindings != nil || !strings.Contains(err.Error(), "Did you mean subject?") {
		t.Error(bindings, err)
	}
}

func TestProfileReachesAnUnboundToolInTheDefaultStage(t *testing.T) {
	text := "tools: [{id: git.merge, target: git.merge, allowed_profiles: w}]\nprofiles: [{id: w, allowed_tools: git.merge}]\n"
	if got := failedCodes(parse(text).Check(nil)); got != "C-1" {
		t.Error(got)
	}
	compile(t, parse(text+"gatedPermission: {id: m, version: 1, capabilities: git.merge, enforcement: off}"))
}

func TestLiveCheckIsNotRunWithoutAServer(t *testing.T) {
	notRun := func(f Finding) bool { return f.Code == "C-6" && f.Level == NotRun }
	p := parse(whole(t))
	if !slices.ContainsFunc(p.Check(nil), notRun) || slices.ContainsFunc(p.Check(tracker), notRun) {
		t.Error(p.Check(nil), p.Check(tracker))
	}
	if other := p.Check(map[string][]string{"other": nil}); !slices.ContainsFunc(other, notRun) || failedCodes(other) != "C-6" {
		t.Error(other)
	}
}

func TestCompiledBindings(t *testing.T) {
	p := parse(whole(t))
	b := byName(compile(t, p))
	clauses := func(name string) string {
		return join(each(b[name].Gate.Doctrine, func(c format.Clause) string { return c.Name }))
	}
	gated, advance := b["flow@1/build-to-ship"], b["flow@1/build-to-ship"].Tools[format.AdvanceTool]
	for _, c := range []struct{ got, want any }{
		{sortedKeys(b), []string{"flow@1/build-to-ship", "flow@1/ship-to-done", "merging", "reading", "tickets", "writing"}},
		{b["merging"].Attach, format.Attach{First: "build", Shape: "flow@1", Stage: "ship"}},
		{b["merging"].Gate.Threshold, 2},
		{b["merging"].Gate.Advisory, []format.Advisor{{Owner: "docs"}}},
		{b["merging"].Tools["git.merge"].Protected, true},
		{b["merging"].Evidence, []format.Requirement{{Field: "artifact", Name: "tests", PredicateType: "https://example.com/tests", Signer: "principal:ci"}}},
		{clauses("merging"), "frozen"},
		{clauses("reading"), "frozen, routine, unsure"},
		{clauses("writing"), "frozen, unsure"},
		{clauses("flow@1/ship-to-done"), "ungated"},
		{b["reading"].Tools["read"], format.Tool{
			Class: "read", Fields: map[string]format.Field{"path": {From: "/file_path", Path: true}},
			Profiles: []string{"reviewer", "writer"}, Tags: []string{"untrusted-input"},
		}},
		{[]any{b["writing"].MaxDuration, b["writing"].Gate.Standing, b["writing"].Gate.Escalation}, []any{93600, true, "owners"}},
		{[]format.ID{b["writing"].Hosts, b["reading"].Hosts, b["reading"].Policy}, []format.ID{p.hostsID, "", p.Digest}},
		{b["tickets"].Match, format.Match{"points": {Min: "1", Max: "8"}}},
		{[]string{b["tickets"].Tools["ticket"].Gateway, b["tickets"].Tools["ticket"].Probe}, []string{"gateway", ""}},
		{gated.Match, format.Match{"from": {Equals: []string{"build"}}, "to": {Equals: []string{"ship"}}}},
		{[]any{gated.Attach.Stage, gated.Gate.Threshold, sortedKeys(advance.Fields), advance.Profiles}, []any{"build", 2, []string{"artifact", "from", "to"}, []string{"reviewer", "writer"}}},
	} {
		if !equal(c.got, c.want) {
			t.Errorf("got %+v, want %+v", c.got, c.want)
		}
	}
}

func TestProfilesAreAnIntersection(t *testing.T) {
	const registry, record, profile = "[writer] # of ticket", "[writer] # of tracker", "sandbox_modes: [read-only]\n    allowed_tools: [read]"
	wide := map[string]string{registry: "[writer, reviewer]", record: "[writer, reviewer]", profile: "allowed_tools: [read, ticket]"}
	for _, narrow := range []string{registry, record, profile, "none"} {
		text := whole(t)
		for old, text2 := range wide {
			if old != narrow {
				text = edit(t, text, old, text2)
			}
		}
		got := byName(parse(text).build(nil).bindings())["tickets"].Tools["ticket"].Profiles
		if slices.Contains(got, "reviewer") != (narrow == "none") {
			t.Errorf("narrowed by %q: %q", narrow, got)
		}
	}
}

func TestCombinationNamesEveryMember(t *testing.T) {
	p := parse(edit(t, whole(t), "tools: [edit]}", "tools: [edit], tags: sensitive-access}", "mode: doctrine}", "mode: doctrine-then-human}"))
	for _, b := range compile(t, p) {
		if member := b.Name == "reading" || b.Name == "writing"; slices.Equal(b.Combination, []string{"reading", "writing"}) != member {
			t.Errorf("%s: %q", b.Name, b.Combination)
		}
	}
	if notes := p.Check(tracker); len(notes) != 1 || notes[0].Level != Note || !strings.Contains(notes[0].Message, "the profile writer") {
		t.Error(notes)
	}
	alone := parse("tools: [{id: t, class: write-source, tags: [untrusted-input, sensitive-access]}]\ngatedPermission: {id: b, version: 1, capabilities: t}")
	if got := compile(t, alone)[0].Combination; !slices.Equal(got, []string{"b"}) {
		t.Errorf("one binding with all three tags: %q", got)
	}
}

func TestControls(t *testing.T) {
	got := each(parse(whole(t)).Controls(), func(c Control) string { return c.String() + " [" + join(c.ReliedOnBy) + "]" })
	want := []string{
		"box egress is sandbox-enforced: a sandbox enforces it []",
		"box writes is native-enforced: the host itself enforces it [writing]",
		"box/builder allowlist is native-enforced: the host itself enforces it [writing]",
		"box/intern allowlist is prompt-enforced: the agent is only asked to keep to it []",
		"box/intern writes is unsupported: nothing holds it []",
	}
	if !slices.Equal(got, want) {
		t.Error(strings.Join(got, "\n"))
	}
}

func TestNotesOnSubjectsThatLookRight(t *testing.T) {
	for subject, want := range map[string]string{
		"{repo: [https://Example.com/a/b/]}":          "Write it as https://example.com/a/b.",
		"{repo: https://example.com/a/b}":             "",
		"{repo: https://example.com/**, base: a | b}": "Remove it, unless the value has it.",
	} {
		got := ""
		for _, f := range parse("tools: [{id: m, target: git.merge}]\ngatedPermission: {id: b, version: 1, capabilities: m, subject: " + subject + "}").Check(nil) {
			got += f.Fix
		}
		if got != want {
			t.Errorf("%s: got %q", subject, got)
		}
	}
}

func TestExpectationMustBeRead(t *testing.T) {
	const text = `
tools:
  - id: deploy
    target: {kind: command, write: {argv: [up]}, read: {argv: [get], fields: {status: /status}}}
    expect: `
	for expect, want := range map[string]string{
		"{status: {literal: live}}": "",
		"{state: {literal: live}}":  codeTool,
		"{status: {field: absent}}": codeTool,
		"{status: {}}":              codeTool,
		"{}":                        codeTool,
	} {
		if got := failedCodes(parse(text + expect).Check(nil)); got != want {
			t.Errorf("%s: got %q, want %q", expect, got, want)
		}
	}
}

func TestEachFieldThatIsReadIsCompared(t *testing.T) {
	pin := string(format.Sum(nil))
	for _, target := range []string{
		`{kind: command, write: {argv: [pay, "${amount}"]}, read: {argv: [get], fields: FIELDS}}`,
		`{kind: http, write: {url: "https://a.test/${amount}"}, read: {url: "https://a.test/", fields: FIELDS}}`,
		`{kind: mcp, connector: c, tool: pay, pin: "` + pin + `", read: {tool: get, pin: "` + pin + `", arguments: {a: "${amount}"}, fields: FIELDS}}`,
	} {
		for _, c := range []struct{ fields, more, says string }{
			{"{amount: /a}", "", ""},
			{"{amount: /a, paid: /p}", "", "`paid: {field: NAME}` with one of amount"},
			{"{amount: /a, <<: {paid: /p}}", "", "compares it with nothing"},
			{"{amount: /a, paid: /p}", "expect: {paid: {field: amount}}", ""},
			{"{amount: /a, status: /s}", "failure: {status: declined}", "expects nothing of status"},
			{"{status: /s}", "expect: {status: {literal: paid}}, failure: {status: [declined, paid]}", "both the expected"},
			{"{status: /s}", "expect: {status: {literal: paid}}, failure: {status: []}", "has no value"},
			{"{status: /s}", "expect: {status: {literal: paid}}, failure: {status: declined}", ""},
		} {
			text := "connectors: [{id: c, status: approved}]\ntools: [{id: pay, target: " + strings.Replace(target, "FIELDS", c.fields, 1) + ", " + c.more + "}]"
			if err := parse(text).Check(nil).Err(); (err == nil) != (c.says == "") || err != nil && !strings.Contains(err.Error(), c.says) {
				t.Errorf("%s\ngot %v, want %q", text, err, c.says)
			}
		}
	}
}

func TestAFailureIsCompiledAndNeedsAProbe(t *testing.T) {
	const text = `
tools:
  - id: pay
    target: {kind: command, write: {argv: [pay]}, read: {argv: [get], fields: {status: /status}}}
    expect: {status: {literal: paid}}
    failure: {status: [void, declined]}
gatedPermission: {id: pay, version: 1, capabilities: [pay]}`
	if got := compile(t, parse(text))[0].Tools["pay"].Failure["status"]; join(got) != "declined, void" {
		t.Errorf("the failures are %q", got)
	}
	if found := parse(edit(t, text, "id: pay\n", "id: pay\n    class: write-internal\n")).Check(nil); !strings.Contains(fmt.Sprint(found), "never looks") {
		t.Errorf("with no packet: %v", found)
	}
	blind := edit(t, text, ", read: {argv: [get], fields: {status: /status}}", "", "expect:", "#")
	if got := failedCodes(parse(blind).Check(nil)); got != codeTool {
		t.Errorf("with no read: got %q", got)
	}
}

// Check returns the findings of [Policy.Report], without asking git for a commit.
func (p *Policy) Check(live map[string][]string) Findings { return p.build(live).Findings }
