package evidence_test

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"fmt"
	"math/big"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/digitorus/timestamp"
	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/cited"
	"github.com/countersign/countersign/internal/evidence"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/testkit/clitest"
	"github.com/countersign/countersign/internal/testkit/testenv"
	"github.com/countersign/countersign/verify"
	"github.com/countersign/countersign/verify/sigstore"
)

func TestASharedWorkflowsCallerIsShownAndPinned(t *testing.T) {
	t.Parallel()
	const (
		workflow   = "https://github.com/bazel-contrib/publish-to-bcr/.github/workflows/publish.yaml"
		repository = "https://github.com/aspect-build/rules_lint"
		commit     = "8f70009fde0c94ade6ce2a054b94718c819126ec"
	)
	h := clitest.New(t)
	check := func(identity string, flags ...string) []string {
		return append([]string{"bundle", "verify", testenv.Vectors(t, "slsa-verifier", "MODULE.bazel.intoto.jsonl"),
			"--digest", "sha256:06ce330900a7d6403bc8d88e5dfad6aeeb8ae40179f66bb89e69c8bf6f6b1a0b",
			"--trusted-root", testenv.Vectors(t, "sigstore-trusted-root", "trusted_root.json"),
			"--certificate-oidc-issuer", github, "--certificate-identity", workflow + identity}, flags...)
	}
	r := h.Run(check("@refs/tags/v*")...)
	contains(t, r.Stdout, workflow+"@refs/tags/v0.0.1", repository, "631710741", "refs/heads/publish-to-bcr", commit)
	contains(t, r.Stderr, "--source-repository")
	h.Fails(1, attest.SignerMismatch, check("@refs/tags/v1*")...)
	h.Fails(2, attest.BadInput, check("*")...)
	for flag, values := range map[string][3]string{
		"--source-repository":    {repository, "https://github.com/bazel-contrib/publish-to-bcr", "aspect-build/rules_lint"},
		"--source-repository-id": {"631710741", "63171074", "6*"},
		"--source-ref":           {"refs/heads/publish-*", "refs/tags/v0.0.1", "main"},
		"--source-commit":        {commit, strings.Repeat("0", 40), commit[:7]},
	} {
		h.Must(check("@refs/tags/v0.0.1", flag, values[0])...)
		h.Fails(1, attest.SignerMismatch, check("@refs/tags/v0.0.1", flag, values[1])...)
		h.Fails(2, attest.BadInput, check("@refs/tags/v0.0.1", flag, values[2])...)
	}
	contains(t, h.Fails(2, attest.BadInput, "bundle", "verify", "b", "--artifact", "a", "--key", "k", "--source-repository", repository), "cannot pin")
}

// A privateSigstore is a certificate authority and a timestamp authority, with no logs.
type privateSigstore struct {
	t           *testing.T
	key         *ecdsa.PrivateKey // everyone's
	ca, tsa     *x509.Certificate
	trustedRoot string
}

type object = map[string]any

func newSigstore(t *testing.T) *privateSigstore {
	s := &privateSigstore{t: t, key: testenv.Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))}
	s.ca = s.issue(&x509.Certificate{Subject: pkix.Name{CommonName: "ca"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign})
	stamping := testenv.Must(asn1.Marshal([]asn1.ObjectIdentifier{{1, 3, 6, 1, 5, 5, 7, 3, 8}}))
	s.tsa = s.issue(&x509.Certificate{Subject: pkix.Name{CommonName: "tsa"}, ExtraExtensions: []pkix.Extension{{Id: asn1.ObjectIdentifier{2, 5, 29, 37}, Critical: true, Value: stamping}}})
	authority := func(chain ...object) []object {
		return []object{{"certChain": object{"certificates": chain}, "validFor": object{"start": "2000-01-01T00:00:00Z"}}}
	}
	s.trustedRoot = string(testenv.Must(json.Marshal(object{
		"mediaType":              "application/vnd.dev.sigstore.trustedroot+json;version=0.1",
		"certificateAuthorities": authority(object{"rawBytes": s.ca.Raw}),
		"timestampAuthorities":   authority(object{"rawBytes": s.tsa.Raw}, object{"rawBytes": s.ca.Raw}),
	})))
	return s
}

func (s *privateSigstore) issue(c *x509.Certificate) *x509.Certificate {
	c.SerialNumber, c.NotBefore, c.NotAfter = big.NewInt(time.Now().UnixNano()), time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	parent := s.ca
	if parent == nil {
		parent = c
	}
	return testenv.Must(x509.ParseCertificate(testenv.Must(x509.CreateCertificate(rand.Reader, c, parent, s.key.Public(), s.key))))
}

const sharedWorkflow = "https://github.com/acme/ci/.github/workflows/test.yml"

// result returns a bundle in which the shared workflow, called from a source, reports on the pipeline's file.
func (s *privateSigstore) result(p *pipeline, from cited.Source, result string) string {
	c := &x509.Certificate{URIs: []*url.URL{testenv.Must(url.Parse(sharedWorkflow + "@refs/tags/v3"))}, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageCodeSigning}}
	for arc, value := range map[int]string{8: github, 12: from.Repository, 13: from.Commit, 14: from.Ref, 15: from.RepositoryID} {
		c.ExtraExtensions = append(c.ExtraExtensions, pkix.Extension{
			Id: asn1.ObjectIdentifier{1, 3, 6, 1, 4, 1, 57264, 1, arc}, Value: testenv.Must(asn1.MarshalWithParams(value, "utf8")),
		})
	}
	envelope, sig := signStatement(s.key, crypto.SHA256, read(s.t, p.app), format.TestResultType, `{"result":"`+result+`"}`)
	digest := sha256.Sum256(sig)
	stamp := timestamp.Timestamp{HashAlgorithm: crypto.SHA256, HashedMessage: digest[:], Time: time.Now(), Policy: asn1.ObjectIdentifier{1, 2, 3}}
	return p.Write(format.Nonce(), bundleOf(envelope, object{
		"certificate":               object{"rawBytes": s.issue(c).Raw},
		"timestampVerificationData": object{"rfc3161Timestamps": []object{{"signedTimestamp": testenv.Must(stamp.CreateResponseWithOpts(s.tsa, s.key, crypto.SHA256))}}},
	}))
}

func signStatement(key crypto.Signer, hash crypto.Hash, artifact, predicateType, predicate string) (envelope object, sig []byte) {
	const payloadType = "application/vnd.in-toto+json"
	payload := fmt.Appendf(nil, `{"_type":%q,"subject":[{"name":"app","digest":{"sha256":%q}}],"predicateType":%q,"predicate":%s}`,
		format.StatementType, format.Sum([]byte(artifact)).Hex(), predicateType, predicate)
	sig = testenv.Must(crypto.SignMessage(key, rand.Reader, fmt.Appendf(nil, "DSSEv1 %d %s %d %s", len(payloadType), payloadType, len(payload), payload), hash))
	return object{"payloadType": payloadType, "payload": payload, "signatures": []object{{"sig": sig}}}, sig
}

func bundleOf(envelope, material object) string {
	return string(testenv.Must(json.Marshal(object{"mediaType": "application/vnd.dev.sigstore.bundle.v0.3+json", "verificationMaterial": material, "dsseEnvelope": envelope})))
}

func TestOneSourcesEvidenceIsNotAnothers(t *testing.T) {
	t.Parallel()
	p, s := newPipeline(t), newSigstore(t)
	root := p.Write("root.json", s.trustedRoot)
	app := cited.Source{Repository: "https://github.com/acme/app", RepositoryID: "7", Ref: "refs/tags/v1.2.0", Commit: strings.Repeat("a", 40)}
	other, recycled, branch := app, app, app
	other.Repository, other.RepositoryID, recycled.RepositoryID, branch.Ref = "https://github.com/acme/other", "8", "9", "refs/heads/v1"
	signer := func(from cited.Source) string {
		return fmt.Sprintf("signer: {issuer: %q, identity: '%s@refs/tags/v*', trusted_root: %q, source_repository: %q, source_repository_id: %s, source_ref: 'refs/tags/v*'}",
			github, sharedWorkflow, root, from.Repository, from.RepositoryID)
	}
	submit := func(from cited.Source, result string) []string {
		return []string{"attest", "submit", s.result(p, from, result), "--trusted-root", root}
	}
	others := fmt.Sprintf(`tools: [{id: other.read, class: read, fields: {artifact: {from: /artifact}}}]
evidence: [{id: others, predicate_type: %q, %s}]
gatedPermission: {id: other, version: 1, capabilities: [other.read], preconditions: {evidence: [others]}}
---
`, format.TestResultType, signer(other))
	p.policy(slsa, format.TestResultType, "signer: builder", signer(app), "tools:\n", others+"tools:\n")

	id := p.approved("v1", p.app)
	p.Fails(1, attest.SignerMismatch, submit(recycled, "PASSED")...)
	p.Fails(1, attest.SignerMismatch, submit(branch, "PASSED")...)
	p.Must(submit(other, "PASSED")...)
	p.held(id)
	shown := []string{sharedWorkflow + "@refs/tags/v3", app.Repository, app.Ref, app.Commit}
	contains(t, p.Must(submit(app, "PASSED")...), shown...)
	p.Fails(1, attest.StepFailed, submit(app, "FAILED")...)
	p.Must(submit(other, "PASSED")...)
	p.held(id)
	contains(t, p.Must(append(submit(app, "PASSED"), "--json")...), shown...)
	p.Fails(1, attest.StepFailed, submit(other, "FAILED")...)
	contains(t, p.Must("show", id), shown...)
	p.run(id)

	p.Must("export", "--dir", p.Path("export"))
	contains(t, p.Must("audit", p.Path("export"), "--root", p.Root, "--csv", p.Path("csv"), "--html", p.Path("html")), shown...)
	contains(t, p.Read("csv"), shown...)
	contains(t, p.Read("html"), shown...)
	// An authority that had cited the other source's bundle would be found out.
	r, err := verify.Audit(t.Context(), os.DirFS(p.Path("export")), verify.AuditOptions{Root: attest.ID(p.Root), Now: p.Now(),
		Foreign: func(f verify.Foreign) (*attest.Envelope, error) {
			f.Original = []byte(read(t, s.result(p, other, "PASSED")))
			return sigstore.Check(f)
		}})
	if must(t, err); r.Verdict != verify.Invalid || r.Reason != attest.SignerMismatch || len(r.Provenance) > 0 {
		t.Errorf("%s: %s, with %v", r.Verdict, r.Message, r.Provenance)
	}
}

func TestASourceLeftOpen(t *testing.T) {
	t.Parallel()
	p := newPipeline(t)
	_, bundle, root := p.fromGitHub()
	for _, pins := range []string{"", ", source_ref: refs/heads/main"} {
		signer := fmt.Sprintf("signer: {issuer: %q, identity: %q, trusted_root: %q%s}", github, beacon, root, pins)
		r := p.Run("policy", "check", p.Write("open.yaml", strings.Replace(read(t, "testdata/policy.yaml"), "signer: builder", signer, 1)))
		if contains(t, r.Stdout+r.Stderr, "leaves the source open", "source_repository"); r.Exit == 0 {
			t.Errorf("it passes with %q", pins)
		}
	}

	// What was published so keeps its meaning, in which a * matches nothing.
	o, err := evidence.Read([]byte(read(t, bundle)))
	must(t, err)
	for identity, want := range map[string]attest.Reason{beacon: "", beacon + "*": attest.SignerMismatch, beacon + " owner=acme": attest.Unsupported} {
		if _, err := o.SignedBy("sigstore:"+github+" "+identity, nil, []byte(read(t, root))); attest.ReasonOf(err) != want {
			t.Errorf("%s: %v, want %q", identity, err, want)
		}
	}
}
