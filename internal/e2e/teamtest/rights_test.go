package teamtest

import (
	"strings"
	"testing"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/testkit/clitest"
	"github.com/countersign/countersign/internal/testkit/servicetest"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

// readable returns the payloads that a home's key is handed without naming an action.
func readable(t *testing.T, h *clitest.Home) (text string) {
	a := testenv.Must(h.Open().Authority(t.Context(), nil))
	for _, set := range []*attest.Set{testenv.Must(a.Journal(t.Context(), 0)), testenv.Must(a.Roster(t.Context())).Statements} {
		for e := range set.All() {
			text += string(format.Bytes(e))
		}
	}
	return text
}

func TestReadingTakesARight(t *testing.T) {
	t.Parallel()
	team, _ := servicetest.Refunds(t)
	team.Gateway.Start()
	team.Probe.Start()
	actor := team.Join("buyer", "actor")
	id := actor.Must(servicetest.Refund("ord_1")...)
	decision := team.Admin.Must("approve", id, "--as", "alice", "--yes")
	team.Admin.Must("approve", "--standing", "--actor", "buyer", "--as", "alice", "--yes")
	actor.Must("run", id)
	actor.Must("export", id, "-o", actor.Path("packet"))
	actor.Fails(1, attest.Forbidden, "export", "--dir", actor.Path("export"))

	peer := team.Join("peer", "actor")
	if shown := peer.Must("work", "show", "--actor", "buyer"); strings.Contains(shown, "alice") {
		t.Errorf("an actor sees another's standing decision:\n%s", shown)
	}
	strangers := map[string]*clitest.Home{
		"intern": team.Join("intern", "actor", "--profile", "nothing"),
		"lawyer": team.Join("lawyer", "approver", "--owner", "legal"),
		"other":  team.Join("other", "gateway"),
		"peer":   peer,
	}
	for name, h := range strangers {
		a := testenv.Must(h.Open().Authority(t.Context(), nil))
		_, status := a.Status(t.Context(), attest.ID(id))
		_, packet := a.Packet(t.Context(), attest.ID(id))
		_, log := a.Log(t.Context(), 0)
		_, original := a.Original(t.Context(), attest.ID(id))
		for _, err := range []error{status, packet, log, original} {
			if attest.ReasonOf(err) != attest.Forbidden {
				t.Errorf("%s got %v", name, err)
			}
		}
		for _, known := range []string{id, decision} {
			if testenv.Must(a.Lookup(t.Context(), attest.ID(known).Hex())).Find(attest.ID(known)) != nil {
				t.Errorf("%s looked up %s", name, known)
			}
		}
		if reads := strings.Contains(readable(t, h), "payments.refund"); reads != (name == "peer") {
			t.Errorf("that %s reads the binding is %t", name, reads)
		}
	}

	assessor := team.Join("quinn", "assessor")
	assessor.Must("export", id, "-o", assessor.Path("packet"))
	assessor.Must("journal", "export", "-o", assessor.Path("journal"))
	assessor.Must("export", "--dir", assessor.Path("export"))
	assessor.Must("audit", assessor.Path("export"), "--root", team.Admin.Root)
	a := testenv.Must(assessor.Open().Authority(t.Context(), nil))
	if testenv.Must(a.Status(t.Context(), attest.ID(id))).Arguments != nil {
		t.Error("an assessor reads raw arguments")
	}
	_, pending := a.Pending(t.Context())
	for _, err := range []error{pending, a.Submit(t.Context(), testenv.Must(a.Packet(t.Context(), attest.ID(id))))} {
		if attest.ReasonOf(err) != attest.Forbidden {
			t.Errorf("an assessor got %v", err)
		}
	}

	team.Admin.Must("revoke", "alice", "--reason", "compromised", "--all")
	if shown := actor.Run("show", id); !strings.Contains(shown.Stdout+shown.Stderr, "Voided") {
		t.Errorf("a voided action is shown as:\n%s", shown.Stdout)
	}
}
