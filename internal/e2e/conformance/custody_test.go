package conformance

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	f "github.com/countersign/countersign/internal/format"
)

// custodyCases give the ext of the root, and of the actor's and bob's certificates.
var custodyCases = []struct{ name, root, actor, bob, want string }{
	{"protected", `"protected"`, `"protected"`, `"protected"`, "protected"},
	{"shared-by-the-actors-certificate", `"shared"`, `"shared"`, `"protected"`, "shared"},
	{"shared-by-one-approver", `"protected"`, `"protected"`, `"shared"`, "shared"},
	{"once-shared-by-one-approver", `"protected"`, `"protected"`, `"once-shared"`, "once-shared"},
	{"a-shared-root-says-protected", `"shared"`, `"protected"`, `"protected"`, "once-shared"},
	{"a-shared-root-says-nothing", `"shared"`, "", "", "once-shared"},
	{"a-silent-root", "", `"protected"`, `"protected"`, "unknown"},
	{"a-later-word", `"protected"`, `"protected"`, `"hardware"`, "unknown"},
	{"not-a-string", `"protected"`, `["protected"]`, `"protected"`, "unknown"},
}

func custodies() (recipes []recipe) {
	ext := func(value string) f.Object {
		if value == "" {
			return nil
		}
		return f.Object(`{"custody":` + value + `}`)
	}
	for _, c := range custodyCases {
		recipes = append(recipes, recipe{"custody-" + c.name, "", all(
			edit("root", func(r *f.Root) { r.Ext = ext(c.root) }),
			edit("agent", func(cert *f.Certificate) { cert.Ext = ext(c.actor) }),
			edit("alice", func(cert *f.Certificate) { cert.Ext = f.CustodyProtected.Ext() }),
			edit("bob", func(cert *f.Certificate) { cert.Ext = ext(c.bob) }),
		)})
	}
	return recipes
}

// custodyIn returns the custody that a case must give, or "" if it is about something else.
func custodyIn(name string) string {
	for _, c := range custodyCases {
		if name == "custody-"+c.name {
			return c.want
		}
	}
	return map[string]string{"plain": "unknown"}[name]
}

func TestCustodyStandsBesideTheVerdict(t *testing.T) {
	words := map[string]string{"shared": "shared custody", "once-shared": "custody once shared", "unknown": "custody unknown", "protected": "custody protected"}
	cases := slices.DeleteFunc(storedCases(t), func(c testCase) bool { return c.Custody == "" })
	eachVerifier(t, func(t *testing.T, v verifier) {
		for _, c := range cases {
			c.run(t, v)
			stdout, _ := v(t, get(filepath.Abs(filepath.Join(suiteDir, c.Packet))), "--root", string(c.Root), "--at", c.At.String())
			if _, rest, _ := strings.Cut(stdout, "\n"); !strings.HasPrefix(rest, "  "+words[c.Custody]+": ") {
				t.Errorf("%s: the second line is not about %s:\n%s", c.Name, c.Custody, stdout)
			}
		}
	})
}
