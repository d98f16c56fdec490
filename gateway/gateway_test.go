package gateway_test

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/gateway"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

var errLost = attest.Unavailable.Errorf("lost on the wire")

func TestOutcomes(t *testing.T) {
	f := newFixture(t)
	for _, c := range []struct {
		said, recorded gateway.Dispatch
		effect         bool
		outcome        string
	}{
		{gateway.Acknowledged, gateway.Acknowledged, true, format.Confirmed},
		{gateway.Acknowledged, gateway.Acknowledged, false, format.Unresolved},
		{gateway.DispatchUnknown, gateway.DispatchUnknown, true, format.Confirmed},
		{"", gateway.DispatchUnknown, false, format.Unresolved},
		{gateway.Rejected, gateway.Rejected, false, format.Failed},
		{gateway.Rejected, gateway.Rejected, true, format.Confirmed},
	} {
		id, order := f.approved()
		f.result.Dispatch, f.effect = c.said, c.effect
		report := testenv.Must(f.gateway().Run(t.Context(), id))
		if report.Outcome != c.outcome || (report.Err() == nil) != (c.outcome == format.Confirmed) || f.writes[order] != 1 {
			t.Errorf("%+v: got %+v and %d writes", c, report, f.writes[order])
		}
		f.refuses(id, attest.ActionSpent)
		f.settles(id, c.recorded, c.outcome)
	}
}

// lose fails the nth call from now, before or after it lands. It returns the
// names of the calls, which grow as they are made.
func (f *fixture) lose(n int, landed bool) *[]string {
	names := new([]string)
	f.wire = func(c *call) error {
		if *names = append(*names, c.name); len(*names) != n+1 {
			return c.deliver()
		}
		if landed {
			_ = c.deliver()
		}
		return errLost
	}
	return names
}

func TestEveryCallOfARunIsLost(t *testing.T) {
	f := newFixture(t)
	calls := []string{"Grant", "Journal", "Claim", "Observe", "Seal"}
	id, _ := f.approved()
	made := f.lose(-1, false)
	if testenv.Must(f.gateway().Run(t.Context(), id)); !slices.Equal(*made, calls) {
		t.Fatalf("a run makes the calls %q", *made)
	}
	for n, name := range calls {
		for _, landed := range []bool{false, true} {
			id, order := f.approved()
			f.lose(n, landed)
			if report, err := f.gateway().Run(t.Context(), id); err == nil && report.Err() == nil || err != nil && (report != nil || attest.ExitCode(err) != 6) {
				t.Errorf("with %s lost: %+v, %v", name, report, err)
			}
			f.mend()
			_, again := f.gateway().Run(t.Context(), id)
			if spent := n > 2 || name == "Claim" && landed; spent != (attest.ReasonOf(again) == attest.ActionSpent) {
				t.Errorf("after %s was lost, a second run gives %v", name, again)
			}
			writes, outcome := 1, format.Confirmed
			if name == "Claim" && landed {
				writes, outcome = 0, format.Unresolved
			}
			if f.settles(id, "", outcome); f.writes[order] != writes {
				t.Errorf("with %s lost: %d writes", name, f.writes[order])
			}
		}
	}
}

func TestEveryCallOfARecoveryIsLost(t *testing.T) {
	f := newFixture(t)
	for n, name := range []string{"Unsettled", "Inquire", "Journal", "Observe", "Seal"} {
		for _, landed := range []bool{false, true} {
			id, order := f.approved()
			f.result.Dispatch = gateway.DispatchUnknown
			f.on("Seal", func(*call) error { return errLost })
			_, _ = f.gateway().Run(t.Context(), id)
			if reports := testenv.Must(f.gateway().Recover(t.Context(), time.Hour)); len(reports) > 0 {
				t.Error("it did not leave a young claim to its claimant")
			}
			made := f.lose(n, landed)
			reports, err := f.gateway().Recover(t.Context(), 0)
			if (*made)[n] != name || err == nil && reports[0].Err() == nil {
				t.Errorf("with %s lost of %q: %+v, %v", name, *made, reports, err)
			}
			f.mend()
			if f.settles(id, gateway.DispatchUnknown, format.Confirmed); f.writes[order] != 1 {
				t.Errorf("with %s lost: %d writes", name, f.writes[order])
			}
		}
	}
}

func TestAFalseGrantSpendsNothing(t *testing.T) {
	f := newFixture(t)
	id, _ := f.approved()
	other, _ := f.approved()
	stranger := testenv.Must(f.authority.Grant(t.Context(), other))
	for _, c := range []struct {
		reason attest.Reason
		change func(*gateway.Granted)
	}{
		{attest.BadInput, func(g *gateway.Granted) { *g = gateway.Granted{} }},
		{attest.LinkMismatch, func(g *gateway.Granted) { *g = *stranger }},
		{attest.ArgumentsMismatch, func(g *gateway.Granted) {
			g.Arguments = bytes.Replace(g.Arguments, []byte("broken"), []byte("stolen"), 1)
		}},
		{attest.ArgumentsMismatch, func(g *gateway.Granted) { g.Arguments, g.Salt = stranger.Arguments, stranger.Salt }},
		{attest.StatementMissing, func(g *gateway.Granted) {
			g.Statements = attest.NewSet(slices.DeleteFunc(slices.Collect(g.Statements.All()), func(e *attest.Envelope) bool { return format.KindOf(e) == format.KindDecision })...)
		}},
		{attest.GrantWindow, func(*gateway.Granted) { f.Advance(format.MaxWindow) }},
	} {
		alter(f, "Grant", c.change)
		honest := f.wire
		f.wire = func(c *call) error {
			if c.name == "Claim" {
				t.Error("it tried to claim")
			}
			return honest(c)
		}
		f.refuses(id, c.reason)
	}
	f.mend()
	if err := testenv.Must(f.gateway().Run(t.Context(), id)).Err(); err != nil {
		t.Error(err)
	}
}

func TestAFalseJournalIsRefused(t *testing.T) {
	f := newFixture(t)
	id, _ := f.approved()
	old := testenv.Must(f.authority.Journal(t.Context(), 0))
	alter(f, "Journal", func(s *attest.Set) { *s = attest.Set{} })
	f.refuses(id, attest.RootMismatch)
	f.Advance(25 * time.Hour)
	id, _ = f.approved()
	alter(f, "Journal", func(s *attest.Set) { *s = *old })
	f.refuses(id, attest.HeadStale)
}

func TestAClaimForAnotherRequestIsRefused(t *testing.T) {
	f := newFixture(t)
	id, _ := f.approved()
	f.on("Claim", func(c *call) error {
		c.request.(*gateway.ClaimRequest).Nonce = "another"
		return c.deliver()
	})
	f.refuses(id, attest.ActionSpent)
	f.settles(id, gateway.DispatchUnknown, format.Unresolved) // and not NOT_SENT: that other may write

	id, _ = f.approved()
	var granted gateway.Granted
	var claimed gateway.Claimed
	alter(f, "Claim", func(c *gateway.Claimed) { claimed = *c })
	granted = *testenv.Must(f.authority.Grant(t.Context(), id))
	g := f.gateway()
	ticket := testenv.Must(g.Check(t.Context(), &granted))
	if err := g.Claim(t.Context(), ticket); err != nil {
		t.Fatal(err)
	}
	if err := os.Remove(f.Path("memory.json")); err != nil { // so that the nonce alone tells
		t.Fatal(err)
	}
	for reason, replay := range map[attest.Reason]gateway.Claimed{attest.ActionSpent: claimed, attest.BadInput: {}} {
		f.on("Claim", func(c *call) error {
			*c.reply.(*gateway.Claimed) = replay
			return nil
		})
		if err := g.Claim(t.Context(), ticket); attest.ReasonOf(err) != reason {
			t.Errorf("a replayed claim gives %v, want %s", err, reason)
		}
	}
}

func TestOurOwnClaimThatFailsIsSealedAsNotSent(t *testing.T) {
	f := newFixture(t)
	id, _ := f.approved()
	testenv.Must(f.gateway().Run(t.Context(), id)) // so that there is a log to extend
	for _, c := range []struct {
		reason attest.Reason
		change func(*gateway.Claimed)
	}{
		{attest.ProofInvalid, func(c *gateway.Claimed) { format.LinesOf(c.Claim).Proofs = nil }},
		{attest.ProofInvalid, func(c *gateway.Claimed) { format.LinesOf(c.Claim).Proofs[0].Hashes[0][0]++ }},
		{attest.ProofInvalid, func(c *gateway.Claimed) { c.Checkpoint = "" }},
		{attest.LedgerRolledBack, func(c *gateway.Claimed) { c.Consistency = nil }},
		{attest.LedgerRolledBack, func(c *gateway.Claimed) { c.Consistency[0][0]++ }},
		{attest.GrantWindow, func(*gateway.Claimed) { f.Advance(format.MaxWindow) }},
	} {
		id, _ := f.approved()
		alter(f, "Claim", c.change)
		f.refuses(id, c.reason)
		f.settles(id, gateway.NotSent, format.Failed)
	}

	id, order := f.approved()
	ctx, cancel := context.WithCancel(t.Context())
	alter(f, "Claim", func(*gateway.Claimed) { cancel() })
	if _, err := f.gateway().Run(ctx, id); err == nil || f.writes[order] > 0 {
		t.Errorf("after its caller left: %v, %d writes", err, f.writes[order])
	}
	f.settles(id, gateway.NotSent, format.Failed)
}

func TestARevocationJustBeforeTheClaimSpendsNothing(t *testing.T) {
	f := newFixture(t)
	id, _ := f.approved()
	f.on("Claim", func(c *call) error {
		f.Must("revoke", "alice", "--reason", "compromised")
		return c.deliver()
	})
	f.refuses(id, attest.Revoked)
	if _, err := f.authority.Inquire(t.Context(), id); attest.ReasonOf(err) != attest.NotFound {
		t.Errorf("it was claimed: %v", err)
	}
}

func TestAClaimThatARestoreOvertakesIsNotSent(t *testing.T) {
	f := newFixture(t)
	id, order := f.approved()
	alter(f, "Claim", func(*gateway.Claimed) {
		f.mend()
		f.Must("ledger", "resume", "--yes")
		next, _ := f.approved()
		testenv.Must(f.gateway().Run(t.Context(), next))
	})
	if _, err := f.gateway().Run(t.Context(), id); attest.ReasonOf(err) != attest.LedgerRolledBack || f.writes[order] > 0 {
		t.Errorf("%v, and %d writes", err, f.writes[order])
	}
}

func TestAJournalThatCannotBeSavedSpendsNothing(t *testing.T) {
	f := newFixture(t)
	id, _ := f.approved()
	if err := os.Symlink(f.Path("no/such/file"), f.Path("memory.json.journal.lock")); err != nil {
		t.Fatal(err)
	}
	f.refuses(id, attest.Unavailable)
	testenv.Must(f.authority.Grant(t.Context(), id))
}

// The ledger loses a revocation between the gateway's check and its claim.
func TestAClaimUnderAShorterJournalIsNotSent(t *testing.T) {
	f := newFixture(t)
	id, order := f.approved()
	f.opened.Close()
	old := f.Home.Read("home/ledger.db")
	reopen := func() {
		f.opened = f.Open()
		f.authority = testenv.Must(f.opened.Authority(t.Context(), f.key()))
	}
	f.approved() // so that the claim takes an index before the revocation's
	f.Must("revoke", "doctrine", "--reason", "retired")
	reopen()
	g := f.gateway()
	ticket := testenv.Must(g.Check(t.Context(), testenv.Must(f.authority.Grant(t.Context(), id))))
	f.opened.Close()
	f.Write("home/ledger.db", old)
	reopen()
	if err := g.Claim(t.Context(), ticket); attest.ReasonOf(err) != attest.LedgerRolledBack || f.writes[order] > 0 {
		t.Errorf("%v, and %d writes", err, f.writes[order])
	}
	if _, err := f.authority.Journal(t.Context(), 0); attest.ReasonOf(err) != attest.LedgerFrozen {
		t.Errorf("afterwards the authority says %v", err)
	}
}

func TestAMemoryThatCannotBeReadSpendsNothing(t *testing.T) {
	f := newFixture(t)
	id, _ := f.approved()
	for _, content := range []string{"", "{", `{"version":2}`} {
		f.Write("memory.json", content)
		f.refuses(id, attest.Unavailable)
	}
	testenv.Must(f.authority.Grant(t.Context(), id))
}

// Another process with the same memory saw a fork while this claim was on its way.
func TestAClaimFromAForkIsNotSent(t *testing.T) {
	f := newFixture(t)
	id, _ := f.approved()
	alter(f, "Claim", func(c *gateway.Claimed) {
		var fork format.Checkpoint
		if err := fork.UnmarshalText([]byte(c.Checkpoint)); err != nil {
			t.Fatal(err)
		}
		fork.Hash[0]++
		f.Write("memory.json", fmt.Sprintf(`{"version":1,"checkpoint":%q}`, fork))
	})
	f.refuses(id, attest.LedgerRolledBack)
}

func TestAFalseAccountConfirmsNothing(t *testing.T) {
	f := newFixture(t)
	done, _ := f.approved()
	var seen attest.Set
	alter(f, "Observe", func(s *attest.Set) { seen = *s })
	testenv.Must(f.gateway().Run(t.Context(), done))

	// An observation that was true of this very claim, but answers an earlier request.
	id, order := f.approved()
	var earlier attest.Set
	f.on("Observe", func(c *call) error {
		_ = c.deliver()
		earlier = *c.reply.(*attest.Set)
		earlier.Add(slices.Collect(c.request.(*attest.Set).All())...)
		return errLost
	})
	testenv.Must(f.gateway().Run(t.Context(), id))
	delete(f.refunds, order)
	for _, replay := range []attest.Set{seen, earlier, {}} {
		alter(f, "Observe", func(s *attest.Set) { *s = replay })
		if r := testenv.Must(f.gateway().Seal(t.Context(), id, gateway.Result{})); r.Outcome != format.Unresolved || r.Message == "" {
			t.Errorf("a replayed observation gives %+v", r)
		}
	}

	stranger := testenv.Must(f.authority.Inquire(t.Context(), done))
	for _, change := range []func(*gateway.Inquiry){
		func(in *gateway.Inquiry) { *in = *stranger },
		func(in *gateway.Inquiry) {
			in.Manifest = stranger.Manifest
			in.Statements.Add(slices.Collect(stranger.Statements.All())...)
		},
	} {
		alter(f, "Inquire", change)
		if r, err := f.gateway().Seal(t.Context(), id, gateway.Result{}); attest.ReasonOf(err) != attest.LinkMismatch {
			t.Errorf("another action's account gives %+v, %v", r, err)
		}
	}
	alter(f, "Inquire", func(in *gateway.Inquiry) { *in = gateway.Inquiry{} })
	if r, err := f.gateway().Seal(t.Context(), id, gateway.Result{}); err == nil {
		t.Errorf("an empty account gives %+v", r)
	}
	f.mend()
	f.settles(id, gateway.Acknowledged, format.Unresolved)
}

func TestALateWriteIsConfirmed(t *testing.T) {
	f := newFixture(t)
	id, order := f.approved()
	f.result.Dispatch, f.effect = gateway.DispatchUnknown, false
	testenv.Must(f.gateway().Run(t.Context(), id))
	f.refunds[order] = map[string]string{"order": order, "amount": "42.51", "currency": "EUR", "status": "succeeded"}
	f.settles(id, gateway.DispatchUnknown, format.Unresolved)
	f.refunds[order]["amount"] = "42.50"
	f.settles(id, gateway.DispatchUnknown, format.Confirmed)
}

// Claims share saves of the memory, and none may go on before its own is in one.
func TestEachOfManyClaimsIsRememberedBeforeItsWrite(t *testing.T) {
	f := newFixture(t)
	g := testenv.Must(gateway.New(gateway.Config{Root: attest.ID(f.Root), Key: f.key(), Authority: f.authority, Memory: f.Path("memory.json")}))
	var tickets []*gateway.Ticket
	for range 16 {
		id, _ := f.approved()
		tickets = append(tickets, testenv.Must(g.Check(t.Context(), testenv.Must(f.authority.Grant(t.Context(), id)))))
	}
	var all sync.WaitGroup
	for _, ticket := range tickets {
		all.Go(func() {
			var saved struct {
				Checkpoint format.Checkpoint `json:"checkpoint"`
			}
			if err := cmp.Or(g.Claim(t.Context(), ticket), json.Unmarshal([]byte(f.Home.Read("memory.json")), &saved)); err != nil {
				t.Error(err)
				return
			}
			claim := testenv.Must(signed.Peek[format.Claim](testenv.Must(f.authority.Inquire(t.Context(), ticket.Action())).Statements))
			if saved.Checkpoint.Size <= claim.Index {
				t.Errorf("claim %d may be written, with a log of %d remembered", claim.Index, saved.Checkpoint.Size)
			}
		})
	}
	all.Wait()
}

func TestTheGatewayHoldsAStandingDecisionToItsExample(t *testing.T) {
	f := newFixture(t)
	propose := []string{"propose", "payments.refund", "--arg", "order=ord_1", "--arg", "amount=42.50", "--arg", "currency=EUR", "--arg", "note=broken"}
	f.Must("approve", "--standing", f.Must(propose...), "--as", "alice", "--yes")
	id := attest.ID(f.Must(propose...))
	alter(f, "Grant", func(g *gateway.Granted) { g.Examples[0][0]++ })
	f.refuses(id, attest.DecisionMismatch)
	f.mend()
	if err := testenv.Must(f.gateway().Run(t.Context(), id)).Err(); err != nil {
		t.Error(err)
	}
}
