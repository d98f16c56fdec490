package evidence_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/countersign/countersign/internal/core/cited"
	"github.com/countersign/countersign/verify"
	"github.com/countersign/countersign/verify/sigstore"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/core/chain"
	"github.com/countersign/countersign/internal/core/export"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/evidence"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/testkit/clitest"
	"github.com/countersign/countersign/keys"
)

// audited exports the log, and shows that its audit rests on each of these files.
func (p *pipeline) audited(files ...attest.ID) (paths []string) {
	p.t.Helper()
	dir, assessor := p.Path("export"), clitest.New(p.t)
	p.Must("export", "--dir", dir)
	assessor.Must("audit", dir, "--root", p.Root)
	for _, digest := range files {
		path := filepath.Join(dir, export.EvidenceFile(digest))
		original := read(p.t, path)
		must(p.t, os.WriteFile(path, []byte(original+" "), 0o600))
		if r := assessor.Run("audit", dir, "--root", p.Root); r.Exit != 1 {
			p.t.Errorf("with %s altered: %+v", path, r)
		}
		must(p.t, os.WriteFile(path, []byte(original), 0o600))
		paths = append(paths, path)
	}
	return paths
}

func TestAnAssessorChecksAForeignOriginalAgain(t *testing.T) {
	t.Parallel()
	p := newPipeline(t)
	artifact, bundle, root := p.fromGitHub()
	p.trustIdentity(beacon, root)
	p.Must("attest", "submit", bundle, "--trusted-root", root)
	cited := p.verdict(0, "", "verify", p.run(p.approved("v1", artifact))).Action.Evidence[0]

	o, err := evidence.Read([]byte(read(t, bundle)))
	must(t, err)
	pinsAnother := format.Requirement{Signer: cited.Signer, Trust: format.Object(`{"trustedRoot":"` + format.Sum(nil) + `"}`)}
	if _, err := o.ByOutsider(pinsAnother, []byte(read(t, root))); err == nil {
		t.Error("it was verified under a trusted root that is not the pinned one")
	}

	files := p.audited(cited.Digest, format.Sum([]byte(read(t, root))))
	for want, foreign := range map[verify.Verdict]func(verify.Foreign) (*attest.Envelope, error){
		verify.Valid:      sigstore.Check,
		verify.Incomplete: nil,
		verify.Invalid: func(f verify.Foreign) (*attest.Envelope, error) {
			f.Signer += "-other"
			return sigstore.Check(f)
		},
	} {
		r, err := verify.Audit(t.Context(), os.DirFS(p.Path("export")), verify.AuditOptions{Root: attest.ID(p.Root), Now: p.Now(), Foreign: foreign})
		if must(t, err); r.Verdict != want {
			t.Errorf("the library says %s, want %s: %s", r.Verdict, want, r.Message)
		}
	}
	p.leftOutOfTheSmallProgram(files[0])
	clitest.New(t).Must("bundle", "verify", files[0], "--trusted-root", files[1], "--digest", cited.Subject, "--type", cited.PredicateType,
		"--certificate-identity", beacon, "--certificate-oidc-issuer", github)
}

// leftOutOfTheSmallProgram shows that countersign-verify passes no export which cites this foreign original.
func (p *pipeline) leftOutOfTheSmallProgram(original string) {
	p.t.Helper()
	audit := []string{"audit", p.Path("export"), "--root", p.Root, "--state", p.Path("small.state")}
	r := p.Small(audit...)
	if first, _, _ := strings.Cut(r.Stdout, "\n"); r.Exit != 5 || !strings.Contains(first, ": incomplete: ") || !strings.Contains(first, "`countersign audit`") {
		p.t.Errorf("it should be incomplete, and name the full program: %+v", r)
	}

	// The period stays to be audited until the full program has seen it.
	p.Advance(time.Hour)
	p.Must("export", "--dir", p.Path("later"), "--from", p.Now().Add(-time.Minute).Format(time.RFC3339))
	later := []string{"audit", p.Path("later"), "--root", p.Root, "--state", p.Path("small.state")}
	if r := p.Small(later...); !strings.Contains(r.Stdout, string(attest.AuditGap)) {
		p.t.Errorf("the next audit shows no gap: %+v", r)
	}
	p.Must("export", "--dir", p.Path("again"))
	p.Must("audit", p.Path("again"), "--root", p.Root, "--state", p.Path("small.state"))
	if r := p.Small(later...); r.Exit != 4 || strings.Contains(r.Stdout, string(attest.AuditGap)) {
		p.t.Errorf("the full program's audit left a gap: %+v", r)
	}

	genuine := read(p.t, original)
	must(p.t, os.WriteFile(original, []byte(genuine+" "), 0o600))
	if r := p.Small(audit[:4]...); r.Exit != 1 {
		p.t.Errorf("with the original altered: %+v", r)
	}
	must(p.t, os.WriteFile(original, []byte(genuine), 0o600))
}

func TestRecheckTakesNothingOnTheAuthoritysWord(t *testing.T) {
	t.Parallel()
	p := newPipeline(t)
	set := parse(t, p.release())
	roots, err := keys.OpenRoots(attest.ID(p.Root), set)
	must(t, err)
	c, err := chain.OpenGrant(roots, set, signed.OfKind(set, format.KindGrant)[0].ID())
	must(t, err)
	genuine := c.Evidence[0]
	files := map[attest.ID][]byte{genuine.Digest: []byte(read(t, p.audited(genuine.Digest)[0]))}
	original := func(path string) attest.ID {
		o, err := evidence.Read([]byte(read(t, path)))
		must(t, err)
		files[o.Digest()] = o.Original
		return o.Digest()
	}
	p.Must("attest", p.app, "--type", "spdx", "--as", "builder", "-o", p.Path("sbom"))
	rubbish := []byte("{}")
	files[format.Sum(rubbish)] = rubbish
	for name, test := range map[string]struct {
		lie  func(*format.Evidence)
		want attest.Reason
	}{
		"the truth":           {func(*format.Evidence) {}, ""},
		"another subject":     {func(e *format.Evidence) { e.Subject = string(format.Sum(nil)) }, attest.LinkMismatch},
		"another type":        {func(e *format.Evidence) { e.Digest = original(p.Path("sbom")) }, attest.LinkMismatch},
		"another's signature": {func(e *format.Evidence) { e.Digest = original(p.attest("stranger", p.app)) }, attest.SignatureInvalid},
		"an unnamed signer":   {func(e *format.Evidence) { e.Signer = "principal:stranger" }, attest.LinkMismatch},
		"no certificate":      {func(e *format.Evidence) { e.Certificate = "" }, attest.LinkMismatch},
		"no attestation":      {func(e *format.Evidence) { e.Digest = format.Sum(rubbish) }, attest.StatementMalformed},
		"no original":         {func(e *format.Evidence) { e.Digest = format.Sum([]byte("lost")) }, attest.StatementMissing},
	} {
		told := genuine
		test.lie(&told)
		originals := cited.Originals{File: func(id attest.ID) []byte { return files[id] }}
		c.Evidence = []format.Evidence{told}
		err := originals.Recheck(c)
		if attest.ReasonOf(err) != test.want {
			t.Errorf("%s: %v, want %q", name, err, test.want)
		}
	}
}
