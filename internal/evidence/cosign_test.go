package evidence_test

import (
	"fmt"
	"os"
	"os/exec"
	"testing"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

// cosign runs the real program, with a root and a configuration that name no service.
func (p *pipeline) cosign(args ...string) error {
	p.t.Helper()
	p.Write("empty-root.json", `{"mediaType":"application/vnd.dev.sigstore.trustedroot+json;version=0.1"}`)
	p.Write("empty-config.json", `{"mediaType":"application/vnd.dev.sigstore.signingconfig.v0.2+json"}`)
	switch args[0] {
	case "verify-blob-attestation":
		args = append(args, "--trusted-root", "empty-root.json", "--insecure-ignore-tlog")
	case "attest-blob", "sign-blob":
		args = append(args, "--trusted-root", "empty-root.json", "--signing-config", "empty-config.json", "--yes")
	}
	cmd := exec.CommandContext(p.t.Context(), testenv.Program(p.t, "cosign"), args...)
	cmd.Dir, cmd.Env = p.Path(""), append(os.Environ(), "COSIGN_PASSWORD=", "HOME="+p.Path(""))
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("cosign %q: %w\n%s", args, err, out)
	}
	return nil
}

func TestCosignVerifiesOurBundles(t *testing.T) {
	for _, scheme := range []string{format.SchemeEd25519, format.SchemeP256} {
		t.Run(scheme, func(t *testing.T) {
			t.Parallel()
			p := newPipeline(t, "--scheme", scheme)
			other, bundle, key := p.Write("other", "another build\n"), p.Path("bundle.json"), p.Path("key.pub")
			p.Must("bundle", "export", p.attest("stranger", p.app), "--public-key", p.Path("stranger.pub"))
			for predicateType, file := range map[string]string{format.KindManifest.Type(): p.release(), slsa: p.attest("builder", p.app)} {
				p.Must("bundle", "export", file, "-o", bundle, "--public-key", key)
				check := func(artifact, key, predicateType string) error {
					return p.cosign("verify-blob-attestation", artifact, "--bundle", bundle, "--key", key, "--type", predicateType)
				}
				must(t, check(p.app, key, predicateType))
				if check(other, key, predicateType) == nil || check(p.app, "stranger.pub", predicateType) == nil || check(p.app, key, "urn:other") == nil {
					t.Error("cosign accepts another artifact, key or type")
				}
			}
		})
	}
}

func TestOurBundlesRoundTrip(t *testing.T) {
	t.Parallel()
	p := newPipeline(t)
	packet, bundle, key := p.release(), p.Path("bundle.json"), p.Path("key.pub")
	export := func(from string) []string {
		return []string{"bundle", "export", from, "-o", bundle, "--public-key", key}
	}
	p.Must(export(packet)...)
	check := []string{"bundle", "verify", bundle, "--key", key}
	contains(t, p.Must(append(check, "--artifact", p.app)...), "valid", format.KindManifest.Type(), "not checked")
	p.Fails(1, attest.ArtifactMismatch, append(check, "--artifact", packet)...)
	p.Fails(1, attest.TypeMismatch, append(check, "--artifact", p.app, "--type", "slsa")...)
	p.Fails(2, attest.BadInput, check...)
	p.Fails(2, attest.BadInput, append(check, "--artifact", p.app, "--certificate-identity", beacon)...)
	p.Fails(2, attest.BadInput, append(check, "--digest", "md5:d41d8cd98f00b204e9800998ecf8427e")...)

	p.Fails(2, attest.BadInput, export(p.Write("two", read(t, packet)+read(t, p.attest("builder", p.app))))...)
	p.Fails(2, attest.BadInput, "bundle", "export", packet, "-o", packet, "--public-key", key)
	p.Fails(2, attest.BadInput, "bundle", "export", packet, "-o", bundle, "--public-key", p.Path("home/keys/builder.key"))
	p.verdict(0, "", "verify", packet)
}

func TestCosignsBundleIsEvidence(t *testing.T) {
	t.Parallel()
	p := newPipeline(t)
	must(t, p.cosign("generate-key-pair", "--output-key-prefix", "ci"))
	must(t, p.cosign("generate-key-pair", "--output-key-prefix", "other"))
	p.policy("signer: builder", fmt.Sprintf("signer: {public_key: %q}", p.Path("ci.pub")))
	sign := func(key, content string) []string {
		statement := fmt.Sprintf(`{"_type":%q,"subject":[{"name":"app","digest":{"sha256":%q}}],"predicateType":%q,"predicate":{}}`,
			format.StatementType, format.Sum([]byte(content)).Hex(), slsa)
		must(t, p.cosign("attest-blob", "--key", key, "--statement", p.Write("statement.json", statement), "--type", slsa, "--bundle", "bundle.json"))
		return []string{"attest", "submit", p.Path("bundle.json")}
	}
	id := p.approved("v1", p.app)
	p.Fails(1, attest.SignerMismatch, sign("other.key", read(t, p.app))...)
	p.held(id)
	p.Must(sign("ci.key", "another build")...)
	p.held(id)
	p.Must(sign("ci.key", read(t, p.app))...)
	if r := p.verdict(0, "", "verify", p.run(id)); len(r.Action.Evidence) != 1 {
		t.Errorf("the packet cites %+v", r.Action.Evidence)
	}

	must(t, p.cosign("sign-blob", p.app, "--key", "ci.key", "--bundle", "blob.json"))
	p.Must("bundle", "verify", p.Path("blob.json"), "--artifact", p.app, "--key", p.Path("ci.pub"), "--trusted-root", p.Path("empty-root.json"))
}
