package cli

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/cli/shell"
	"github.com/countersign/countersign/internal/core/cited"
	"github.com/countersign/countersign/internal/evidence/sigstore"
	"github.com/countersign/countersign/internal/format"
)

func (a *app) bundleCommand() *cobra.Command {
	return group("bundle", "Write and check Sigstore bundles, offline", a.bundleExportCommand(), a.bundleVerifyCommand())
}

func (a *app) bundleExportCommand() *cobra.Command {
	var output, publicKey string
	c := shell.Command("export PACKET", "Write a packet's manifest, or an attestation, as a bundle that cosign reads",
		"countersign bundle export app.intoto.jsonl -o app.sigstore.json --public-key app.pub", 1, 1, func(args []string) error {
			return a.exportBundle(args[0], output, publicKey)
		})
	c.Flags().StringVarP(&output, "output", "o", "-", "the `file` to write")
	c.Flags().StringVar(&publicKey, "public-key", "", "the `file` to write its signer's public key to")
	_ = c.MarkFlagRequired("public-key") // it fails only for a flag that does not exist
	return c
}

func (a *app) exportBundle(path, output, publicKey string) error {
	if output == publicKey || sameFile(output, publicKey) || sameFile(path, output) || sameFile(path, publicKey) {
		return attest.BadInput.Errorf("the packet, the bundle and the public key each need a file of their own")
	}
	if err := a.Writable(output); err != nil {
		return err
	}
	if err := a.Writable(publicKey); err != nil {
		return err
	}
	set, err := a.ReadSet(path)
	if err != nil {
		return err
	}
	x, err := sigstore.Export(set)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if err := a.Write(publicKey, x.PublicKey); err != nil {
		return err
	}
	if err := a.Write(output, x.Bundle); err != nil {
		return err
	}
	if x.Doubt != "" {
		a.Say("warning: %s, and cosign will not notice", x.Doubt)
	}
	if output == "-" || publicKey == "-" {
		return nil
	}
	a.Say("Wrote the bundle to %s, and the key of %s to %s. Give cosign --type %s.", output, x.Signer, publicKey, x.PredicateType)
	return a.Result(map[string]string{"bundle": output, "publicKey": publicKey, "signer": x.Signer, "predicateType": x.PredicateType}, "")
}

type bundleOptions struct {
	sigstore.Trust
	trustedRoot, key                string
	artifact, digest, predicateType string
}

func (a *app) bundleVerifyCommand() *cobra.Command {
	var o bundleOptions
	c := shell.Command("verify FILE", "Check that a Sigstore bundle is from one signer and about one artifact",
		`countersign bundle verify app.sigstore.json --artifact app.tgz --key cosign.pub
countersign bundle verify attestations.jsonl --artifact app.tgz --trusted-root trusted_root.json \
  --certificate-identity 'https://github.com/acme/ci/.github/workflows/build.yml@refs/tags/v*' \
  --source-repository https://github.com/acme/app \
  --certificate-oidc-issuer https://token.actions.githubusercontent.com`,
		1, 1, func(args []string) error { return a.verifyBundle(args[0], o) })
	f := c.Flags()
	f.StringVar(&o.artifact, "artifact", "", "the `file` that it must be about")
	digestFlag(c, &o.digest)
	typeFlag(c, &o.predicateType, "the kind of statement that it must be")
	f.StringVar(&o.trustedRoot, "trusted-root", "", "a `file` of Sigstore's authorities and logs; optional with --key")
	f.StringVar(&o.Identity.Name, "certificate-identity", "", "the signer's `identity`, whole or ending in a pattern such as @refs/tags/v*")
	f.StringVar(&o.Identity.Issuer, "certificate-oidc-issuer", "", "the `URL` of who vouched for that identity")
	source := &o.Identity.Source
	f.StringVar(&source.Repository, "source-repository", "", "the `URL` of the repository that the workflow must have run for")
	f.StringVar(&source.RepositoryID, "source-repository-id", "", "that repository's `id`, which does not pass on with its name")
	f.StringVar(&source.Ref, "source-ref", "", "the `ref` that it must have run for, or a pattern such as refs/tags/v*")
	f.StringVar(&source.Commit, "source-commit", "", "the `commit` that it must have run for")
	f.StringVar(&o.key, "key", "", "the signer's public key, as a PEM `file`")
	return c
}

func (o *bundleOptions) complete() error {
	switch identity := o.Identity != (cited.Identity{}); {
	case o.artifact == "" && o.digest == "":
		return attest.BadInput.Errorf("say what the bundle must be about, with --artifact or --digest")
	case o.key != "" && o.Identity.Source != cited.Source{}:
		return attest.BadInput.Errorf("only a certificate names a source, so --key cannot pin one")
	case identity == (o.key != ""), identity && (o.Identity.Name == "" || o.Identity.Issuer == "" || o.trustedRoot == ""):
		return attest.BadInput.Errorf("name the signer with either --key, or all of --certificate-identity, --certificate-oidc-issuer and --trusted-root")
	}
	return nil
}

func (a *app) bundleVerifier(o bundleOptions) (_ *sigstore.Verifier, err error) {
	if err := o.complete(); err != nil {
		return nil, err
	}
	if o.TrustedRoot, err = readExactly(o.trustedRoot, format.MaxPolicy); err != nil {
		return nil, err
	}
	if o.key != "" {
		if o.Key, err = a.Read(o.key, format.MaxKeyFile); err != nil {
			return nil, err
		}
	}
	return sigstore.NewVerifier(o.Trust)
}

func (a *app) verifyBundle(path string, o bundleOptions) error {
	verifier, err := a.bundleVerifier(o)
	if err != nil {
		return err
	}
	all, err := a.readSigned(path)
	if err != nil {
		return err
	}
	results, err := verifier.VerifyAny(all, o.predicateType)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	digests, err := a.digestsFor(o, results)
	if err != nil {
		return err
	}
	if results = slices.DeleteFunc(results, func(r *sigstore.Result) bool { return !r.About(digests) }); len(results) == 0 {
		return attest.ArtifactMismatch.Errorf("%s is authentic, but is not about %s", path, cmp.Or(o.artifact, o.digest))
	}
	if o.Identity.Open() {
		a.Say("warning: a shared workflow signs for any repository that calls it: name yours with --source-repository")
	}
	text := table([][]string{{path + ": valid"}})
	for _, r := range results {
		text += indent(describeBundle(r, cmp.Or(r.Identity.Name, "the key in "+o.key)), "  ")
	}
	return a.Result(map[string]any{"verdict": "valid", "attestations": results}, text)
}

// digestsFor reads the artifact once, for every algorithm that a signer used.
func (a *app) digestsFor(o bundleOptions, results []*sigstore.Result) ([]string, error) {
	if o.digest != "" {
		return []string{o.digest}, nil
	}
	var algorithms []string
	for _, r := range results {
		for _, s := range r.Subjects {
			algorithms = slices.AppendSeq(algorithms, maps.Keys(s.Digest))
		}
	}
	digests, err := a.Artifacts().Digests(a.ctx, o.artifact, algorithms...)
	return format.DigestValues([]format.Resource{{Digest: digests}}), err
}

func describeBundle(r *sigstore.Result, signer string) string {
	if !r.SignedAt.IsZero() {
		signer += ", at " + r.SignedAt.Format(time.RFC3339)
	}
	log := "not checked"
	if r.Logged {
		log = "holds it"
	}
	rows := [][]string{{"attestation", cmp.Or(r.PredicateType, "none: it signs only a digest")}, {"signed by", signer}}
	if source := r.Identity.Source; source != (cited.Source{}) {
		rows = append(rows, []string{"source", source.String()})
	}
	return table(slices.Concat(rows, [][]string{{"transparency log", log}}, subjectRows(r.Subjects)))
}

func (a *app) readSigned(path string) ([]*sigstore.Signed, error) {
	data, err := a.Read(path, format.MaxAttestation)
	if err != nil {
		return nil, err
	}
	all, err := sigstore.Read(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return all, nil
}

// readExactly returns the bytes of a file that is pinned by its digest, or nil
// if none is named.
func readExactly(path string, limit int) ([]byte, error) {
	if path == "" {
		return nil, nil
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, int64(limit)+1))
	if len(data) > limit {
		return nil, format.OverLimit(path, limit, "bytes")
	}
	return data, err
}
