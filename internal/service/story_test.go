package service_test

import (
	"bufio"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/countersign/countersign/attest"
	"github.com/countersign/countersign/gateway"
	"github.com/countersign/countersign/internal/core/signed"
	"github.com/countersign/countersign/internal/format"
	"github.com/countersign/countersign/internal/testkit/clitest"
	"github.com/countersign/countersign/internal/testkit/servicetest"
	"github.com/countersign/countersign/internal/testkit/targettest"
	"github.com/countersign/countersign/internal/testkit/testenv"
)

func TestWholeStoryOverThreeServices(t *testing.T) {
	t.Parallel()
	repo := clitest.NewRepo(t)
	team := servicetest.Start(t, clitest.Init(t, "--repo", repo.Dir))
	agent, alice := team.Agent, team.Join("alice", "approver")
	before := repo.Main()

	id := agent.Must(repo.Merge("feature")...)
	agent.Fails(3, attest.ApprovalMissing, "run", id)
	contains(t, alice.Must("pending"), id[7:19])
	alice.Must("approve", id[7:15], "--yes")
	if repo.Main() != before {
		t.Fatal("main moved before the run")
	}
	packet := agent.Path("packet.intoto.jsonl")
	contains(t, agent.Must("run", id, "-o", packet), "ACKNOWLEDGED  confirmed")
	contains(t, repo.Git("ls-tree", "main"), "feature.txt")
	agent.Fails(1, attest.ActionSpent, "run", id)
	contains(t, clitest.New(t).Must("--json", "verify", packet, "--root", agent.Root), `"verdict":"valid"`, `"process"`)

	agent.Must("recover")
	contains(t, agent.Must("key", "list"), "alice")
	team.Admin.Must("revoke", "alice", "--reason", "retired")
	alice.Fails(1, attest.Revoked, "pending")
	agent.Must("journal", "export", "-o", agent.Path("journal.jsonl"), packet)
	agent.Must("verify", packet, "--root", agent.Root, "--journal", agent.Path("journal.jsonl"))
	for _, s := range []*servicetest.Service{team.Gateway, team.Probe, team.Authority} {
		if exit := s.Stop(); exit != 0 {
			t.Errorf("serve %s exited with %d", s.Args[0], exit)
		}
	}
}

func TestOnlyTheProbeConfirms(t *testing.T) {
	t.Parallel()
	team, payments := refunds(t)
	for order, c := range map[string]struct {
		fault  targettest.Fault
		exit   int
		report string
	}{
		"ord_honest":     {targettest.NoFault, 0, "ACKNOWLEDGED  confirmed"},
		"ord_200_no_op":  {targettest.Lie, 4, "ACKNOWLEDGED  unresolved"},
		"ord_500_landed": {targettest.FailAfter, 0, "DISPATCH_UNKNOWN  confirmed"},
		"ord_refused":    {targettest.Refuse, 4, "REJECTED  failed"},
	} {
		payments.SetFault(c.fault)
		packet := team.Agent.Path(order)
		ran := team.Agent.Run("run", approved(team, order), "-o", packet)
		contains(t, ran.Stdout, c.report)
		if verified := team.Agent.Run("verify", packet, "--root", team.Admin.Root); ran.Exit != c.exit || verified.Exit != c.exit {
			t.Errorf("%s: run exited with %d and verify with %d, want %d", order, ran.Exit, verified.Exit, c.exit)
		}
	}
	if writes := slices.Collect(maps.Values(payments.Writes())); !slices.Equal(writes, []int{1, 1, 1, 1}) {
		t.Errorf("writes: %v", writes)
	}
	team.Agent.Fails(1, attest.OutsideMatch, servicetest.Refund("CANARY-order")...)
	contains(t, get(t, team.Gateway.URL+"/metrics"), `countersign_runs_total{dispatch="ACKNOWLEDGED",outcome="confirmed"} 1`,
		`countersign_requests_total{route="run",status="200"} 4`, "countersign_ready 1", `countersign_certified_until_seconds{role="gateway_runtime"}`)
	for _, s := range []*servicetest.Service{team.Authority, team.Gateway, team.Probe} {
		contains(t, s.Log(), "msg=request")
		if said := s.Log() + get(t, s.URL+"/metrics"); strings.Contains(said, "CANARY") {
			t.Errorf("serve %s shows a secret or an argument:\n%s", s.Args[0], said)
		}
	}
}

func TestWhatIsDownGivesSixAndSpendsNothing(t *testing.T) {
	t.Parallel()
	team, payments := refunds(t)
	id := approved(team, "ord_1")

	team.Gateway.Kill()
	team.Agent.Fails(6, attest.Unavailable, "run", id)
	if r := team.Agent.Run("doctor"); r.Exit != 6 {
		t.Errorf("doctor exited with %d:\n%s", r.Exit, r.Stdout)
	}
	team.Authority.Kill()
	for _, args := range [][]string{{"run", id}, {"pending"}, {"key", "list"}, servicetest.Refund("ord_2")} {
		team.Agent.Fails(6, attest.Unavailable, args...)
	}
	team.Gateway.Start()
	team.Admin.Fails(6, attest.Unavailable, "run", id) // it reads the ledger itself, and the gateway cannot
	contains(t, get(t, team.Gateway.URL+"/healthz"), "200")
	contains(t, get(t, team.Gateway.URL+"/readyz"), "503", "unavailable")
	if len(payments.Writes()) > 0 {
		t.Fatal("something was written")
	}

	team.Authority.Start()
	eventually(t, "the gateway is ready", func() bool { return strings.HasPrefix(get(t, team.Gateway.URL+"/readyz"), "200") })
	team.Probe.Kill()
	if r := team.Agent.Run("run", id); r.Exit != 4 {
		t.Fatalf("with no probe: %+v", r)
	}
	team.Probe.Start()
	eventually(t, "the gateway has recovered by itself", func() bool { return stateOf(team, id) == "confirmed" })
	if writes := slices.Collect(maps.Values(payments.Writes())); !slices.Equal(writes, []int{1}) {
		t.Errorf("writes: %v", writes)
	}
}

func TestRunWaitsThroughARestart(t *testing.T) {
	t.Parallel()
	team, _ := refunds(t)
	id := team.Agent.Must(servicetest.Refund("ord_1")...)
	team.Agent.Fails(3, attest.ApprovalMissing, "run", id, "--wait", "--timeout", "1ms")
	run := team.Agent.Command("run", id, "--wait")
	talk := bufio.NewReader(testenv.Must(run.StderrPipe()))
	check(t, run.Start())
	contains(t, testenv.Must(talk.ReadString('\n')), "Waiting")
	team.Authority.Stop()
	contains(t, testenv.Must(talk.ReadString('\n')), "cannot be reached")
	team.Authority.Start()
	team.Admin.Must("approve", id, "--as", "alice", "--yes")
	if said := testenv.Must(io.ReadAll(talk)); run.Wait() != nil || stateOf(team, id) != "confirmed" {
		t.Errorf("it did not run: %s", said)
	}
}

func TestAWriteOutlivesItsCallerAndAStop(t *testing.T) {
	t.Parallel()
	team, payments := refunds(t)
	id := approved(team, "ord_1")
	arrived, proceed := make(chan bool), make(chan bool)
	payments.OnWrite(func(string) targettest.Fault {
		close(arrived)
		<-proceed
		return targettest.NoFault
	})
	run := team.Agent.Command("run", id)
	check(t, run.Start())
	<-arrived
	check(t, run.Process.Kill())
	_ = run.Wait()
	stopped := make(chan int)
	go func() { stopped <- team.Gateway.Stop() }()
	eventually(t, "the gateway is stopping", func() bool { return strings.Contains(team.Gateway.Log(), "stopping") })
	close(proceed)
	if exit := <-stopped; exit != 0 {
		t.Errorf("the gateway exited with %d", exit)
	}
	contains(t, team.Admin.Must("--json", "show", id), `"dispatch":"ACKNOWLEDGED"`, `"state":"confirmed"`)
}

func TestNewKeysAreTakenUpWithoutARestart(t *testing.T) {
	t.Parallel()
	team, _ := refunds(t)
	for _, s := range []*servicetest.Service{team.Gateway, team.Probe} {
		name := s.Args[0]
		s.Home.Must("key", "new", "next")
		team.Admin.Must("key", "certify", name, "--key", s.Home.Path("home/keys/next.pub"), "--replace")
	}
	for _, name := range []string{"issuer", "attestor", "journal"} {
		team.Admin.Must("key", "new", name+"-2", "--principal", name, "--replace")
	}
	for _, s := range []*servicetest.Service{team.Gateway, team.Probe} {
		eventually(t, "the new key signs", func() bool { return strings.Count(s.Log(), "msg=signing") == 2 })
	}
	eventually(t, "the authority has its keys", func() bool { return team.Agent.Run(servicetest.Refund("ord_0")...).Exit == 0 })
	id := approved(team, "ord_1")
	eventually(t, "it runs", func() bool { return team.Agent.Run("run", id).Exit != 6 })
	eventually(t, "it is confirmed", func() bool { return stateOf(team, id) == "confirmed" })
	if n := strings.Count(team.Admin.Must("key", "list"), "revoked"); n != 7 { // with the two that init made for the gateway and the probe
		t.Errorf("%d keys were replaced, want 7", n)
	}
}

func TestAFrozenLedgerAnswersOnlyWhatThawsIt(t *testing.T) {
	t.Parallel()
	team, payments := refunds(t)
	id := approved(team, "ord_1")
	keeper := rootKeeper(t, team)
	testenv.Must(team.Admin.Open().Freeze(t.Context()))
	team.Agent.Fails(1, attest.LedgerFrozen, "run", id)
	eventually(t, "the authority says why", func() bool { return strings.Contains(get(t, team.Authority.URL+"/readyz"), "ledger_frozen") })
	keeper.Must("revoke", "doctrine", "--reason", "retired") // as after a restore that lost it
	keeper.Must("ledger", "resume", "--yes")
	team.Agent.Fails(1, attest.VoidedByRestore, "run", id)
	team.Agent.Must("run", approved(team, "ord_1"))
	if len(payments.Writes()) != 1 {
		t.Errorf("writes: %v", payments.Writes())
	}
}

// Over HTTP a grant that is left out arrives as an empty set, which must not hide what is shown in its place.
func TestAGatewayShowsALostClaimOverHTTP(t *testing.T) {
	t.Parallel()
	team, _ := refunds(t)
	id := approved(team, "ord_1")
	team.Agent.Must("run", id)
	h := team.Admin.Open()
	packet := testenv.Must(testenv.Must(h.Authority(t.Context(), nil)).Packet(t.Context(), attest.ID(id)))
	lost := *testenv.Must(signed.Peek[format.Claim](packet))
	lost.Nonce = format.Nonce()
	seen := attest.NewSet(testenv.Must(signed.Sign(&lost, h.Named("attestor"))))
	_, err := testenv.Must(team.Gateway.Home.Open().Authority(t.Context(), nil)).Claim(t.Context(), &gateway.ClaimRequest{Seen: seen})
	wantReason(t, "a claim that the log lacks", err, attest.LedgerRolledBack)
	team.Agent.Fails(1, attest.LedgerFrozen, "pending")
}
