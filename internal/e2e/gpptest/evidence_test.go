package gpptest

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/api"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

const reviewType = "https://example.com/review/v1"

func (m *team) attest(signer, predicateType, file string) {
	m.t.Helper()
	m.do("attest --as", signer, "--type", predicateType, "--predicate", m.Write("predicate.json", `{"result": "PASSED"}`), "-o", m.Path("attestation"), file)
}

func TestMissingEvidenceHolds(t *testing.T) {
	const unreviewed = `{id: unreviewed, verdict: refuse, when: '!("reviewed" in evidence)'}`
	m := newTeam(t, tools+"evidence: [{id: reviewed, field: topic, predicate_type: '"+reviewType+"', signer: ci}]\n"+
		binding("b", "preconditions: {evidence: [reviewed]}, "+doctrine("doctrine-then-human", unreviewed, admitAll)))
	m.do("key new ci --role actor")
	m.do("key new stranger --role actor")
	file, topic := m.Write("plan.md", "a plan"), "topic="+string(format.Sum([]byte("a plan")))
	a := m.agent("agent")
	id := a.call("note", topic).waits(attest.EvidenceMissing)
	m.do("approve --yes --as alice", id)
	m.attest("agent", reviewType, file)
	m.attest("stranger", reviewType, file)
	m.attest("ci", "https://example.com/other/v1", file)
	m.attest("ci", reviewType, m.Write("other.md", "another plan"))
	a.retry(id).waits(attest.EvidenceMissing)

	m.attest("ci", reviewType, file)
	a.retry(id).admitted()
	a.call("note", topic).admitted()
	m.agent("ci").call("note", topic).waits(attest.EvidenceMissing)
	m.do("revoke ci --reason compromised")
	a.call("note", topic).waits(attest.EvidenceMissing)
}

func TestAnnexCFromIdeateToShip(t *testing.T) {
	var files []string
	for _, name := range []string{"tools", "shape", "bindings"} {
		data, err := os.ReadFile("../../../examples/policy/delivery/" + name + ".yaml")
		if err != nil {
			t.Fatal(err)
		}
		files = append(files, strings.ReplaceAll(string(data), "/srv/git/shop.git", "REPO"))
	}
	m := newTeam(t, strings.Join(files, "\n---\n"))
	m.do("key certify alice --owner platform")
	m.do("key certify bob --owner platform")
	for _, name := range []string{"design-reviewer", "plan-reviewer", "ci", "acceptance"} {
		m.do("key new --role actor", name)
	}
	const work = "SHOP-142"
	a, show := m.agent("agent").in(work), []string{work, "--actor", "agent"}
	merge := append(m.repo.Merge("feature"), "--work", work, "--as", "agent")
	// onEvidence shows that a transition waits for an attestation, and gives it that.
	onEvidence := func(to, signer, predicateType string) []string {
		t.Helper()
		advance := []string{work, "--as", "agent", "--to", to, "--artifact", m.Write(to+".md", "before "+to)}
		m.stuck(attest.EvidenceMissing, advance...)
		m.attest(signer, predicateType, m.Path(to+".md"))
		return advance
	}

	m.do("work open --as alice", work)
	a.call("files.read", "file_path=/srv/shop/README").admitted()
	a.call("files.read", "file_path=/etc/passwd").refused(attest.OutsideMatch)
	a.call("shell").refused(attest.StageMismatch)
	m.do("work advance", onEvidence("plan", "design-reviewer", reviewType)...)
	m.do("work advance", onEvidence("build", "plan-reviewer", reviewType)...)

	m.reaches(show, "files.read", "work.advance")
	m.do("approve --standing --yes --as alice --actor agent --work", work)
	m.reaches(show, "files.read", "files.write", "shell", "work.advance")
	a.call("shell").admitted()
	a.call("files.write").admitted()
	m.Fails(1, attest.StageMismatch, merge...)
	m.do("work advance", onEvidence("review", "ci", format.TestResultType)...)
	a.call("shell").refused(attest.StageMismatch)

	m.do("work advance --as agent --to build", work)
	a.call("shell").refused(attest.StageMismatch)
	m.do("work advance --as agent --artifact", m.Path("review.md"), work)

	ship := onEvidence("ship", "acceptance", "https://example.com/acceptance/v1")
	m.do("approve --yes --as bob", m.stuck(attest.ApprovalMissing, ship...))
	m.do("work advance", ship...)
	id := m.Must(merge...)
	m.do("approve --yes --as alice", id)
	m.do("approve --yes --as bob", id)
	m.do("run -o", m.Path("packet"), id)
	m.do("verify --root", m.Root, m.Path("packet"))
	m.repo.Git("merge-base", "--is-ancestor", "feature", "main")

	mentions(t, m.do("work advance --as agent", work), "stage done")
	m.reaches(show)
	if n := m.prompts(); n != 0 {
		t.Errorf("%d actions are left over", n)
	}
}

func TestASignersLatestResultCounts(t *testing.T) {
	m := newTeam(t, `
tools: [{id: note, class: write-internal, fields: {artifact: {}}}]
evidence: [{id: tests, predicate_type: "https://in-toto.io/attestation/test-result/v0.1", signer: ci}]
gatedPermission: {id: b, version: 1, capabilities: [note], preconditions: {evidence: [tests]}}`)
	m.do("key new ci --role actor")
	file := m.Write("artifact", "built")
	report := func(result string) {
		m.Advance(time.Second)
		m.do("attest --type test-result --as ci", file, "--predicate", m.Write("predicate", `{"result":"`+result+`"}`), "-o", m.Path(result))
	}
	report("PASSED")
	a := m.agent("agent")
	id := a.asked("artifact=" + string(format.Sum([]byte("built"))))
	m.do("approve --yes --as alice", id)
	report("FAILED")
	a.retry(id).waits(attest.EvidenceMissing)
	mentions(t, m.Run("approve", id, "--yes", "--as", "bob").Stderr, "Required evidence failed")

	// Only ci can make the pass its latest word again.
	m.Advance(time.Second)
	passed := testenv.Must(attest.Parse([]byte(m.Read("PASSED"))))
	for e := range passed.All() {
		if format.KindOf(e) == "" {
			testenv.Must(a.Authority.Attest(t.Context(), &api.Attestation{Original: testenv.Must(e.MarshalJSON())}))
		}
	}
	a.retry(id).waits(attest.EvidenceMissing)
	report("PASSED")
	a.retry(id).admitted()
	m.audits()
}
