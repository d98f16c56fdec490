package conformance

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/countersign/countersign/attest"
	f "github.com/countersign/countersign/internal/format"
)

func inVersion2(kinds ...f.Kind) func(*world) {
	return func(w *world) {
		for _, kind := range kinds {
			w.version2[kind] = true
		}
	}
}

func tool(change func(*f.Tool)) func(*world) { return func(w *world) { w.tool(change) } }

func sees(fields map[string]string) func(*world) {
	return edit("observation", func(o *f.Observation) { o.Fields = fields })
}

// version2 has a case for each branch of the outcome rule, and of who may give it.
func version2() []recipe {
	v2 := func(steps ...func(*world)) func(*world) {
		return all(inVersion2(f.KindBinding, f.KindManifest), all(steps...))
	}
	unseen := edit("manifest", func(m *f.Manifest) { m.Request, m.Observation, m.Independence = "", "", f.Unobserved })
	absent, partial := sees(nil), sees(map[string]string{"amount": "12.50", "status": "pending"})
	final := tool(func(t *f.Tool) { t.Failure = map[string][]string{"status": {"cancelled", "declined"}} })
	declined := all(final, sees(map[string]string{"amount": "12.50", "status": "declined"}))
	renamed := binding(func(b *f.Binding) { b.Formerly = []string{"returns"} })
	despite := edit("decision:bob", func(d *f.Decision) { d.Despite = []attest.ID{f.Sum([]byte("refusal"))} })
	example := standing(1, func(s *f.Standing) { s.Example, s.Private = f.Sum([]byte("example")), f.Sum([]byte("private")) })
	toolRenamed := tool(func(t *f.Tool) { t.Formerly = []string{"repay"} })
	daily := []f.Limit{{Sum: "amount", Max: "500", Per: day, By: "order", Hard: true}, {Count: 3, Per: hour}}
	limited, limitedClass := binding(func(b *f.Binding) { b.Limits = daily }), standing(1, func(s *f.Standing) { s.Limits = daily })
	over := edit("decision:bob", func(d *f.Decision) { d.Over = []attest.ID{daily[1].ID()} })
	otherKey := sealedBy("gateway#2")
	reasoned := edit("decision:bob", func(d *f.Decision) { d.Reason = "Müller sent it <b>back</b>" })
	qualified := edit("manifest", func(m *f.Manifest) { m.Limitations = []string{"from_a_later_release", "state_not_cause"} })
	return []recipe{
		{"v2-plain", "", v2()},
		{"v2-reason-and-limitations", "", v2(reasoned, qualified)},
		{"v2-manifest-under-a-v1-binding", "", inVersion2(f.KindManifest)},
		{"v2-binding-over-a-v1-manifest", "", inVersion2(f.KindBinding)},
		{"v2-binding-renamed", "", v2(renamed)},
		{"v2-tool-renamed", "", v2(toolRenamed)},
		{"v2-decision-despite-a-refusal", "", all(inVersion2(f.KindDecision), despite)},
		{"v2-decision-from-an-example", "", all(inVersion2(f.KindDecision), example)},
		{"v2-binding-with-limits", "", v2(limited)},
		{"v2-decision-with-limits", "", all(inVersion2(f.KindDecision), limitedClass)},
		{"v2-decision-over-a-limit", "", all(inVersion2(f.KindDecision), over)},
		{"v1-binding-with-limits", attest.Unsupported, limited},
		{"v1-decision-with-limits", attest.Unsupported, limitedClass},
		{"v1-decision-over-a-limit", attest.Unsupported, over},
		{"v1-decision-despite-a-refusal", attest.Unsupported, despite},
		{"v1-decision-from-an-example", attest.Unsupported, example},
		{"v1-binding-renamed", attest.Unsupported, renamed},
		{"v1-tool-renamed", attest.Unsupported, toolRenamed},
		{"v1-binding-names-a-failure", attest.Unsupported, final},
		{"v3-binding", attest.Unsupported, v2(text("binding", "binding:v2", "binding:v3"))},
		{"v3-manifest", attest.Unsupported, v2(text("manifest", "manifest:v2", "manifest:v3"))},
		{"v02-manifest", attest.Unsupported, v2(text("manifest", "manifest:v2", "manifest:v02"))},
		{"v2-failure-with-no-probe", attest.StatementMalformed, v2(unprobed, text("binding", `"gateway":`, `"failure":{"status":["declined"]},"gateway":`))},
		{"v2-failure-under-a-bad-name", attest.StatementMalformed, v2(final, text("binding", `"failure":{"status"`, `"failure":{"a b"`))},

		{"v1-rejected-and-unseen", attest.OutcomeFailed, all(unseen, says(f.Rejected, f.Failed))},
		{"v1-rejected-told-by-another-key", attest.NotClaimant, all(otherKey, unseen, says(f.Rejected, f.Failed))},
		{"v2-not-sent", attest.OutcomeFailed, v2(unseen, says(f.NotSent, f.Failed))},
		{"v2-not-sent-told-by-another-key", attest.NotClaimant, v2(otherKey, unseen, says(f.NotSent, f.Failed))},
		{"v2-rejected-with-no-probe", attest.OutcomeFailed, v2(unprobed, says(f.Rejected, f.Failed))},
		{"v2-rejected-with-no-probe-told-by-another-key", attest.NotClaimant, v2(otherKey, unprobed, says(f.Rejected, f.Failed))},
		{"v2-unobserved", attest.OutcomeUnobserved, v2(unprobed)},
		{"v2-rejected-and-unseen", attest.OutcomeUnresolved, v2(unseen, says(f.Rejected, f.Unresolved))},
		{"v2-rejected-and-unseen-but-called-failed", attest.OutcomeMismatch, v2(unseen, says(f.Rejected, f.Failed))},
		{"v2-rejected-yet-landed", "", v2(says(f.Rejected, f.Confirmed))},
		{"v2-rejected-yet-landed-told-by-another-key", "", v2(otherKey, says(f.Rejected, f.Confirmed))},
		{"v2-rejected-yet-landed-but-called-failed", attest.OutcomeMismatch, v2(says(f.Rejected, f.Failed))},
		{"v2-rejected-and-absent", attest.OutcomeFailed, v2(absent, says(f.Rejected, f.Failed))},
		{"v2-rejected-and-absent-told-by-another-key", attest.NotClaimant, v2(otherKey, absent, says(f.Rejected, f.Failed))},
		{"v2-rejected-and-partly-there", attest.OutcomeUnresolved, v2(partial, says(f.Rejected, f.Unresolved))},
		{"v2-rejected-and-partly-there-but-called-failed", attest.OutcomeMismatch, v2(partial, says(f.Rejected, f.Failed))},
		{"v2-acknowledged-and-absent", attest.OutcomeUnresolved, v2(absent, says(f.Acknowledged, f.Unresolved))},
		{"v2-unknown-and-absent-but-called-failed", attest.OutcomeMismatch, v2(absent, says(f.DispatchUnknown, f.Failed))},
		{"v2-declined", attest.OutcomeFailed, v2(declined, says(f.Acknowledged, f.Failed))},
		{"v2-declined-told-by-another-key", attest.OutcomeFailed, v2(otherKey, declined, says(f.Rejected, f.Failed))},
		{"v2-declined-but-called-unresolved", attest.OutcomeMismatch, v2(declined, says(f.Acknowledged, f.Unresolved))},
		{"v2-pending-is-no-final-failure", attest.OutcomeUnresolved, v2(final, partial, says(f.Acknowledged, f.Unresolved))},
		{"v2-expectations-met-beside-a-failure", "", v2(tool(func(t *f.Tool) { t.Failure = map[string][]string{"status": {"paid"}} }))},
		{"shadow-with-a-refusal-cited", attest.ActionRefused, all(binding(func(b *f.Binding) { b.Enforcement = f.Shadow }), bob(func(d *f.Decision) { d.Verdict = f.Refuse }))},
	}
}

// eachVerifier runs a test for Go's verifier, and for each of the others.
func eachVerifier(t *testing.T, test func(*testing.T, verifier)) {
	t.Parallel()
	test(t, goVerifier)
	test(t, smallVerifier)
	eachIndependent(t, test)
}

// arguments returns those that check some cases' packets under the plain case's root.
func arguments(t *testing.T, names ...string) []string {
	plain := storedCases(t)[0]
	args := []string{"--root", string(plain.Root), "--at", plain.At.String(), "--json"}
	for _, name := range names {
		args = append(args, get(filepath.Abs(filepath.Join(suiteDir, name+".intoto.jsonl"))))
	}
	return args
}

// wantInReports checks that the report on each case holds a text.
func wantInReports(t *testing.T, v verifier, want [][2]string, flags ...string) {
	var names []string
	for _, pair := range want {
		names = append(names, pair[0])
	}
	stdout, _ := v(t, append(arguments(t, names...), flags...)...)
	lines := strings.Split(stdout, "\n")
	for i, pair := range want {
		if i >= len(lines) || !strings.Contains(lines[i], pair[1]) {
			t.Fatalf("the report on %s lacks %s:\n%s", pair[0], pair[1], stdout)
		}
	}
}

func TestMessagesSayWhatWasSeenAndOnWhoseWord(t *testing.T) {
	eachVerifier(t, func(t *testing.T, v verifier) {
		wantInReports(t, v, [][2]string{
			{"v2-rejected-and-partly-there", `status should be \"paid\", and is \"pending\"`},
			{"v2-declined", `status is \"declined\", which the policy calls a final failure`},
			{"v2-rejected-with-no-probe", "that is its word"},
			{"v1-rejected-and-unseen", "that is its word"},
			{"v2-not-sent", "the gateway says"},
		})
	})
}

func TestACheckThatComparedNothingIsNotRun(t *testing.T) {
	status := func(check, is string) string { return `"name":"` + check + `","status":"` + is + `"` }
	eachVerifier(t, func(t *testing.T, v verifier) {
		state := []string{"--state", filepath.Join(t.TempDir(), "state")}
		wantInReports(t, v, [][2]string{
			{"plain", status("evidence", "not_run")},
			{"plain", status("state", "not_run")},
			{"plain", status("decisions", "passed")},
		}, state...)
		wantInReports(t, v, [][2]string{{"plain", status("state", "passed")}}, state...)
		wantInReports(t, v, [][2]string{
			{"evidence", status("evidence", "passed")},
			{"shadow-waives-the-gate", status("decisions", "not_run")},
			{"shadow-with-a-refusal-cited", status("decisions", "failed")},
			{"grant-dropped", status("evidence", "blocked")},
		})
	})
}

func TestAnEmptyOrRepeatedFlagIsAnError(t *testing.T) {
	eachVerifier(t, func(t *testing.T, v verifier) {
		state := filepath.Join(t.TempDir(), "state")
		for _, flags := range [][]string{
			{"--artifact", ""}, {"--journal="}, {"--state", " "}, {"--state", state, "--state", state + "2"}, {"--at", "2027-01-04"},
		} {
			if stdout, exit := v(t, append(arguments(t, "plain"), flags...)...); exit != 2 || !strings.Contains(stdout, "bad_input") {
				t.Errorf("%q: exit %d, %s", flags, exit, stdout)
			}
		}
	})
}
