package cli

import (
	"strings"
	"unicode/utf8"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
)

// subjectsByDigest reads subjects that have no file, each as [NAME@]ALG:HEX.
// That is how an image is written, and a name may itself hold an @.
func subjectsByDigest(texts []string) (subjects []format.Resource, _ error) {
	for _, text := range texts {
		text = strings.TrimSpace(text)
		at := strings.LastIndex(text, "@")
		algorithm, digits, _ := strings.Cut(text[at+1:], ":")
		if _, ok := format.DigestValue(algorithm, digits); !ok || !utf8.ValidString(text) {
			return nil, attest.BadInput.Errorf("--digest %.200q is not NAME@sha256:HEX or sha256:HEX, with the whole digest; a tag is not a digest", text)
		}
		subjects = append(subjects, format.Resource{Name: text[:max(at, 0)], Digest: map[string]string{algorithm: strings.ToLower(digits)}})
	}
	return subjects, nil
}
