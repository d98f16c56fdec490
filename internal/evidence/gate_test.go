package evidence_test

import (
	"crypto/ed25519"
	"crypto/sha512"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/testkit/clitest"
	"github.com/countersign/countersign/internal/testkit/servicetest"
	"github.com/countersign/countersign/internal/testkit/testenv"
	"github.com/countersign/countersign/keys"
)

func TestOnlyTheNamedSignersProvenanceOfThisFileOpensTheGate(t *testing.T) {
	t.Parallel()
	p := newPipeline(t)
	id := p.approved("v1", p.app)
	p.held(id)
	p.attest("builder", p.Write("other.tar.gz", "another build\n"))
	p.held(id)
	p.attest("stranger", p.app)
	p.held(id)
	p.attest("agent", p.app)
	p.held(id)
	p.Must("attest", p.app, "--type", "spdx", "--as", "builder")
	p.held(id)
	if p.published("v1") != "" {
		t.Fatal("it was published while it was held")
	}

	p.attest("builder", p.app)
	packet := p.run(id)
	download := p.Write("download", p.published("v1"))
	r := p.verdict(0, "", "verify", packet, "--artifact", download)
	digest := string(format.Sum([]byte("the first build\n")))
	if e := r.Action.Evidence; len(e) != 1 || e[0].Signer != "principal:builder" || e[0].Subject != digest || r.Action.Observed["artifact"] != digest {
		t.Errorf("the packet tells %+v", r.Action)
	}
	p.verdict(1, attest.ArtifactMismatch, "verify", packet, "--artifact", p.Path("other.tar.gz"))
	if strings.Contains(fmt.Sprint(r.Action), p.Path("")) {
		t.Error("the packet shows where the pipeline kept the file")
	}
}

func TestAnApprovalNeverCoversAnotherBuild(t *testing.T) {
	t.Parallel()
	p := newPipeline(t)
	p.attest("builder", p.app)
	id := p.approved("v1", p.app)

	p.Write("app.tar.gz", "the second build\n")
	p.attest("builder", p.app)
	p.Fails(3, attest.ApprovalMissing, "run", p.propose("v1", p.app))
	p.Fails(1, attest.ArtifactMismatch, "run", id)
	if got := p.published("v1"); got != "" {
		t.Fatalf("%q was published", got)
	}

	p.Write("app.tar.gz", "the first build\n") // the refusal spent nothing
	p.run(id)
	if got := p.published("v1"); got != "the first build\n" {
		t.Fatalf("%q was published", got)
	}
	p.Fails(2, attest.BadInput, "propose", "release.publish", "--arg", "version=v2", "--artifact", p.app, "--arg", "artifact="+id)
	p.Fails(2, attest.BadInput, "propose", "release.publish", "--arg", "version=v2", "--artifact", p.Path("home"))
}

func TestTheProbeReadsTheDigestBack(t *testing.T) {
	t.Parallel()
	p := newPipeline(t)
	p.corrupt = true
	p.attest("builder", p.app)
	if r := p.Run("run", p.approved("v1", p.app), "-o", p.Path("packet")); r.Exit != 4 {
		t.Fatalf("%+v", r)
	}
	p.verdict(4, attest.OutcomeUnresolved, "verify", p.Path("packet"), "--artifact", p.app)
	contains(t, p.Run("bundle", "export", p.Path("packet"), "--public-key", p.Path("key.pub")).Stderr, "outcome is unresolved")
}

func TestAYearOn(t *testing.T) {
	t.Parallel()
	p := newPipeline(t)
	files := map[string][]string{p.release(): {"verify"}, p.attest("builder", p.app): {"attest", "verify"}}
	released := p.Now()
	p.Advance(365 * 24 * time.Hour)
	p.Must("key", "renew")
	for file, command := range files {
		check := append(command, file, "--artifact", p.app)
		contains(t, p.verdict(5, attest.HeadStale, check...).Message, "countersign refresh", "--allow-stale")

		r := p.verdict(0, "", append(check, "--allow-stale")...)
		if !r.Stale || r.AsOf.After(released) {
			t.Errorf("it is valid as of %v, and was released at %v", r.AsOf, released)
		}
		contains(t, p.Must(append(check, "--allow-stale", "--root", p.Root)...), "valid as of "+r.AsOf.Format(time.RFC3339))

		p.Must("journal", "export", "-o", p.Path("journal"), file)
		if r := p.verdict(0, "", append(check, "--journal", p.Path("journal"))...); r.Stale {
			t.Error("it is stale under a fresh journal")
		}
	}
}

func TestRevokedProvenanceHoldsTheGate(t *testing.T) {
	t.Parallel()
	p := newPipeline(t)
	provenance := p.attest("builder", p.app)
	id := p.approved("v1", p.app)
	p.Must("revoke", "builder", "--reason", "compromised")
	p.held(id)
	p.Fails(1, attest.SignerMismatch, "attest", "submit", provenance)
	p.held(id)
}

func TestAFailureOpensNoGate(t *testing.T) {
	t.Parallel()
	p := newPipeline(t)
	p.policy(slsa, format.TestResultType)
	id := p.approved("v1", p.app)
	results := func(text string) []string {
		return []string{"attest", p.app, "--as", "builder", "--type", "test-result", "--predicate", p.Write("results.json", text), "-o", p.Path("tests")}
	}
	for _, text := range []string{`{"result":"FAILED"}`, `{}`, `{"result":true}`} {
		contains(t, p.Run(results(text)...).Stderr, "opens no gate")
		p.verdict(4, attest.OutcomeFailed, "attest", "verify", p.Path("tests"))
		p.Fails(1, attest.StepFailed, "attest", "submit", p.Path("tests"))
		p.held(id)
	}
	p.Must(results(`{"result":"PASSED"}`)...)
	p.run(id)
}

func TestEvidenceAboutACommit(t *testing.T) {
	t.Parallel()
	repo := clitest.NewRepo(t)
	h := clitest.Init(t, "--approver", "alice", "--repo", repo.Dir)
	h.Must("key", "new", "ci", "--role", "actor")
	h.Publish(strings.Replace(h.Read("home/policy.yaml"), "  version: 1\n", "  version: 2\n  preconditions: {evidence: [tests]}\n", 1) +
		"evidence:\n  - {id: tests, field: head_commit, signer: ci, predicate_type: '" + format.LinkType + "'}\n")
	id := h.Must(repo.Merge("feature")...)
	h.Must("approve", id, "--as", "alice", "--yes")
	step := func(revision string, argv ...string) []string {
		return append([]string{"attest", "run", "--as", "ci", "--repo", repo.Dir, "--commit", revision, "-o", h.Path("step"), "--"}, argv...)
	}
	h.Must(step("main", "git", "version")...)
	h.Fails(3, attest.EvidenceMissing, "run", id)
	if r := h.Run(step("feature", "git", "no-such-command")...); r.Exit != 1 {
		t.Fatalf("%+v", r)
	}
	h.Fails(3, attest.EvidenceMissing, "run", id)
	h.Fails(2, attest.BadInput, step("--all", "git", "version")...)

	h.Must(step("feature", "git", "version")...)
	h.Must("attest", "verify", h.Path("step"), "--root", h.Root, "--digest", "gitCommit:"+repo.Git("rev-parse", "feature"))
	h.Must("run", id)
}

const (
	beacon = "https://github.com/sigstore-conformance/extremely-dangerous-public-oidc-beacon/.github/workflows/extremely-dangerous-oidc-beacon.yml@refs/heads/main"
	github = "https://token.actions.githubusercontent.com"
)

// trustIdentity names a Sigstore identity as the builder.
func (p *pipeline) trustIdentity(identity, trustedRoot string) {
	p.t.Helper()
	p.policy("signer: builder", fmt.Sprintf("signer: {issuer: %q, identity: %q, trusted_root: %q, source_repository_id: 632596897}", github, identity, trustedRoot))
}

// fromGitHub returns a real artifact, its provenance and the root that verifies that.
func (p *pipeline) fromGitHub() (artifact, bundle, trustedRoot string) {
	dir := testenv.Vectors(p.t, "sigstore-conformance")
	return p.Write("a.txt", read(p.t, dir+"/a.txt")), dir + "/happy-path-intoto-in-dsse-v3/bundle.sigstore.json", dir + "/../sigstore-trusted-root/trusted_root.json"
}

func TestProvenanceFromGitHub(t *testing.T) {
	t.Parallel()
	p := newPipeline(t)
	artifact, bundle, root := p.fromGitHub()
	otherRoot := testenv.Vectors(t, "sigstore-go", "scaffolding.json")
	submit := []string{"attest", "submit", bundle, "--trusted-root", root}

	p.Fails(1, attest.SignerMismatch, submit...)
	p.trustIdentity(beacon+"2", root)
	contains(t, p.Fails(1, attest.SignerMismatch, submit...), beacon+"2")
	p.held(p.approved("v1", artifact))

	p.trustIdentity(beacon, root)
	id := p.approved("v1", artifact)
	contains(t, p.Fails(2, attest.BadInput, submit[:3]...), "--trusted-root")
	p.Fails(2, attest.BadInput, "attest", "submit", bundle, "--trusted-root", p.Write("root.json", read(t, root)+"\n"))
	p.Fails(1, attest.StatementMalformed, "attest", "submit", testenv.Vectors(t, "sigstore-conformance", "happy-path-v0.3", "bundle.sigstore.json"))
	p.held(id)
	contains(t, p.Must(submit...), beacon)
	p.Must(submit[:3]...) // the ledger has the root now
	p.held(p.approved("v2", p.app))
	p.verdict(0, "", "verify", p.run(id), "--artifact", artifact)

	// What was taken in under one trusted root does not count under the next.
	p.trustIdentity(beacon, otherRoot)
	p.held(p.approved("v3", artifact))
	p.Fails(1, attest.SignerMismatch, "attest", "submit", bundle, "--trusted-root", otherRoot)
}

func TestEvidenceAboutASHA512(t *testing.T) {
	t.Parallel()
	p := newPipeline(t)
	public, private, _ := ed25519.GenerateKey(nil)
	signer, err := keys.NewSigner(private)
	must(t, err)
	der, _ := x509.MarshalPKIXPublicKey(public)
	key := p.Write("ci.pub", string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der})))
	p.policy("signer: builder", fmt.Sprintf("signer: {public_key: %q}\n    field: artifact_sha512", key),
		"    effect_key:", "    fields: {artifact_sha512: {from: /artifact_sha512}}\n    effect_key:")
	digest := sha512.Sum512([]byte(read(t, p.app)))
	e, err := attest.New(fmt.Appendf(nil, `{"_type":%q,"predicateType":%q,"subject":[{"digest":{"sha512":"%x"}}]}`, format.StatementType, slsa, digest)).Sign(signer)
	must(t, err)
	provenance := p.Write("provenance", string(attest.NewSet(e).Bytes()))
	p.Must("bundle", "verify", provenance, "--key", key, "--artifact", p.app)
	id := p.approved("v1", p.app)
	p.held(id)
	p.Must("attest", "submit", provenance)
	p.run(id)

	borrowed := p.Must("propose", "release.publish", "--arg", "version=v2", "--arg", "artifact_file="+p.Write("other", "another build"),
		"--arg", "artifact="+string(format.Sum([]byte("another build"))), "--arg", fmt.Sprintf("artifact_sha512=sha512:%x", digest))
	p.Must("approve", borrowed, "--as", "alice", "--yes")
	p.Fails(1, attest.ArtifactMismatch, "run", borrowed)
}

func TestEvidenceOverHTTP(t *testing.T) {
	t.Parallel()
	p := newPipeline(t)
	artifact, bundle, root := p.fromGitHub()
	p.trustIdentity(beacon, root)
	agent := servicetest.Start(t, p.Home).Agent
	id := agent.Must("propose", "release.publish", "--arg", "version=v1", "--artifact", artifact)
	p.Must("approve", id, "--as", "alice", "--yes")
	agent.Fails(3, attest.EvidenceMissing, "run", id)
	agent.Must("attest", "submit", bundle, "--trusted-root", root)
	agent.Must("run", id)

	sbom := agent.Write("sbom.json", `{"a":"`+strings.Repeat("a", 2*format.MaxPayload)+`"}`)
	agent.Must("attest", artifact, "--type", "spdx", "--predicate", sbom, "-o", p.Path("sbom"))
	p.verdict(0, "", "attest", "verify", p.Path("sbom"), "--signer", "agent")
}

func TestAnActorCannotVouchForItselfAsAKey(t *testing.T) {
	t.Parallel()
	p := newPipeline(t)
	p.Must("bundle", "export", p.attest("agent", p.app), "-o", p.Path("bundle"), "--public-key", p.Path("agent.pub"))
	p.policy("signer: builder", fmt.Sprintf("signer: {public_key: %q}", p.Path("agent.pub")))
	contains(t, p.Fails(1, attest.SignerMismatch, "attest", "submit", p.Path("bundle")), "named by its principal")
	p.attest("agent", p.app)
	p.held(p.approved("v1", p.app))
}
