//go:build unix

package teamtest

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/internal/testkit/pgtest"
	"github.com/countersign/countersign/internal/testkit/targettest"
)

const limitedPolicy = `tools:
  - id: %s
    %s
    class: irreversible
    effect_key: [order]
    target:
      kind: http
      write: {url: "%s/v1/refunds", headers: {Idempotency-Key: "${effect_key}"}, json: {order: "${order}", amount: "${amount}", currency: "${currency}"}}
gatedPermission: {id: payments, capabilities: [%[1]s], %[4]s}
`

// limited returns a shop whose one binding has these terms. Its tool has no probe.
func limited(t *testing.T, terms string, args ...string) *shop {
	t.Parallel()
	s := newShop(t, append(args, "--approver", "bob")...)
	s.Publish(fmt.Sprintf(limitedPolicy, "pay", "", s.url, "version: 1, "+terms))
	return s
}

func onBothDatabases(t *testing.T, terms string, test func(*testing.T, *shop)) {
	t.Parallel()
	t.Run("SQLite", func(t *testing.T) { test(t, limited(t, terms)) })
	t.Run("PostgreSQL", func(t *testing.T) {
		test(t, limited(t, terms, "--ledger", pgtest.WithPassword(pgtest.Start(t).NewDatabase(t))))
	})
}

func (s *shop) payment(tool, amount, currency string) []string {
	s.orders++
	return []string{"propose", tool, "--arg", fmt.Sprint("order=ord_", s.orders), "--arg", "amount=" + amount, "--arg", "currency=" + currency}
}

func (s *shop) pay(amount string) string { return s.Must(s.payment("pay", amount, "EUR")...) }

// race runs actions at once, each in a process of its own, and returns those that wait.
func (s *shop) race(ids []string) (waiting []string) {
	exits := make([]int, len(ids))
	var all sync.WaitGroup
	for i, id := range ids {
		cmd := s.Command("run", id)
		all.Go(func() {
			_ = cmd.Run()
			exits[i] = cmd.ProcessState.ExitCode()
		})
	}
	all.Wait()
	for i, exit := range exits {
		if exit == 3 {
			waiting = append(waiting, ids[i])
		} else if exit != 0 {
			s.t.Errorf("a run exited with %d", exit)
		}
	}
	return waiting
}

func (s *shop) auditsAsValid(parts ...string) {
	s.t.Helper()
	s.Must("export", "--dir", s.Path("export"))
	s.Says(0, []string{"audit", s.Path("export"), "--root", s.Root, "--json"}, parts...)
}

func TestTwelveRacingPaymentsUnderALimitPayFive(t *testing.T) {
	onBothDatabases(t, "gate: {decisions: standing}, limits: [{sum: amount, max: 500, per: 24h}]", func(t *testing.T, s *shop) {
		s.Must("approve", "--standing", "--as", "alice", "--for", "3d", "--yes")
		var ids []string
		for range 12 {
			ids = append(ids, s.pay("99.99"))
		}
		s.Must("approve", ids[0], "--as", "bob", "--yes") // made before the limit was reached, so it lifts nothing
		waiting := s.race(ids[1:])
		s.wrote(5)
		s.Fails(3, attest.LimitExceeded, "run", ids[0])
		s.Says(0, []string{"work", "show"}, "499.95 of 500 used, 0.05 left")
		s.Must("run", s.pay("0.05"))

		s.Says(0, []string{"approve", waiting[0], "--as", "bob", "--yes"}, "from 500 to 599.99, over the limit of 500")
		s.Must("run", waiting[0])
		s.Advance(23 * time.Hour)
		s.Fails(3, attest.LimitExceeded, "run", waiting[1])
		s.Advance(time.Hour + time.Minute)
		s.Must("run", waiting[1])
		s.wrote(8)
		s.auditsAsValid()
	})
}

func TestNothingRefillsALimitButAFailure(t *testing.T) {
	terms := "gate: {decisions: standing}, limits: [{sum: amount, max: 100, per: 7d, by: currency, hard: true}]"
	s := limited(t, terms)
	s.Must("approve", "--standing", "--as", "alice", "--yes")
	for _, amount := range []string{"-50", "1e1", "1,0", "+5", strings.Repeat("0", 50) + "1"} {
		s.Fails(1, attest.OutsideMatch, s.payment("pay", amount, "EUR")...)
	}
	s.refunds.SetFault(targettest.Refuse)
	s.Says(4, []string{"run", s.pay("90")}, "failed")
	s.refunds.SetFault(targettest.FailAfter)
	s.Says(4, []string{"run", s.pay("90")}, "DISPATCH_UNKNOWN")
	s.refunds.SetFault(targettest.NoFault)
	s.Fails(1, attest.LimitExceeded, s.payment("pay", "10.01", "EUR")...)
	s.Must("run", s.Must(s.payment("pay", "100", "USD")...))
	s.Says(0, []string{"work", "show"}, `currency "EUR": 90 of 100 used`, `currency "USD": 100 of 100 used`)

	renamed := strings.Replace(fmt.Sprintf(limitedPolicy, "pay", "", s.url, "version: 2, "+strings.Replace(terms, "7d", "6d", 1)), "id: payments", "id: payouts", 1)
	s.Write("home/policy.yaml", renamed)
	s.Fails(1, attest.PolicyRefused, "policy", "publish", "--yes")
	s.Publish(strings.Replace(renamed, "version: 2", "version: 2, formerly: [payments]", 1))
	s.Fails(1, attest.LimitExceeded, s.payment("pay", "10.01", "EUR")...)
}

func TestAStandingDecisionHasLimitsOfItsOwn(t *testing.T) {
	s := limited(t, "gate: {decisions: standing-only}")
	standing := []string{"approve", "--standing", "--as", "alice", "--for", "2d", "--yes", "--limit"}
	for _, wrong := range []string{"sum=amount,per=1h", "count=0,per=1h", "count=1", "count=1,per=1h,by=nothing", "sum=amount,max=-1,per=1h"} {
		s.Says(2, append(standing, wrong))
	}
	s.Says(0, append(standing, "count=2,per=1h,by=actor", "--limit", "sum=amount,max=10,per=1d"), "calls at most 2 in 1h for each actor", "amount at most 10 in 24h")
	s.Must("run", s.pay("1"))
	s.Must("run", s.pay("1"))
	third := s.pay("1")
	s.Says(3, []string{"run", third}, "from 2 to 3, over the limit of 2")
	s.Advance(61 * time.Minute)
	s.Must("run", third)
	large := s.pay("7.01")
	s.Says(0, []string{"approve", large, "--as", "bob", "--yes"}, "from 3 to 10.01")
	s.Must("run", large)
	s.Says(0, []string{"work", "show"}, "3 of 10 used, 7 left")
	s.auditsAsValid()
}

func TestASuspendedActorsApprovedActionWaitsAndThenRuns(t *testing.T) {
	onBothDatabases(t, "gate: {threshold: 2}", func(t *testing.T, s *shop) {
		approved := func(tool string) string {
			id := s.Must(s.payment(tool, "1", "EUR")...)
			s.Must("approve", id, "--as", "alice", "--yes")
			s.Must("approve", id, "--as", "bob", "--yes")
			return id
		}
		for i, name := range []string{"agent", "pay", "binding:payments", "everything"} {
			id := approved("pay")
			s.Must("suspend", name, "--as", "bob", "--reason", "it is looping")
			s.Says(3, []string{"run", id}, "bob suspended", "it is looping")
			s.Fails(3, attest.ApprovalMissing, "resume", name, "--as", "alice")
			s.Fails(3, attest.ApprovalMissing, "resume", name, "--as", "alice")
			s.Fails(3, attest.Suspended, "run", id)
			s.wrote(i)
			s.Must("resume", name, "--as", "bob")
			s.Must("run", id)
		}
		s.Fails(2, attest.NotFound, "suspend", "nobody", "--as", "bob")
		s.Fails(2, attest.NotFound, "suspend", "tool:nothing", "--as", "bob")
		s.Fails(2, attest.NotFound, "resume", "agent", "--as", "bob")

		// Neither a rename nor a signature from before the last suspension gets around one.
		s.Must("suspend", "pay", "--as", "bob")
		s.Fails(3, attest.ApprovalMissing, "resume", "pay", "--as", "alice")
		s.Must("suspend", "pay", "--as", "bob")
		s.Fails(3, attest.ApprovalMissing, "resume", "pay", "--as", "bob")
		s.Publish(fmt.Sprintf(limitedPolicy, "send", "formerly: [pay]", s.url, "version: 2, gate: {threshold: 2}"))
		id := approved("send")
		s.Fails(3, attest.Suspended, "run", id)
		s.Must("key", "new", "carol", "--role", "approver", "--owner", "other")
		s.Fails(1, attest.ApproverNotEligible, "resume", "pay", "--as", "carol")
		s.Must("resume", "pay", "--root")
		s.Must("run", id)
		s.auditsAsValid(`"op":"suspend","subject":"the actor agent","reason":"it is looping","by":"bob"`, `"op":"resume","subject":"everything"`)
	})
}
