package mux

import (
	"fmt"
	"strings"
	"testing"

	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

func TestEachKindHasADriverAndAPlaceInTheManual(t *testing.T) {
	m := testenv.Must(New(Config{}, t.TempDir()))
	manual := string(testenv.ReadFile(t, "../../../docs/targets.md"))
	if len(m.drivers) != len(Kinds()) {
		t.Errorf("%d kinds have %d names", len(Kinds()), len(m.drivers))
	}
	for _, k := range Kinds() {
		if k.Name != format.AdvanceTool && !strings.Contains(manual, "| [`"+k.Name+"`]") {
			t.Errorf("docs/targets.md does not list %s", k.Name)
		}
		if m.Reconciler(k.Name) != nil && !(format.Tool{Target: format.Target{Kind: k.Name}}).Merges() {
			t.Errorf("%s offers histories that the rules would refuse", k.Name)
		}
	}
}

func TestAnActorIsAskedOnlyForWhatIsNotPlanned(t *testing.T) {
	for kind, want := range map[string][]string{"git.merge": {"base", "head", "repo"}, "github.pr.merge": {"pull", "repo"}, "gitea.pr.merge": {"pull", "repo"}} {
		if got := Schema(testenv.Must(Kinds().Define(kind, nil)), nil)["required"]; fmt.Sprint(got) != fmt.Sprint(want) {
			t.Errorf("%s asks for %v", kind, got)
		}
	}
}
