package cited_test

import (
	"strings"
	"testing"

	"github.com/countersign/countersign/internal/core/cited"
)

// A pattern admits other branches or tags of its workflow, and never another workflow.
func FuzzIdentity(f *testing.F) {
	f.Add("sigstore:i "+workflow+"@refs/tags/v* repository_id=7 ref=refs/tags/v*", workflow+"@refs/tags/v1.2")
	f.Add("sigstore:i "+workflow+"@refs/heads/* repository=https://gitlab.com/acme/app", workflow+"@refs/heads/x.yml@refs/heads/main")
	f.Add("sigstore:i sam@example.com", "sam@example.com")
	f.Fuzz(func(t *testing.T, signer, name string) {
		want, err := cited.ParseIdentity(signer)
		if err != nil || want.Validate() != nil {
			return
		}
		got := want
		got.Name = name
		if want.Admits(got) != nil || name == want.Name {
			return
		}
		pinned, _, _ := strings.Cut(want.Name, "@refs/")
		if !strings.HasSuffix(want.Name, "*") || want.Open() || !strings.HasPrefix(name, pinned+"@refs/") ||
			strings.Count(name, "@refs/") != strings.Count(want.Name, "@refs/") {
			t.Errorf("%q admits %q", signer, name)
		}
	})
}
