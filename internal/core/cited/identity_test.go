package cited_test

import (
	"testing"

	"github.com/countersign/countersign/internal/core/cited"
)

const workflow = "https://gitlab.com/acme/app//ci.yml"

func TestAPatternCannotLeaveTheWorkflowOpen(t *testing.T) {
	t.Parallel()
	for _, name := range []string{
		"*", "*@acme.com", "https://gitlab.com/acme/*", "https://gitlab.com/*/app//ci.yml@refs/tags/v*", "https://gitlab.com@refs/tags/*",
		workflow + "*", workflow + "@*", workflow + "@refs/*", workflow + "@refs/pull/*", workflow + "@refs/tags/v*.0", workflow + "@refs/tags/v1 ref=x",
	} {
		if (cited.Identity{Issuer: "i", Name: name}).Validate() == nil {
			t.Errorf("%s is allowed", name)
		}
	}
	want := cited.Identity{Issuer: "i", Name: workflow + "@refs/tags/v*"}
	for name, admitted := range map[string]bool{
		"@refs/tags/v1.2": true, "@refs/tags/vue@3/x": true,
		"@refs/heads/v1": false, "2@refs/tags/v1": false, "@refs/tags/v.yml@refs/heads/any": false,
	} {
		if err := want.Admits(cited.Identity{Issuer: "i", Name: workflow + name}); (err == nil) != admitted {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestAPinNeedsACertificateThatSpeaksToIt(t *testing.T) {
	t.Parallel()
	got := cited.Identity{Issuer: "i", Name: workflow + "@refs/tags/v1", Source: cited.Source{Repository: "https://gitlab.com/acme/app"}}
	want := got
	want.Source.RepositoryID = "7"
	if want.Admits(got) == nil {
		t.Error("a certificate with no id meets a pinned one")
	}
	if parsed, err := cited.ParseIdentity(want.Signer()); err != nil || parsed != want {
		t.Errorf("%+v, %v", parsed, err)
	}
}
