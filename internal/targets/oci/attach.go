package oci

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"net/http"
	"os"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/opencontainers/image-spec/specs-go"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/errdef"
	"oras.land/oras-go/v2/registry/remote/credentials"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
)

// The artifact types of attachments.
const (
	PacketType      = "application/vnd.countersign.packet.v1+jsonl"
	AttestationType = "application/vnd.countersign.attestation.v1+jsonl"
	BundleType      = "application/vnd.dev.sigstore.bundle.v0.3+json"
)

const (
	maxReferrers = 1000
	maxRedirects = 5
)

// A Client reaches registries for a person or a job, with the login that
// docker, oras and cosign use.
type Client struct {
	Logins    string // a file like Docker's config.json; by default, that one
	CA        string // a PEM file, in place of the system's authorities
	PlainHTTP bool   // which only a registry on this machine may use
}

// An Image is a manifest or an index in a registry.
type Image struct {
	Name   string // its repository
	Digest string

	repo    *repository
	subject v1.Descriptor
}

// An Attachment is one file that refers to an image.
type Attachment struct {
	Type        string
	Data        []byte
	Annotations map[string]string
}

// Find looks up REGISTRY/NAME:TAG or REGISTRY/NAME@DIGEST.
func (c Client) Find(ctx context.Context, reference string) (*Image, error) {
	ref, err := parseReference(reference)
	if err != nil {
		return nil, err
	}
	if ref.Reference == "" {
		return nil, attest.BadInput.Errorf("say which image, as %[1]s:TAG or %[1]s@sha256:HEX", ref)
	}
	store, err := c.logins()
	if err != nil {
		return nil, err
	}
	login, err := credentials.Credential(store)(ctx, ref.Host())
	if err != nil {
		return nil, attest.BadInput.Errorf("the saved login for %[1]s cannot be read: run `docker login %[1]s` again", ref.Registry)
	}
	r, err := connect(ref, access{plainHTTP: c.PlainHTTP, ca: c.CA, login: login})
	if err != nil {
		return nil, err
	}
	r.http.CheckRedirect = followDownloads
	m, err := r.manifest(ctx, ref.Reference)
	if err != nil {
		return nil, err
	}
	if m == nil {
		return nil, attest.NotFound.Errorf("the registry shows no image %s", ref)
	}
	return &Image{ref.Registry + "/" + ref.Repository, m.Digest.String(), r, m.Descriptor}, nil
}

func (c Client) logins() (store credentials.Store, err error) {
	if c.Logins == "" {
		store, err = credentials.NewStoreFromDocker(credentials.StoreOptions{})
	} else if _, err = os.Stat(c.Logins); err != nil {
		return nil, err
	} else {
		store, err = credentials.NewStore(c.Logins, credentials.StoreOptions{})
	}
	if err != nil {
		// The cause is not repeated, since it may quote a password.
		return nil, attest.BadInput.Errorf("%s cannot be read as a file of logins: name one that can with --registry-config", cmp.Or(c.Logins, "Docker's config.json"))
	}
	return store, nil
}

// followDownloads lets a registry keep its content at another address, as most do.
func followDownloads(_ *http.Request, via []*http.Request) error {
	if method := via[0].Method; method != http.MethodGet && method != http.MethodHead || len(via) > maxRedirects {
		return http.ErrUseLastResponse
	}
	return nil
}

// Attach returns the digest of an attachment's manifest. That holds no date, so
// to attach a file again changes nothing.
func (i *Image) Attach(ctx context.Context, a Attachment) (string, error) {
	layer := content.NewDescriptorFromBytes(a.Type, a.Data)
	data, err := json.Marshal(v1.Manifest{
		Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: v1.MediaTypeImageManifest, ArtifactType: a.Type,
		Config: v1.DescriptorEmptyJSON, Layers: []v1.Descriptor{layer}, Subject: &i.subject, Annotations: a.Annotations,
	}, json.Deterministic(true))
	if err != nil {
		return "", err
	}
	desc := content.NewDescriptorFromBytes(v1.MediaTypeImageManifest, data)
	// This also finds out whether the registry has the referrers API.
	if _, err := i.referrers(ctx); err != nil {
		return "", err
	}
	for _, part := range []manifest{{v1.DescriptorEmptyJSON, v1.DescriptorEmptyJSON.Data}, {layer, a.Data}, {desc, data}} {
		if err := i.repo.Push(ctx, part.Descriptor, bytes.NewReader(part.data)); err != nil {
			return "", i.repo.fault(err)
		}
	}
	listed, err := i.referrers(ctx)
	if err == nil && !slices.ContainsFunc(listed, func(d v1.Descriptor) bool { return d.Digest == desc.Digest }) {
		err = attest.Unavailable.Errorf("the registry took the attachment and does not list it, as when two are attached at once: attach it again")
	}
	return desc.Digest.String(), err
}

func (i *Image) referrers(ctx context.Context) (all []v1.Descriptor, _ error) {
	err := i.repo.Referrers(ctx, i.subject, "", func(page []v1.Descriptor) error {
		if all = append(all, page...); len(all) > maxReferrers {
			return attest.TooLarge.Errorf("the image has more than %d attachments", maxReferrers)
		}
		return nil
	})
	if err != nil {
		return nil, i.repo.fault(err)
	}
	return all, nil
}

// Evidence hands over each packet and attestation that is attached. Anyone who
// may push can have put it there.
func (i *Image) Evidence(ctx context.Context, each func(Attachment) error) error {
	listed, err := i.referrers(ctx)
	if err != nil {
		return err
	}
	for _, desc := range listed {
		// Some registries list the type of a manifest's config in place of its own.
		if !isEvidence(desc.ArtifactType) && desc.ArtifactType != v1.MediaTypeEmptyJSON && desc.ArtifactType != "" {
			continue
		}
		a, err := i.download(ctx, desc)
		if err == nil && a.Type != "" {
			err = each(a)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func isEvidence(artifactType string) bool {
	return artifactType == PacketType || artifactType == AttestationType
}

// download returns the zero Attachment for what has been deleted or is not evidence.
func (i *Image) download(ctx context.Context, desc v1.Descriptor) (none Attachment, _ error) {
	found, err := i.repo.manifest(ctx, desc.Digest.String())
	if err != nil || found == nil {
		return none, err
	}
	var m v1.Manifest
	if wellFormed := json.Unmarshal(found.data, &m) == nil && len(m.Layers) == 1; !wellFormed || !isEvidence(m.ArtifactType) {
		return none, nil
	}
	if m.Layers[0].Size > format.MaxPacket {
		return none, format.OverLimit("the attachment "+found.Digest.String(), format.MaxPacket, "bytes")
	}
	data, err := content.FetchAll(ctx, i.repo.Blobs(), m.Layers[0])
	if errors.Is(err, errdef.ErrNotFound) {
		return none, nil
	} else if err != nil {
		return none, i.repo.fault(err)
	}
	return Attachment{m.ArtifactType, data, m.Annotations}, nil
}
