package oci

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/targets"
	"github.com/countersign/countersign/probe"
)

// A driver is the [targets.Driver] for registries.
type driver struct {
	listed  []listing
	folders targets.Folders
}

// Plan implements [targets.Driver]. It adds what the digest names, and what the tag does.
func (d *driver) Plan(ctx context.Context, proposal *targets.Proposal) ([]byte, error) {
	s, p, r, err := d.begin(proposal.Definition.Target.Spec, proposal.Arguments)
	if err != nil {
		return nil, err
	}
	if _, p.Content, err = r.image(ctx, p); err != nil {
		return nil, err
	}
	if p.Replaces, err = r.replaced(ctx, s, p); err != nil {
		return nil, err
	}
	return targets.Encode(p)
}

func (d *driver) begin(declaration, arguments []byte) (s spec, p promotion, r *repository, err error) {
	if s, err = parseSpec(declaration); err != nil {
		return s, p, nil, err
	}
	if p, err = parsePromotion(arguments); err != nil {
		return s, p, nil, err
	}
	r, err = d.repository(p.Image)
	return s, p, r, err
}

// image returns the manifest to promote, and words that tell an approver whether
// it is for one platform or several. An index must have all its manifests.
func (r *repository) image(ctx context.Context, p promotion) (_ *manifest, content string, _ error) {
	m, err := r.manifest(ctx, p.Artifact)
	if err != nil {
		return nil, "", err
	}
	if m == nil {
		return nil, "", ImageMissing.Errorf("%s shows no manifest %s: push or copy the image there first", p.Image, p.Artifact)
	}
	var index v1.Index
	if err := json.Unmarshal(m.data, &index); err != nil {
		return nil, "", attest.BadInput.Errorf("%s is not a manifest or an index: %s", p.Artifact, r.transport.quote(err.Error()))
	}
	if index.Manifests == nil {
		return m, "a single manifest", nil
	}
	var platforms []string
	for _, child := range index.Manifests {
		if found, err := r.Manifests().Exists(ctx, child); err != nil {
			return nil, "", r.fault(err)
		} else if !found {
			return nil, "", ImageMissing.Errorf("the index lists %s, which %s lacks: copy the image with all its platforms", child.Digest, p.Image)
		}
		// BuildKit lists its attestations under the platform unknown.
		if on := child.Platform; on != nil && on.OS != "unknown" {
			platforms = append(platforms, path.Join(on.OS, on.Architecture, on.Variant))
		}
	}
	if len(platforms) == 0 {
		return m, "an index that names no platform", nil
	}
	slices.Sort(platforms)
	return m, "an index for " + strings.Join(slices.Compact(platforms), ", "), nil
}

// replaced returns where the tag points, if p may take it from there.
func (r *repository) replaced(ctx context.Context, s spec, p promotion) (string, error) {
	m, err := r.manifest(ctx, p.Tag)
	switch {
	case err != nil:
		return "", err
	case m == nil:
		return nothing, nil
	case m.Digest.String() == p.Artifact:
		// The probe would confirm what the write had not caused.
		return "", AlreadyPromoted.Errorf("%s already points at %s", p.tagged(), p.Artifact)
	case !s.Move:
		return "", TagExists.Errorf("%s already points at %s, and this tool moves no tag: choose another, or a tool whose target has move: true", p.tagged(), m.Digest)
	}
	return m.Digest.String(), nil
}

// Read implements [gateway.Reader].
func (d *driver) Read(ctx context.Context, q *probe.Query) (*probe.Reading, error) {
	p := promotion{Image: q.Fields["image"], Tag: q.Fields["tag"], Artifact: q.Fields[format.ArtifactField]}
	if err := p.check(); err != nil {
		return nil, err
	}
	r, err := d.repository(p.Image)
	if err != nil {
		return nil, err
	}
	m, err := r.manifest(ctx, p.Tag)
	if err != nil {
		return nil, err
	}
	if m != nil {
		return &probe.Reading{Fields: map[string]string{format.ArtifactField: m.Digest.String()}, Raw: m.data}, nil
	}
	// Some registries say that there is no such thing to a login that may not read it.
	if m, err = r.manifest(ctx, p.Artifact); err != nil {
		return nil, err
	} else if m == nil {
		return nil, attest.Unavailable.Errorf("the probe sees neither %s nor the image itself: check that its login may read that repository", p.tagged())
	}
	return &probe.Reading{Raw: []byte("no such tag")}, nil
}
