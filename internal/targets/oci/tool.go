// Package oci reaches container registries. It promotes an approved digest to a
// tag, and keeps evidence beside an image.
//
// A registry has no compare-and-swap. So the gateway reads the tag just before
// it writes, and each packet says that another writer could have come between.
package oci

import (
	"regexp"

	"oras.land/oras-go/v2/registry"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/targets"
)

// Why an image cannot be promoted.
const (
	ImageMissing    attest.Reason = "image_missing"
	TagExists       attest.Reason = "tag_exists"
	TagMoved        attest.Reason = "tag_moved"
	AlreadyPromoted attest.Reason = "already_promoted"
)

// nothing is where a tag points that does not exist.
const nothing = "nothing"

// A spec is what a policy declares.
type spec struct {
	// Move lets an action replace what a tag points at. Otherwise a tag is written once.
	Move bool `json:"move"`
}

func parseSpec(data []byte) (s spec, _ error) {
	err := targets.Decode("the target", data, &s)
	return s, err
}

func define(declaration []byte) (format.Tool, error) {
	s, err := parseSpec(declaration)
	tool := format.Tool{
		Class:       format.ClassIrreversible,
		Consequence: "Gives the image a new tag. Whoever pulls that tag gets this image.",
		EffectKey:   []string{"image", "tag"},
		Expect:      map[string]format.Expectation{format.ArtifactField: {Field: format.ArtifactField}},
		Fields:      map[string]format.Field{},
	}
	for _, name := range []string{"image", "tag", format.ArtifactField, "content", "replaces"} {
		tool.Fields[name] = format.Field{From: "/" + name}
	}
	if s.Move {
		// A rollback returns a tag to an earlier state, so no key could be spent for good.
		tool.EffectKey = nil
		tool.Consequence = "Points the tag at the image, in place of what it names now. Whoever pulls that tag gets this image."
	}
	return tool, err
}

// A promotion is an action's arguments.
type promotion struct {
	Image    string `json:"image"` // a repository, with its registry
	Tag      string `json:"tag"`
	Artifact string `json:"artifact"` // the digest of a manifest or an index

	Content  string `json:"content"`  // which of those it is, in words
	Replaces string `json:"replaces"` // where the tag points now
}

// reserved matches the tags under which clients keep what is attached to an image.
var reserved = regexp.MustCompile(`^sha256-[0-9a-f]{64}`)

func parsePromotion(arguments []byte) (p promotion, _ error) {
	if err := targets.Decode("the arguments", arguments, &p); err != nil {
		return p, err
	}
	return p, p.check()
}

func (p promotion) check() error {
	if p.Image == "" || p.Tag == "" || p.Artifact == "" {
		return attest.BadInput.Errorf("a promotion needs --arg image=REGISTRY/NAME, --arg tag=TAG and --digest sha256:HEX")
	}
	if name, err := Normalize(p.Image); err != nil {
		return err
	} else if name != p.Image {
		return attest.BadInput.Errorf("write the image %q as %q", p.Image, name)
	}
	if _, err := format.ParseID(p.Artifact); err != nil {
		return attest.BadInput.Errorf("%.100q is not an image's digest: want sha256: and 64 hexadecimal digits", p.Artifact)
	}
	if (registry.Reference{Reference: p.Tag}).ValidateReferenceAsTag() != nil {
		return attest.BadInput.Errorf("%.200q is not a tag: use up to 128 letters, digits, _, . and -, and start with neither . nor -", p.Tag)
	}
	if reserved.MatchString(p.Tag) {
		return attest.BadInput.Errorf("the tag %s is where registries keep an image's attachments: choose another", p.Tag)
	}
	return nil
}

func (p promotion) tagged() string { return p.Image + ":" + p.Tag }
