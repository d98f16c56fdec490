package oci_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/targets"
	"github.com/countersign/countersign/internal/targets/oci"
	"github.com/countersign/countersign/internal/testkit/clitest"
	"github.com/countersign/countersign/internal/testkit/ocitest"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

// A release is a home with the manual's policy, and a registry.
type release struct {
	*clitest.Home
	registry *ocitest.Registry
	image    string
}

func newRelease(t *testing.T, registry *ocitest.Registry) release {
	r := release{clitest.Init(t, "--approver", "alice"), registry, registry.Host + "/acme/app"}
	r.Write("home/registry.token", ocitest.Password)
	config, _, _ := strings.Cut(r.Read("home/config.yaml"), "targets:")
	r.Write("home/config.yaml", fmt.Sprintf("%stargets: {oci: [{url: %q, username: %s, token: {file: registry.token}}]}\n", config, registry.URL, ocitest.Username))
	_, policy, _ := strings.Cut(string(testenv.ReadFile(t, testenv.Checkout, "docs", "images.md")), "```yaml\n")
	policy, _, _ = strings.Cut(policy, "```")
	r.Publish(strings.ReplaceAll(policy, "registry.example.com", registry.Host))
	r.Must("key", "new", "builder", "--role", "actor")
	r.Must("key", "new", "pipeline", "--role", "actor")
	return r
}

// promote returns the packet.
func (r release) promote(tool, tag, digest string) string {
	id := r.Must("propose", tool, "--as", "pipeline", "--arg", "image="+r.image, "--arg", "tag="+tag, "--digest", digest)
	r.Must("approve", id, "--as", "alice", "--yes")
	r.Must("run", id, "-o", r.Path("packet.jsonl"))
	return r.Path("packet.jsonl")
}

func (r release) attest(name, kind, predicate, digest string) string {
	r.Must("attest", r.Write("app.tgz", "app"), "--digest", r.image+"@"+digest, "--as", "builder", "--type", kind, "--predicate", r.Write("p.json", predicate), "-o", r.Path(name))
	return r.Path(name)
}

func (r release) command(args ...string) []string {
	return append(append([]string{"image"}, args...), "--plain-http", "--registry-config", r.registry.Logins)
}

func (r release) tool(t *testing.T, name string, args ...string) (string, error) {
	cmd := exec.CommandContext(t.Context(), testenv.Program(t, name), args...)
	cmd.Env = append(targets.Environment(), "HOME="+t.TempDir(), "DOCKER_CONFIG="+filepath.Dir(r.registry.Logins))
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func TestAnImageIsPromotedAndCarriesItsEvidence(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(testing.TB) *ocitest.Registry{"no referrers API": ocitest.Start, "referrers API": ocitest.InProcess} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRelease(t, start(t))
			digest, other := r.registry.PushIndex("acme/app", "1"), r.registry.Push("acme/app", "2")
			provenance := r.attest("provenance.jsonl", "slsa", "{}", digest)
			packet := r.promote("image.release", "v1", digest)
			if got := r.registry.Resolve("acme/app", "v1"); got != digest {
				t.Fatalf("the tag points at %q", got)
			}
			r.Fails(2, attest.NotFound, r.command("fetch", r.image+":v1", "--dir", r.Path("none"))...)
			r.Fails(1, attest.ArtifactMismatch, r.command("attach", r.image+"@"+other, packet)...)
			r.Fails(1, attest.ArtifactMismatch, r.command("attach", r.image+"@"+other, provenance)...)
			attach := r.command("attach", r.image+":v1", packet, provenance)
			if first, again := r.Must(attach...), r.Must(attach...); first != again {
				t.Errorf("first it attached\n%s\nand then\n%s", first, again)
			}
			r.Says(0, r.command("attach", r.image+":v1", r.attest("failed.jsonl", "test-result", `{"result":"FAILED"}`, digest)), "gets no bundle")
			if fallback := r.registry.Resolve("acme/app", strings.Replace(digest, ":", "-", 1)); (fallback == "") != (name == "referrers API") {
				t.Errorf("the tag for attachments points at %q", fallback)
			}

			if got := r.Must(r.command("fetch", r.image+":v1", "--dir", r.Path("evidence"))...); got != digest {
				t.Errorf("fetch printed %q", got)
			}
			packets := testenv.Must(filepath.Glob(r.Path("evidence/packet-*.intoto.jsonl")))
			if all := testenv.Must(os.ReadDir(r.Path("evidence"))); len(packets) != 1 || len(all) != 3 {
				t.Fatalf("it fetched %v", all)
			}
			r.Says(0, []string{"verify", packets[0], "--root", r.Root, "--digest", digest}, ": valid", "no compare-and-swap", "linux/arm64")
			for about, exit := range map[string]int{digest: 0, other: 1} {
				if got := r.Small(packets[0], "--root", r.Root, "--digest", about); got.Exit != exit {
					t.Errorf("the small program says %+v", got)
				}
			}
			attestations := testenv.Must(filepath.Glob(r.Path("evidence/attestation-*")))
			r.Says(4, append([]string{"attest", "verify", "--root", r.Root, "--digest", digest, "--signer", "builder"}, attestations...), ": valid", ": unconfirmed")

			t.Run("oras", func(t *testing.T) {
				out, err := r.tool(t, "oras", "discover", "--plain-http", "--format", "json", r.image+":v1")
				// The registry with the API lists each under its config's type.
				typed := name == "referrers API" || strings.Contains(out, oci.PacketType) && strings.Count(out, oci.BundleType) == 2
				if err != nil || !typed || strings.Count(out, `"reference"`) != 5 {
					t.Errorf("%v\n%s", err, out)
				}
			})
			t.Run("cosign", func(t *testing.T) {
				root := r.Write("root.json", `{"mediaType":"application/vnd.dev.sigstore.trustedroot+json;version=0.1"}`)
				for file, kind := range map[string]string{packet: "urn:countersign:manifest:v2", provenance: "slsaprovenance1"} {
					r.Must("bundle", "export", file, "-o", r.Path("bundle.json"), "--public-key", r.Path("key.pub"))
					if out, err := r.tool(t, "cosign", "verify-attestation", r.image+":v1", "--key", r.Path("key.pub"), "--type", kind,
						"--trusted-root", root, "--insecure-ignore-tlog", "--allow-http-registry"); err != nil {
						t.Errorf("%s: %v\n%s", kind, err, out)
					}
				}
			})
		})
	}
}

func TestAnActionInShadowGetsNoBundle(t *testing.T) {
	t.Parallel()
	r := newRelease(t, ocitest.InProcess(t))
	r.Publish(strings.ReplaceAll(r.Read("home/policy.yaml"), "    version: 1\n", "    version: 2\n    enforcement: shadow\n"))
	id := r.Must("propose", "image.release", "--as", "pipeline", "--arg", "image="+r.image, "--arg", "tag=v1", "--digest", r.registry.Push("acme/app", "a"))
	r.Run("run", id, "-o", r.Path("packet.jsonl"))
	r.Says(0, r.command("attach", r.image+":v1", r.Path("packet.jsonl")), "gets no bundle", "not enforced")
}

func TestAMovingTagCanBeRolledBack(t *testing.T) {
	t.Parallel()
	r := newRelease(t, ocitest.InProcess(t))
	a, b := r.registry.Push("acme/app", "a"), r.registry.Push("acme/app", "b")
	r.attest("a.jsonl", "slsa", "{}", a)
	r.attest("b.jsonl", "slsa", "{}", b)
	replaces := "nothing"
	for _, digest := range []string{a, b, a, b} {
		r.Says(0, []string{"verify", r.promote("image.move", "stable", digest), "--root", r.Root, "--digest", digest}, replaces)
		replaces = digest
	}
}
