package conformance

import (
	"testing"

	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/testkit/clitest"
	"github.com/countersign/countersign/internal/testkit/servicetest"
	"github.com/countersign/countersign/internal/testkit/targettest"
)

func TestMain(m *testing.M) { clitest.Main(m) }

func TestAllAgreeOnPacketsFromTheServices(t *testing.T) {
	team, payments := servicetest.Refunds(t)
	team.Probe.Start()
	team.Gateway.Start()
	admin := team.Admin
	refund := func(order string, approve ...string) string {
		id := team.Agent.Must(servicetest.Refund(order)...)
		admin.Must(append([]string{"approve", id, "--as", "alice", "--yes"}, approve...)...)
		team.Agent.Run("run", id) // its verdict is checked below
		team.Agent.Must("export", id, "-o", admin.Path(order))
		return admin.Path(order)
	}
	exact, standing := refund("ord_1"), refund("ord_2", "--standing", "--count", "5", "--for", "1h")
	payments.SetFault(targettest.Refuse)
	failed := refund("ord_3")
	admin.Must("revoke", "alice", "--reason", "compromised", "--all")
	admin.Must("journal", "export", "-o", admin.Path("journal"))

	eachIndependent(t, func(t *testing.T, v verifier) {
		for _, c := range []struct {
			verdict string
			args    []string
		}{
			{"valid", []string{exact}},
			{"valid", []string{standing}},
			{"unconfirmed", []string{failed}},
			{"invalid", []string{exact, "--journal", admin.Path("journal")}},
		} {
			args := append(c.args, "--root", admin.Root, "--json", "--at", format.At(admin.Now()).String())
			want, wantExit := goVerifier(t, args...)
			got, exit := v(t, args...)
			report, wanted := outcome(t, want)
			if _, given := outcome(t, got); report["verdict"] != c.verdict || given != wanted || exit != wantExit {
				t.Errorf("%s should be %s:\n got %d %s\nwant %d %s", c.args, c.verdict, exit, got, wantExit, want)
			}
		}
	})
}
