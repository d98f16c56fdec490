package cli

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/cli/shell"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/evidence/sigstore"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/targets/oci"
)

// attachmentNames are what people call each type of attachment.
var attachmentNames = map[string]string{oci.PacketType: "packet", oci.AttestationType: "attestation", oci.BundleType: "bundle"}

func (a *app) imageCommand() *cobra.Command {
	return group("image", "Keep evidence beside an image in its registry", a.imageAttachCommand(), a.imageFetchCommand())
}

func registryFlags(c *cobra.Command, client *oci.Client) {
	f := c.Flags()
	f.StringVar(&client.Logins, "registry-config", "", "a `file` of logins, in place of the one that docker login writes")
	f.StringVar(&client.CA, "registry-ca", "", "a PEM `file` of authorities to trust, in place of the system's")
	f.BoolVar(&client.PlainHTTP, "plain-http", false, "use HTTP, for a registry on this machine")
}

func (a *app) imageAttachCommand() *cobra.Command {
	var client oci.Client
	c := shell.Command("attach IMAGE FILE…", "Attach packets and attestations to an image, each with a bundle for cosign",
		"countersign image attach registry.example.com/acme/app:v1.2.0 release.intoto.jsonl provenance.intoto.jsonl",
		2, -1, func(args []string) error { return a.attachToImage(client, args[0], args[1:]) })
	registryFlags(c, &client)
	return c
}

// An attachment is one as the commands report it.
type attachment struct {
	Kind     string `json:"kind"`
	File     string `json:"file"`
	Manifest string `json:"manifest,omitempty"`

	content oci.Attachment
}

// attachToImage checks every file before it pushes any.
func (a *app) attachToImage(client oci.Client, reference string, paths []string) error {
	image, err := client.Find(a.ctx, reference)
	if err != nil {
		return err
	}
	var all []attachment
	for _, path := range paths {
		contents, err := a.attachmentsOf(path, image.Digest)
		if err != nil {
			return err
		}
		for _, content := range contents {
			all = append(all, attachment{Kind: attachmentNames[content.Type], File: path, content: content})
		}
	}
	var rows [][]string
	for i, one := range all {
		if all[i].Manifest, err = image.Attach(a.ctx, one.content); err != nil {
			return fmt.Errorf("%s: %w", one.File, err)
		}
		rows = append(rows, []string{one.Kind, all[i].Manifest, one.File})
	}
	a.Say("Attached to %s@%s:", image.Name, image.Digest)
	return a.Result(map[string]any{"image": image.Name, "digest": image.Digest, "attachments": all}, table(rows))
}

// attachmentsOf returns a file of evidence about a digest, and then its bundle.
// Cosign reads no outcome, so what records a failure gets no bundle.
func (a *app) attachmentsOf(path, digest string) ([]oci.Attachment, error) {
	set, err := a.ReadSet(path)
	if err != nil {
		return nil, err
	}
	whole := oci.Attachment{Type: evidenceType(set, digest), Data: set.Bytes()}
	if whole.Type == "" {
		return nil, attest.ArtifactMismatch.Errorf("%s is no packet or attestation about %s", path, digest)
	}
	x, err := sigstore.Export(set)
	switch {
	case err != nil && attest.ReasonOf(err) != attest.BadInput:
		return nil, fmt.Errorf("%s: %w", path, err)
	case err != nil:
		a.Say("%s gets no bundle for cosign: %v.", path, err)
	case x.Doubt != "":
		a.Say("%s gets no bundle, since cosign would not notice that %s.", path, x.Doubt)
	default:
		return []oci.Attachment{whole, {Type: oci.BundleType, Data: x.Bundle, Annotations: map[string]string{
			"dev.sigstore.bundle.content": "dsse-envelope", "dev.sigstore.bundle.predicateType": x.PredicateType,
		}}}, nil
	}
	return []oci.Attachment{whole}, nil
}

// evidenceType says whether a set is a packet or an attestation about a digest, or returns "".
func evidenceType(set *attest.Set, digest string) string {
	about := func(e *attest.Envelope) bool {
		statement, err := format.DecodeAttestation(e)
		return err == nil && slices.Contains(format.DigestValues(statement.Subject), digest)
	}
	for e := range set.All() {
		if format.KindOf(e) == format.KindManifest && about(e) {
			return oci.PacketType
		}
	}
	for _, in := range signed.Intakes(set) {
		if about(in.Statement) {
			return oci.AttestationType
		}
	}
	return ""
}

func (a *app) imageFetchCommand() *cobra.Command {
	var client oci.Client
	var dir string
	c := shell.Command("fetch IMAGE", "Download an image's packets and attestations, and print its digest",
		`DIGEST=$(countersign image fetch registry.example.com/acme/app:v1.2.0 --dir evidence)
countersign verify evidence/packet-*.intoto.jsonl --digest $DIGEST --root sha256:9d1c…`,
		1, 1, func(args []string) error { return a.fetchFromImage(client, args[0], dir) })
	registryFlags(c, &client)
	c.Flags().StringVar(&dir, "dir", ".", "the `folder` to write them to")
	return c
}

// fetchFromImage names each file by its content, so a registry chooses no path.
func (a *app) fetchFromImage(client oci.Client, reference, dir string) error {
	image, err := client.Find(a.ctx, reference)
	if err != nil {
		return err
	}
	var all []attachment
	var rows [][]string
	if err := image.Evidence(a.ctx, func(content oci.Attachment) error {
		kind, sum := attachmentNames[content.Type], sha256.Sum256(content.Data)
		path := filepath.Join(dir, fmt.Sprintf("%s-%x.intoto.jsonl", kind, sum[:16]))
		all, rows = append(all, attachment{Kind: kind, File: path}), append(rows, []string{path})
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		return a.Write(path, content.Data)
	}); err != nil {
		return err
	}
	if len(all) == 0 {
		return attest.NotFound.Errorf("no packet or attestation is attached to %s@%s", image.Name, image.Digest)
	}
	a.Say("%sThese are not yet verified: give the image's digest to `countersign verify --digest`.", table(rows))
	return a.Result(map[string]any{"image": image.Name, "digest": image.Digest, "attachments": all}, image.Digest)
}
