package servicetest

import (
	"strings"
	"testing"

	"github.com/countersign/countersign/internal/home"
	"github.com/countersign/countersign/internal/targets"
	"github.com/countersign/countersign/internal/targets/declared"
	"github.com/countersign/countersign/internal/testkit/clitest"
	"github.com/countersign/countersign/internal/testkit/targettest"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

// Refunds is [New] under examples/refund, with the approver alice in Admin. The
// gateway has only the write token, and the probe only the read token. The test
// must be two folders below the module's root.
func Refunds(t testing.TB) (*Team, *targettest.Refunds) {
	t.Helper()
	payments := targettest.NewRefunds(t)
	admin := clitest.Init(t, "--approver", "alice")
	policy := string(testenv.ReadFile(t, testenv.Checkout, "examples", "refund", "policy.yaml"))
	admin.Publish(strings.ReplaceAll(policy, "https://payments.example.com", payments.URL))
	team := New(t, admin)
	for s, token := range map[*Service]string{team.Gateway: targettest.WriteToken, team.Probe: targettest.ReadToken} {
		Configure(t, s.Home, func(c *home.Config) {
			c.Targets.HTTP = []declared.Host{{URL: payments.URL + "/v1/refunds", Token: targets.Secret{File: s.Home.Write("token", token)}}}
		})
	}
	return team, payments
}

// Note is an argument of every [Refund] that no evidence or log may show.
const Note = "CANARY-note"

// Refund returns the arguments that propose an order's refund.
func Refund(order string) []string {
	return []string{"propose", "payments.refund", "--arg", "order=" + order, "--arg", "amount=42.50", "--arg", "currency=EUR", "--arg", "note=" + Note}
}
