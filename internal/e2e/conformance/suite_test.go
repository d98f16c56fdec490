package conformance

import (
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

var update = flag.Bool("update", false, "write the cases that are new, and the list")

const suiteDir = "../../../testdata/conformance"

type suite struct {
	Version int        `json:"version"`
	Cases   []testCase `json:"cases"`
}

type testCase struct {
	Name       string        `json:"name"`
	Verdict    string        `json:"verdict"`
	Reason     attest.Reason `json:"reason,omitempty"`
	Custody    string        `json:"custody,omitempty"`
	Exit       int           `json:"exit"`
	Packet     string        `json:"packet"`
	Root       attest.ID     `json:"root"`
	At         format.Time   `json:"at"`
	Journal    string        `json:"journal,omitempty"`
	Artifact   string        `json:"artifact,omitempty"`
	State      string        `json:"state,omitempty"`
	Witnesses  string        `json:"witnessPolicy,omitempty"`
	AllowStale bool          `json:"allowStale,omitzero"`
}

// expect repeats the specification's table, so as not to ask a verifier.
func expect(reason attest.Reason) (verdict string, exit int) {
	switch {
	case reason == "":
		return "valid", 0
	case reason == "not_enforced" || slices.Contains([]attest.Reason{"outcome_failed", "outcome_unobserved", "outcome_unresolved"}, reason):
		return "unconfirmed", 4
	case slices.Contains([]attest.Reason{"unsupported", "journal_missing", "journal_incomplete", "journal_rolled_back", "head_stale", "head_revoked", "proof_missing", "witness_missing"}, reason):
		return "incomplete", 5
	}
	return "invalid", 1
}

// generate returns every file of the suite, by name.
func generate() map[string]string {
	files, byContent, s := map[string]string{}, map[string]string{}, suite{Version: 1}
	file := func(name string, lines ...string) string {
		content := strings.TrimSuffix(strings.Join(lines, "\n"), "\n") + "\n"
		if content == "\n" {
			return ""
		}
		if byContent[content] == "" {
			byContent[content], files[name] = name, content
		}
		return byContent[content]
	}
	for _, r := range recipes() {
		w := newWorld()
		r.apply(w)
		w.build()
		c := testCase{
			Name: r.name, Reason: r.reason, Custody: custodyIn(r.name), Root: w.pin, At: w.at, AllowStale: w.allowStale,
			Packet: file(r.name+".intoto.jsonl", w.packet...), Journal: file(r.name+".journal.jsonl", w.journal...),
			Artifact: file(r.name+".artifact.txt", w.artifact), State: file(r.name+".state.json", w.state),
			Witnesses: file(r.name+".policy.txt", w.policy),
		}
		c.Verdict, c.Exit = expect(r.reason)
		s.Cases = append(s.Cases, c)
	}
	files["cases.json"] = string(get(json.Marshal(s, jsontext.WithIndent("  ")))) + "\n"
	return files
}

// The files are also the fixtures that later releases must read, so -update
// never rewrites a packet: a change to the format needs new cases.
func TestTheSuiteIsWhatTheGeneratorMakes(t *testing.T) {
	for name, content := range generate() {
		path := filepath.Join(suiteDir, name)
		if _, err := os.Stat(path); *update && (err != nil || name == "cases.json") {
			if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		if stored, _ := os.ReadFile(path); string(stored) != content {
			t.Errorf("%s is not what the generator makes; if it is new, run this test with -update", name)
		}
	}
}

func storedCases(t *testing.T) []testCase {
	var s suite
	if err := json.Unmarshal(testenv.ReadFile(t, suiteDir, "cases.json"), &s); err != nil || len(s.Cases) < 100 {
		t.Fatalf("the suite has %d cases: %v", len(s.Cases), err)
	}
	return s.Cases
}

func TestEveryReasonOfTheSpecificationHasACase(t *testing.T) {
	spec, cases := string(testenv.ReadFile(t, "../../../docs/format.md")), storedCases(t)
	_, spec, _ = strings.Cut(spec, "\n## Verification\n")
	spec, _, _ = strings.Cut(spec, "\n## Reason codes\n")
	var codes []string
	for _, declared := range regexp.MustCompile(`Reason = "(\w+)"`).FindAllStringSubmatch(string(testenv.ReadFile(t, "../../../attest/reason.go")), -1) {
		if code := declared[1]; strings.Contains(spec, "`"+code+"`") && code != "bad_input" && code != "too_large" { // those have no verdict
			codes = append(codes, code)
		}
	}
	for _, code := range codes {
		if !slices.ContainsFunc(cases, func(c testCase) bool { return string(c.Reason) == code }) {
			t.Errorf("no case gives %s", code)
		}
	}
	for _, c := range cases {
		if c.Reason != "" && !slices.Contains(codes, string(c.Reason)) {
			t.Errorf("the specification never gives %s", c.Reason)
		}
	}
}
