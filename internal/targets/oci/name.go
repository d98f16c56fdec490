package oci

import (
	"strings"

	"oras.land/oras-go/v2/registry"

	"github.com/countersign/countersign/attest"
)

// parseReference reads REGISTRY/NAME, and a tag or a digest if one follows. It
// assumes no registry, so that a name means one thing to all who read it.
func parseReference(text string) (registry.Reference, error) {
	ref, err := registry.ParseReference(text)
	ref.Registry = strings.TrimSuffix(strings.ToLower(ref.Registry), ":443")
	if err != nil || strings.Contains(text, "://") || !strings.ContainsAny(ref.Registry, ".:") && ref.Registry != "localhost" {
		// The text is not repeated, since it may hold a password.
		return ref, attest.BadInput.Errorf("an image is named with its registry and in lower case, such as registry.example.com/acme/app")
	}
	return ref, nil
}

// Normalize returns the one spelling of a repository's name.
func Normalize(image string) (string, error) {
	ref, err := parseReference(image)
	if err == nil && ref.Reference != "" {
		err = attest.BadInput.Errorf("name the image as %s/%s, and give its tag and digest apart", ref.Registry, ref.Repository)
	}
	return ref.String(), err
}
