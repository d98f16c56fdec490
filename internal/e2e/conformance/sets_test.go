package conformance

import (
	"fmt"

	"github.com/countersign/countersign/attest"
	f "github.com/countersign/countersign/internal/format"
)

// sets has a case for each rule of an action that publishes many files.
func sets() []recipe {
	line := func(name string) string {
		return fmt.Sprintf("%s %d %s\n", name, len(name)+1, f.Sum([]byte(name+"\n")))
	}
	list := line("a.tgz") + line("B 2.tgz") + line("linux/c.tgz")
	saw := func(letters string) func(*world) { return sees(map[string]string{f.FilesField: letters}) }
	set := func(steps ...func(*world)) func(*world) {
		return all(inVersion2(f.KindBinding, f.KindManifest), tool(func(t *f.Tool) { t.Files = true }), field(f.FilesField, list), saw("yyy"), all(steps...))
	}
	stops := func(place int64, dispatch, outcome string) func(*world) {
		return all(says(dispatch, outcome), edit("manifest", func(m *f.Manifest) { m.StoppedAt = place }))
	}
	given := func(content string) func(*world) { return func(w *world) { w.artifact = content + "\n" } }
	lists := func(text string) func(*world) {
		return set(field(f.FilesField, text), says(f.Acknowledged, f.Unresolved))
	}
	evidence := func(subject f.ID) func(*world) {
		return all(binding(func(b *f.Binding) {
			b.Evidence = []f.Requirement{{Name: "provenance", Field: f.ArtifactField, PredicateType: "urn:example:build", Signer: "key:k"}}
		}), edit("grant", func(g *f.Grant) {
			g.Evidence = []f.Evidence{{Digest: other, Subject: string(subject), PredicateType: "urn:example:build", Signer: "key:k"}}
		}))
	}
	return []recipe{
		{"set", "", set(given("B 2.tgz"))},
		{"set-and-another-file", attest.ArtifactMismatch, set(given("d.tgz"))},
		{"set-in-a-binding-of-version-1", attest.Unsupported, set(text("binding", "binding:v2", "binding:v1"))},
		{"set-with-evidence", "", set(evidence(f.Sum([]byte(list))))},
		{"set-with-evidence-of-one-file", attest.EvidenceMissing, set(evidence(f.Sum([]byte("a.tgz\n"))))},
		{"set-with-a-name-that-climbs", attest.StatementMalformed, lists(line("../a"))},
		{"set-with-a-name-in-two-cases", attest.StatementMalformed, lists(line("A") + line("a"))},
		{"set-with-a-file-for-a-folder", attest.StatementMalformed, lists(line("a") + line("a.b") + line("a/b"))},
		{"set-out-of-order", attest.StatementMalformed, lists(line("B") + line("a"))},
		{"set-with-a-file-unseen", attest.OutcomeUnresolved, set(saw("yny"), says(f.Acknowledged, f.Unresolved))},
		{"set-with-a-file-unseen-but-called-confirmed", attest.OutcomeMismatch, set(saw("yny"))},
		{"set-seen-with-too-few-letters", attest.OutcomeMismatch, set(saw("yy"))},
		{"set-stopped-half-way", attest.OutcomeUnresolved, set(saw("ynn"), stops(2, f.Rejected, f.Unresolved), given("a.tgz"))},
		{"set-stopped-but-called-confirmed", attest.OutcomeMismatch, set(stops(2, f.DispatchUnknown, f.Confirmed))},
		{"set-stopped-at-its-first-file", attest.OutcomeFailed, set(saw("nnn"), stops(1, f.Rejected, f.Failed))},
		{"set-stopped-at-its-last-file-which-landed", "", set(stops(3, f.DispatchUnknown, f.Confirmed))},
		{"set-stopped-past-its-end", attest.OutcomeMismatch, set(stops(4, f.DispatchUnknown, f.Confirmed))},
		{"set-stopped-at-an-acknowledged-file", attest.StatementMalformed, set(stops(3, f.Rejected, f.Confirmed), text("manifest", f.Rejected, f.Acknowledged))},
		{"set-stopped-by-another-key", attest.NotClaimant, set(sealedBy("gateway#2"), saw("ynn"), stops(2, f.DispatchUnknown, f.Unresolved))},
		{"set-stopped-in-version-1", attest.Unsupported, set(stops(3, f.DispatchUnknown, f.Confirmed), text("manifest", "manifest:v2", "manifest:v1"))},
	}
}
